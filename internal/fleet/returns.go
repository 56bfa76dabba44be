package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// forwarded is followed by a job's id. Any master may get a return, and passes it on there when the
// caller is not its own. No minion may subscribe to it.
const forwarded = "forwarded."

// jobUndelivered handles the server's word that nobody listened for a job.
func (f *Fleet) jobUndelivered(tokens string, mayBeQueued bool) {
	jid, token, _ := strings.Cut(tokens, ".")
	id, err := bus.Unescape(token)
	j := f.jobs.get(jid)
	if j == nil || err != nil {
		return
	}
	if key := f.config.Keys.Get(id); mayBeQueued && key != nil && f.queue.holds(key.Address, jid) {
		j.tell(note(jid, id, "not connected; the job waits for it"))
		j.setUnheard(id, true)
		return
	}
	j.tellOutcome(&pb.Outcome{Id: id, Status: pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED})
	f.jobs.settle(j, id)
	f.config.Journal.AppendUnheard(jid, id, f.logUnstored)
}

func note(jid, id, what string) *pb.JobUpdate {
	return &pb.JobUpdate{Kind: &pb.JobUpdate_Progress{Progress: &pb.Progress{Jid: jid, Id: id, What: what}}}
}

type ofJob interface{ GetJid() string }

// ifAwaited runs a handler if the message's job still wants this minion's result. Otherwise it confirms
// the message, so that the minion stops: the result is stored, or belongs to no job of this minion's.
func ifAwaited[Message ofJob](f *Fleet, handler func(*job, uplink, Message) error) func(context.Context, uplink, Message) error {
	lookUp := aside(f, func(ctx context.Context, up uplink, message Message) error {
		j, err := f.awaiting(ctx, message.GetJid(), up.from.ID)
		switch {
		case err != nil:
			// With no answer, the minion sends it again.
			f.logUnstored(err)
		case j == nil:
			up.confirm()
		default:
			return handler(j, up, message)
		}
		return nil
	})
	return func(ctx context.Context, up uplink, message Message) error {
		if j := f.jobs.get(message.GetJid()); j != nil {
			if _, awaited := j.standing(up.from.ID); awaited {
				return handler(j, up, message)
			}
		}
		return lookUp(ctx, up, message)
	}
}

// awaiting returns the job if the stream has it, with this minion and without its return.
func (f *Fleet) awaiting(ctx context.Context, jid, id string) (*job, error) {
	j, err := f.recall(ctx, jid)
	if errors.Is(err, streams.ErrNotStored) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if member, _ := j.standing(id); !member {
		return nil, nil
	}
	if stored, err := f.storedOutcome(ctx, jid, id); err != nil || stored != nil {
		return nil, err
	}
	return j, nil
}

// takeReturn confirms a result to the minion when it is on disk.
func (f *Fleet) takeReturn(j *job, up uplink, result *pb.Return) error {
	key, err := f.keyOf(up)
	if err != nil {
		return err
	}
	if proto.Size(result.GetValue()) > bus.MaxWholeResult || result.GetPieces() > bus.MaxPieces {
		return errors.New("its result is too large")
	}
	j.confirmations.noteReturn()
	f.storeReturn(j, key, result, func(err error) {
		switch f.logUnstored(err); {
		case err != nil:
		case len(j.GetMinions()) == 1:
			up.confirm()
		default:
			j.confirmations.add(up.confirm)
		}
	})
	return nil
}

// storeReturn passes a result on at once, and stores it unless the minion has one for the job.
func (f *Fleet) storeReturn(j *job, key *keys.Key, result *pb.Return, stored func(error)) {
	event := &pb.ReturnEvent{
		Jid: j.GetJid(), Id: key.GetId(), Fun: j.GetFun(), FunArgs: j.repeatedArgs, Cmd: "_return",
		Return: cmp.Or(result.GetValue(), &pb.Value{}), Retcode: result.GetRetcode(), Success: result.GetRetcode() == 0,
	}
	if format := output.FormatFor(j.GetFun()); format == "highstate" {
		event.Out = &format
	}
	if result.GetPieces() > 0 {
		event.Pieces = new(result.GetPieces())
	}
	f.pass(j, j.GetJid(), &pb.JobUpdate{Kind: &pb.JobUpdate_Outcome{Outcome: outcomeOf(event)}})
	f.jobs.settle(j, key.GetId())
	whole := &pb.Event{Origin: bus.OriginAt(key.MinionKey, j.depth), Body: &pb.Event_Return{Return: event}}
	f.config.Journal.AppendFirst(bus.ReturnTopic(j.GetJid(), key.GetId()), whole, !j.complete(), func(err error) {
		if err == nil || streams.IsConflict(err) {
			f.queue.remove(key.Address, j.GetJid())
			err = nil
		}
		stored(err)
	})
}

func outcomeOf(event *pb.ReturnEvent) *pb.Outcome {
	return &pb.Outcome{Id: event.GetId(), Value: event.GetReturn(), Retcode: event.GetRetcode(), Pieces: event.GetPieces()}
}

func (f *Fleet) takePiece(_ *job, up uplink, piece *pb.Piece) error {
	if piece.GetIndex() < 0 || piece.GetIndex() >= bus.MaxPieces {
		return errors.New("its result has too many pieces")
	}
	f.config.Journal.AppendPiece(up.from.ID, piece, func(err error) {
		if f.logUnstored(err); err == nil {
			up.confirm()
		} else {
			// Unanswered, the minion would allow most of a minute for a slow link.
			up.Fail(rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "the piece was not stored"))
		}
	})
	return nil
}

func (f *Fleet) takeProgress(_ context.Context, up uplink, progress *pb.Progress) error {
	if len(progress.GetWhat()) > bus.MaxProgressText || len(progress.GetJid()) > 64 {
		return errors.New("its note on progress is too long")
	}
	progress.Id = up.from.ID
	j := f.jobs.get(progress.GetJid())
	if j != nil {
		if _, awaited := j.standing(up.from.ID); !awaited {
			return nil
		}
	}
	f.pass(j, progress.GetJid(), &pb.JobUpdate{Kind: &pb.JobUpdate_Progress{Progress: progress}})
	return nil
}

// pass tells a job's callers, on this master or else on any other. The job may be nil.
func (f *Fleet) pass(j *job, jid string, update *pb.JobUpdate) {
	if j != nil && j.tell(update) {
		return
	}
	if data, err := proto.Marshal(update); err == nil {
		// A caller that misses it finds the outcome when it checks.
		_ = f.config.Conn.Publish(forwarded+bus.Escape(jid), data)
	}
}

func (f *Fleet) takeForwarded(message *nats.Msg) {
	j := f.jobs.get(strings.TrimPrefix(message.Subject, forwarded))
	update := &pb.JobUpdate{}
	if j == nil || proto.Unmarshal(message.Data, update) != nil {
		return
	}
	if outcome := update.GetOutcome(); outcome != nil {
		if f.jobs.settle(j, outcome.GetId()) {
			j.tell(update)
		}
	} else if _, awaited := j.standing(update.GetProgress().GetId()); awaited {
		j.setUnheard(update.GetProgress().GetId(), false)
		j.tell(update)
	}
}
