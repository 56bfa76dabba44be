package client

import (
	"context"
	"fmt"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// runnerSilence is how long a master may say nothing of a run, on which it reports every few seconds.
	runnerSilence = 15 * time.Second
	// reconnectPoll is how often a wait for a run looks whether its connection has broken.
	reconnectPoll = time.Second
)

// MasterCall is a function to run on the master: a runner, or a wheel function.
type MasterCall struct {
	Wheel    bool
	Function string
	Args     *value.List
	Kwargs   *value.Map
	// Once makes all calls with this key one run. A later call gets its result, and resumes it if
	// its master has died.
	Once string
	// OnProgress, if set, is called from Runner as the run says what it is doing.
	OnProgress func(note string)
}

// RunnerResult is how a run ended. If the function failed, Retcode is not zero and Value says why.
type RunnerResult struct {
	JID     string
	Value   value.Value
	Retcode int
	// Cause is the code of the error that ended the run, such as DENIED. A call that joins a run gets none.
	Cause pb.ErrorCode
}

// Runner runs a function on the master, and waits for its end. An error means that the call was
// refused, or that its result is unknown.
func (c *Client) Runner(ctx context.Context, call MasterCall) (RunnerResult, error) {
	operation, request := call.request()
	var result RunnerResult
	for {
		updates, update, err := c.openRun(ctx, operation, request, result.JID != "")
		if err != nil {
			return result, err
		}
		result.JID = update.GetJid()
		for err == nil && update.GetResult() == nil {
			if update.GetNote() != "" && call.OnProgress != nil {
				call.OnProgress(update.GetNote())
			}
			update, err = c.nextOfRun(ctx, updates)
		}
		updates.Close()
		if err == nil {
			end := update.GetResult()
			result.Value, result.Retcode, result.Cause = value.FromProto(end.GetValue()), int(end.GetRetcode()), end.GetCause()
			return result, nil
		}
		if rpc.IsRefusal(err) || ctx.Err() != nil {
			return result, err
		}
		if call.Once == "" {
			request = &pb.RunnerRequest{Jid: result.JID}
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}

// StartRunner starts a function on the master, and returns the run's jid without waiting.
func (c *Client) StartRunner(ctx context.Context, call MasterCall) (string, error) {
	operation, request := call.request()
	request.Async = true
	updates, first, err := c.openRun(ctx, operation, request, false)
	if err != nil {
		return "", err
	}
	updates.Close()
	return first.GetJid(), nil
}

func (call MasterCall) request() (string, *pb.RunnerRequest) {
	request := &pb.RunnerRequest{Fun: call.Function, Args: value.ListToProto(call.Args), Kwargs: value.MapToProto(call.Kwargs), Once: call.Once}
	if call.Wheel {
		return bus.OpWheel, request
	}
	return bus.OpRunner, request
}

// openRun sends a request and returns its first update. A request for a run that has started can
// start no other, and so is repeated until a master answers.
func (c *Client) openRun(ctx context.Context, operation string, request *pb.RunnerRequest, started bool) (updates *rpc.Answers, first *pb.RunnerUpdate, err error) {
	open := func() (*pb.RunnerUpdate, error) {
		if updates, err = c.caller.Start(ctx, operation, request); err != nil {
			return nil, err
		}
		first, err := c.nextOfRun(ctx, updates)
		if err != nil {
			updates.Close()
		}
		return first, err
	}
	if started {
		first, err = persist(ctx, outageLimit, open)
	} else {
		first, err = open()
	}
	return updates, first, err
}

// nextOfRun waits for a run's next update, for as long as one can come.
func (c *Client) nextOfRun(ctx context.Context, updates *rpc.Answers) (*pb.RunnerUpdate, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		conn, silence := c.caller.Conn, time.After(runnerSilence)
		for reconnects := conn.Stats().Reconnects; conn.IsConnected() && conn.Stats().Reconnects == reconnects; {
			select {
			case <-ctx.Done():
				return
			case <-silence:
				cancel(fmt.Errorf("the master has been silent for %v", runnerSilence))
			case <-time.After(reconnectPoll):
			}
		}
		cancel(rpc.ErrDisconnected)
	}()
	update := &pb.RunnerUpdate{}
	err := updates.Next(ctx, update)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return update, err
}
