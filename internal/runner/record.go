package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/wheel"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// An event holds this much of a run's arguments, and as much of its result.
	maxShown  = 256 << 10
	maxResult = rpc.MaxMessage - 1<<20
	// resultRecord names a result that is too large for its event.
	resultRecord = "result"
	// endingPatience outlasts an election.
	endingPatience = time.Minute
)

// shownArguments lists a request's arguments for its events, with the keyword ones last.
func shownArguments(request *pb.RunnerRequest) *pb.List {
	arguments := value.ListFromProto(request.GetArgs())
	if kwargs := value.MapFromProto(request.GetKwargs()); kwargs.Len() > 0 {
		arguments.Items = append(arguments.Items, kwargs)
	}
	for i, argument := range arguments.Items {
		if named, ok := argument.(*value.Map); ok {
			arguments.Items[i] = cloud.WithoutSecrets(named)
		}
	}
	shown := value.ListToProto(arguments)
	if size := proto.Size(shown); size > maxShown {
		return value.ListToProto(value.Strings([]string{fmt.Sprintf("(cut: the arguments have %d KiB)", size>>10)}))
	}
	return shown
}

// storable keeps the private key that a wheel function has made from all but its caller.
func storable(function string, returned value.Value) value.Value {
	fields, _ := returned.(*value.Map)
	if fields == nil || !wheel.ReturnsSecret(function) {
		return returned
	}
	fields = fields.Clone()
	fields.Set("priv", value.String("(secret)"))
	return fields
}

// finish stores the run's ending. What a stopping master has spoilt is no ending, and is left for the next.
func (r *run) finish(result execution.Result, cause pb.ErrorCode) (*ending, error) {
	if err := r.life.Err(); err != nil {
		return nil, err
	}
	stored := value.ToProto(storable(r.request.GetFun(), result.Value))
	size := proto.Size(stored)
	if size > maxResult {
		return r.finish(failed(fmt.Sprintf("the run has ended with return code %d, and its result of %d MiB is past the limit of %d MiB; ask for less at once, or read each job with `natron events`",
			result.Retcode, size>>20, maxResult>>20)), cause)
	}
	end := &ending{&pb.RunnerResult{Value: value.ToProto(result.Value), Retcode: int32(result.Retcode), Cause: cause}, r.trail.currentOrigin()}
	event := proto.CloneOf(r.start.GetRun())
	event.Return, event.Success, event.Retcode = stored, new(result.Retcode == 0), new(end.GetRetcode())
	var err error
	if size > maxShown {
		event.Return = value.ToProto(value.String(fmt.Sprintf("(cut: the result has %d KiB; `natron run jobs.lookup_jid %s` shows it)", size>>10, r.jid)))
		err = r.keep(r.life, resultRecord, stored)
	}
	err = errors.Join(err, r.storeEnding(&pb.Event{Origin: end.origin, Body: &pb.Event_Run{Run: event}}))
	if err != nil && r.life.Err() == nil {
		// The work is done, so its caller hears of it all the same.
		r.Log.Error("cannot store the end of a run", zap.String("jid", r.jid), zap.Error(err))
		return end, nil
	}
	return end, err
}

// storeEnding stores only a run's first ending. A master that was cut off has lost its claim, and may end the run too.
func (r *run) storeEnding(event *pb.Event) error {
	ctx, cancel := context.WithTimeout(r.life, endingPatience)
	defer cancel()
	topic := r.kind.topic(r.jid, "ret")
	return streams.Persist(ctx, func() error {
		_, err := r.Journal.StoreOnce(ctx, topic.Tag(), topic, event)
		return err
	})
}

// endEvent returns the run's last event with its whole result, or streams.ErrNotStored.
func (r *run) endEvent(ctx context.Context) (*pb.Event, error) {
	event, err := r.Journal.Event(ctx, r.kind.topic(r.jid, "ret"))
	if err != nil {
		return nil, err
	}
	whole := &pb.Value{}
	found, err := r.recall(ctx, resultRecord, whole)
	if found {
		event.GetRun().Return = whole
	}
	return event, err
}

func (r *run) storedEnding(ctx context.Context) (*ending, error) {
	event, err := r.endEvent(ctx)
	if err != nil {
		return nil, err
	}
	return &ending{&pb.RunnerResult{Value: event.GetRun().GetReturn(), Retcode: event.GetRun().GetRetcode()}, event.GetOrigin()}, nil
}

// recordID stands where a minion's id would, and no id has a space.
func recordID(name string) string { return "run " + name }

// keep stores a record of any size beside the run's events. Piece 0 counts the others, and comes last.
func (r *run) keep(ctx context.Context, name string, record proto.Message) error {
	data, err := proto.Marshal(record)
	if err != nil {
		return err
	}
	var pieces []*pb.Piece
	for part := range slices.Chunk(data, bus.PieceSize) {
		pieces = append(pieces, &pb.Piece{Jid: r.jid, Index: int32(len(pieces) + 1), Data: part})
	}
	pieces = append(pieces, &pb.Piece{Jid: r.jid, Data: []byte(strconv.Itoa(len(pieces)))})
	stored := make(chan error, len(pieces))
	for _, piece := range pieces {
		r.Journal.AppendPiece(recordID(name), piece, func(err error) { stored <- err })
	}
	for range pieces {
		select {
		case failure := <-stored:
			err = errors.Join(err, failure)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// recall reads what keep has stored, and reports whether there was any.
func (r *run) recall(ctx context.Context, name string, record proto.Message) (bool, error) {
	head, err := r.Journal.Piece(ctx, r.jid, recordID(name), 0)
	if errors.Is(err, streams.ErrNotStored) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	count, err := strconv.Atoi(string(head.GetData()))
	var data []byte
	for index := 1; index <= count && err == nil; index++ {
		var piece *pb.Piece
		piece, err = r.Journal.Piece(ctx, r.jid, recordID(name), int32(index))
		data = append(data, piece.GetData()...)
	}
	if err != nil {
		return false, fmt.Errorf("part of what run %s has stored cannot be read: %s", r.jid, err.Error())
	}
	return true, proto.Unmarshal(data, record)
}
