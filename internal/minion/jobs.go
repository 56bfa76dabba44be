package minion

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// keepResult is how long a result is offered to a master that is away.
const keepResult = 24 * time.Hour

// start runs a job in the background. The caller holds m.mu.
func (m *minion) start(ctx context.Context, job *pb.Job) {
	if m.running[job.GetJid()] {
		return
	}
	m.running[job.GetJid()] = true
	m.jobs.Go(func() {
		log := m.link.config.Log.With(zap.String("jid", job.GetJid()), zap.String("function", job.GetFun()))
		log.Debug("job started")
		if err := m.deliver(ctx, job.GetJid(), m.call(ctx, job, log)); err != nil {
			log.Warn("the result was not delivered", zap.Error(err))
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.running, job.GetJid())
		m.idle.Reset(idleAfter)
	})
}

func (m *minion) call(ctx context.Context, job *pb.Job, log *zap.Logger) (result execution.Result) {
	defer func() {
		if fault := recover(); fault != nil {
			result = execution.Result{Value: value.String(fmt.Sprintf("ERROR: %s crashed: %v\n%s", job.GetFun(), fault, debug.Stack())), Retcode: 1}
		}
	}()
	master := &master{link: m.link, jid: job.GetJid()}
	defer master.close(ctx)
	host, err := master.host(m.cache, log)
	if err == nil && startsWithFreshGrains(job.GetFun()) {
		err = host.RefreshGrains(ctx)
	}
	if err == nil {
		result, err = host.Call(ctx, job.GetFun(), value.ListFromProto(job.GetArgs()), value.MapFromProto(job.GetKwargs()))
	}
	if err != nil {
		return execution.Result{Value: value.String(fmt.Sprintf("ERROR: %v", err)), Retcode: 1}
	}
	return result
}

// deliver sends a result, a large one in pieces, each until it is confirmed.
func (m *minion) deliver(ctx context.Context, jid string, result execution.Result) error {
	// What a job says when the minion's own end cuts it short is no result. The caller hears that it was lost.
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, keepResult)
	defer cancel()
	final := &pb.Return{Jid: jid, Value: value.ToProto(result.Value), Retcode: int32(result.Retcode)}
	if size := proto.Size(final.GetValue()); size > bus.MaxPieces*bus.PieceSize {
		final.Value = value.ToProto(value.String(fmt.Sprintf("[cut: the result has %d MiB, past the limit of 64 MiB]", size>>20)))
	} else if size > bus.MaxWholeResult {
		encoded, err := proto.Marshal(final.GetValue())
		if err != nil {
			return err
		}
		final.Value = nil
		for data := range slices.Chunk(encoded, bus.PieceSize) {
			if err := m.link.insist(ctx, requestTimeout, bus.UpPiece, &pb.Piece{Jid: jid, Index: final.GetPieces(), Data: data}, &pb.Confirmation{}); err != nil {
				return err
			}
			final.Pieces++
		}
	}
	return m.link.insist(ctx, requestTimeout, bus.UpReturn, final, &pb.Confirmation{})
}
