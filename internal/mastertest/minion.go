package mastertest

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nkeys"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/minion"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Minion is a minion with a new key, which no master has accepted yet.
type Minion struct {
	bus.Minion
	Pair nkeys.KeyPair
	Key  *pb.MinionKey
	// Options go over its configuration.
	Options *value.Map
	Log     *zap.Logger
}

// NewMinion makes a minion's key.
func NewMinion(id string) Minion {
	pair := testenv.Must(nkeys.CreateUser())
	public := testenv.Must(pair.PublicKey())
	key := &pb.MinionKey{Id: id, PublicKey: public, CreateId: "create-of-" + id}
	return Minion{Minion: bus.MinionWithKey(id, public), Pair: pair, Key: key, Options: value.NewMap(), Log: zap.NewNop()}
}

// Run runs the real minion in this process, with dir for its files, until stop is called.
func (m *Master) Run(one Minion, dir string) (stop func(), err error) {
	options := value.NewMap()
	options.Set("id", value.String(one.ID))
	options.Set("master", value.Strings(m.Addresses()))
	options.Set("root_dir", value.String(dir))
	if err := WriteFiles(dir, map[string]string{"minion": string(value.EncodeYAML(value.Merge(options, one.Options)))}); err != nil {
		return nil, err
	}
	configured, err := settings.LoadMinion(dir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := minion.Run(ctx, minion.Config{Settings: configured, Key: one.Pair, CA: m.Worker.Master.CA, Table: modules.All(), Log: one.Log}); err != nil {
			panic(err)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}, nil
}

// Join accepts a minion's key, runs it, and waits until it answers.
func (m *Master) Join(ctx context.Context, one Minion, dir string) (stop func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := m.Worker.Fleet.Enrol(ctx, one.Key); err != nil {
		return nil, err
	}
	if stop, err = m.Run(one, dir); err != nil {
		return nil, err
	}
	if err = m.Worker.Fleet.Await(ctx, one.Key); err != nil {
		stop()
	}
	return stop, err
}
