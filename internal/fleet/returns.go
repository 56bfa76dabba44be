package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

func (f *Fleet) jobUndelivered(tokens string) {
	jid, token, _ := strings.Cut(tokens, ".")
	id, err := bus.Unescape(token)
	if j := f.jobs.get(jid); j != nil && err == nil {
		j.tellOutcome(&pb.Outcome{Id: id, Status: pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED})
		f.jobs.settle(j, id)
	}
}

// awaiting returns the job if it still wants this minion's result. Otherwise it confirms what the
// minion sent, so that it stops: that is stored already, or belongs to no job of this minion's.
func (f *Fleet) awaiting(ctx context.Context, up uplink, jid string) (*job, error) {
	j := f.jobs.get(jid)
	if j == nil {
		event, err := f.config.Journal.Event(ctx, bus.JobTopic(jid[:min(len(jid), 64)]))
		if err != nil {
			if errors.Is(err, streams.ErrNotStored) {
				up.confirm()
			}
			return nil, fmt.Errorf("job %.20q: %w", jid, err)
		}
		j = newJob(event.GetJob(), func(*pb.JobUpdate) {})
		j.recalled = true
		f.jobs.add(j)
	}
	awaited, storing := f.jobs.standing(j, up.from.ID)
	if awaited && !storing && j.recalled {
		if _, err := f.config.Journal.Event(ctx, bus.ReturnTopic(jid, up.from.ID)); err == nil {
			f.jobs.settle(j, up.from.ID)
			awaited = false
		}
	}
	if !awaited {
		up.confirm()
	}
	if !awaited || storing {
		return nil, nil
	}
	return j, nil
}

// takeReturn passes a result on at once, and confirms it to the minion when it is on disk.
func (f *Fleet) takeReturn(ctx context.Context, up uplink, result *pb.Return) error {
	j, err := f.awaiting(ctx, up, result.GetJid())
	if j == nil {
		return err
	}
	if proto.Size(result.GetValue()) > bus.MaxWholeResult || result.GetPieces() > bus.MaxPieces {
		return errors.New("its result is too large")
	}
	id := up.from.ID
	event := &pb.ReturnEvent{
		Jid: j.GetJid(), Id: id, Fun: j.GetFun(), FunArgs: j.GetArg(), Cmd: "_return",
		Return: cmp.Or(result.GetValue(), &pb.Value{}), Retcode: result.GetRetcode(), Success: result.GetRetcode() == 0,
	}
	if result.GetPieces() > 0 {
		event.Pieces = new(result.GetPieces())
	}
	f.jobs.setStoring(j, id, true)
	j.tellOutcome(outcomeOf(event))
	f.config.Journal.Append(bus.ReturnTopic(j.GetJid(), id), &pb.Event{Body: &pb.Event_Return{Return: event}}, func(err error) {
		if f.logUnstored(err); err != nil {
			f.jobs.setStoring(j, id, false)
			return
		}
		f.jobs.settle(j, id)
		up.confirm()
	})
	return nil
}

func outcomeOf(event *pb.ReturnEvent) *pb.Outcome {
	return &pb.Outcome{Id: event.GetId(), Value: event.GetReturn(), Retcode: event.GetRetcode(), Pieces: event.GetPieces()}
}

func (f *Fleet) takePiece(ctx context.Context, up uplink, piece *pb.Piece) error {
	j, err := f.awaiting(ctx, up, piece.GetJid())
	if j == nil {
		return err
	}
	if piece.GetIndex() < 0 || piece.GetIndex() >= bus.MaxPieces {
		return errors.New("its result has too many pieces")
	}
	f.config.Journal.AppendPiece(up.from.ID, piece, func(err error) {
		if f.logUnstored(err); err == nil {
			up.confirm()
		}
	})
	return nil
}

func (f *Fleet) takeProgress(_ context.Context, up uplink, progress *pb.Progress) error {
	if j := f.jobs.get(progress.GetJid()); j != nil && len(progress.GetWhat()) <= bus.MaxProgressText {
		if awaited, _ := f.jobs.standing(j, up.from.ID); awaited {
			progress.Id = up.from.ID
			j.tell(&pb.JobUpdate{Kind: &pb.JobUpdate_Progress{Progress: progress}})
		}
	}
	return nil
}
