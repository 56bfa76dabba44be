package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/version"
	pb "github.com/natron-fleet/natron/proto"
)

// A minion asks for one piece at a time, so upgrades hold at most 16 MiB of this master's memory.
const (
	binaryPiece      = 256 << 10
	downloadsAtOnce  = 64
	downloadBytesSec = 32 << 20
	// downloadSilence is how long a minion keeps its turn without asking. A piece takes 21 s at 100 kbit/s.
	downloadSilence = time.Minute
)

// downloads is the minions whose turn it is to fetch the binary.
type downloads struct {
	pace *rate.Limiter

	mu        sync.Mutex
	lastAsked map[bus.Minion]time.Time
}

func newDownloads() *downloads {
	return &downloads{pace: rate.NewLimiter(downloadBytesSec, binaryPiece), lastAsked: map[bus.Minion]time.Time{}}
}

func (d *downloads) takeTurn(minion bus.Minion, now time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.lastAsked, func(_ bus.Minion, at time.Time) bool { return now.Sub(at) > downloadSilence })
	if _, has := d.lastAsked[minion]; !has && len(d.lastAsked) == downloadsAtOnce {
		return false
	}
	d.lastAsked[minion] = now
	return true
}

func (d *downloads) endTurn(minion bus.Minion) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.lastAsked, minion)
}

func (f *Fleet) serveBinary(ctx context.Context, up uplink, request *pb.BinaryRequest) error {
	cpu, err := arch.Parse(request.GetArch())
	if err != nil {
		return err
	}
	binary, err := f.config.Minion(cpu)
	switch {
	case errors.Is(err, arch.ErrCompiling):
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "%v", err)
	case err != nil:
		return err
	case binary.Gzip == nil:
		return fmt.Errorf("this master has no minion for %s", cpu)
	}
	reply, offset := &pb.BinaryReply{Version: version.String(), Sha256: binary.SHA256, Size: binary.Size, GzipSize: binary.Gzip.Size()}, request.GetOffset()
	switch {
	case request.GetSha256() == "":
		return up.Answer(reply)
	case request.GetSha256() != binary.SHA256:
		return errors.New("the master's version changed during the download, or the masters differ; try again once all run the same")
	case offset < 0 || offset >= reply.GetGzipSize():
		return fmt.Errorf("the binary has no piece at %d", offset)
	case !f.downloads.takeTurn(up.from, time.Now()):
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "%d other minions are downloading", downloadsAtOnce)
	}
	size := min(reply.GetGzipSize()-offset, binaryPiece)
	if offset+size == reply.GetGzipSize() {
		defer f.downloads.endTurn(up.from)
	}
	if err := f.downloads.pace.WaitN(ctx, int(size)); err != nil {
		return err
	}
	reply.Data = make([]byte, size)
	if count, err := binary.Gzip.ReadAt(reply.GetData(), offset); int64(count) < size {
		return err
	}
	return up.Answer(reply)
}
