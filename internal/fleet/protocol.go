package fleet

import (
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/version"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// misfitMemory is how long a minion that was turned away counts as still trying. It covers many
// attempts, since each may go to another master.
const misfitMemory = 5 * time.Minute

// misfits holds a misfit for the address of each minion that was last turned away for its protocol.
type misfits struct{ sync.Map }

type misfit struct {
	cause error
	at    time.Time
}

func (m *misfits) cause(minion bus.Minion) error {
	held, _ := m.Load(minion)
	if last, _ := held.(misfit); time.Since(last.at) < misfitMemory {
		return last.cause
	}
	return nil
}

// checkProtocol lets a minion outside the range in if it can be upgraded. It then refuses other jobs itself.
func (f *Fleet) checkProtocol(minion bus.Minion, hello *pb.Hello) error {
	build := version.Peer(hello.GetVersion(), hello.GetProtocol(), hello.GetOldestProtocol())
	cause := version.CheckMinion(minion.ID, build, version.Own())
	if cause != nil && hello.GetListening() && f.misfits.cause(minion) == nil {
		f.config.Log.Warn("a minion cannot run jobs", zap.Error(cause))
	}
	if cause == nil || build.Protocol >= version.FirstUpgradable {
		f.misfits.Delete(minion)
		return nil
	}
	f.misfits.Store(minion, misfit{cause: cause, at: time.Now()})
	return cause
}

// answerForMisfit gives an undelivered job its result, if the minion is away because of its protocol.
func (f *Fleet) answerForMisfit(tokens string) bool {
	jid, token, _ := strings.Cut(tokens, ".")
	id, _ := bus.Unescape(token) // A master wrote it.
	j, key := f.jobs.get(jid), f.config.Keys.Get(id)
	if j == nil || key == nil {
		return false
	}
	cause := f.misfits.cause(key.Address)
	if cause != nil {
		f.storeReturn(j, key, &pb.Return{Value: value.ToProto(value.String("ERROR: " + cause.Error())), Retcode: 1}, f.logUnstored)
	}
	return cause != nil
}
