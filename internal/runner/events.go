package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	usualWait = 5 * time.Minute
	// readAhead covers the time that a request for events is on its way.
	readAhead = 10 * time.Second
)

func (r *run) eventRunners() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("event.send", "Sends an event from the master.", r.sendEvent),
		execution.Define("state.event", "Waits for a count of events. `natron run` prints them as they come, and needs no count.", r.countEvents),
	}}
}

func (r *run) sendEvent(ctx context.Context, _ *execution.Host, p struct {
	Tag  string     `salt:"tag"`
	Data *value.Map `salt:"data"`
}) (value.Value, error) {
	return value.Bool(true), r.store(ctx, p.Tag, &pb.Event{Body: &pb.Event_Data{Data: value.MapToProto(cmp.Or(p.Data, value.NewMap()))}})
}

// store refuses the tags that Natron itself goes by. Those that pass for a minion's or a key's are for admins.
func (r *run) store(ctx context.Context, tag string, event *pb.Event) error {
	topic, err := bus.ParseTag(tag)
	switch {
	case err != nil:
		return err
	case matchesAny("natron/* salt/cloud/* salt/job/* salt/run/* salt/wheel/*", tag):
		return fmt.Errorf("only the master itself sends %s: choose a tag outside salt/ and natron/", tag)
	case !r.IsAdmin(r.user) && matchesAny("salt/* minion_start", tag) && !strings.HasPrefix(tag, "salt/state_result/"+r.id+"/"):
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_DENIED, "only an admin may send %s: choose a tag outside salt/", tag)
	}
	event.Origin = bus.OriginOf(ctx)
	if !r.resumable() {
		return r.Journal.Store(ctx, topic, event)
	}
	_, err = r.Journal.StoreOnce(ctx, "sent/"+r.nextKey(ctx), topic, event)
	return err
}

// eventsSinceStart yields the matching events that are no older than the run.
func (r *run) eventsSinceStart(ctx context.Context, pattern string) iter.Seq2[client.Event, error] {
	return func(yield func(client.Event, error) bool) {
		started := r.start.GetStamp().AsTime()
		for event, err := range r.master.Events(ctx, client.EventQuery{Pattern: pattern, Since: time.Since(started) + readAhead}) {
			if err == nil && (event.Event == nil || event.GetStamp().AsTime().Before(started)) {
				continue
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

func (r *run) countEvents(ctx context.Context, _ *execution.Host, p struct {
	Pattern string `salt:"tagmatch"`
	Count   int    `salt:"count"`
	// Meaningless takes the arguments that shape what the command prints.
	Meaningless value.Entry `salt:"quiet,sock_dir,pretty,node"`
}) (value.Value, error) {
	if p.Count <= 0 {
		return nil, errors.New("would never end here: give a count, or follow events with `natron events`")
	}
	for event, err := range r.eventsSinceStart(ctx, p.Pattern) {
		if err != nil {
			return nil, err
		}
		if event.GetRun().GetJid() != r.jid {
			if p.Count--; p.Count == 0 {
				break
			}
		}
	}
	return value.None{}, nil
}

func (r *run) waitForEvent(ctx context.Context, host *execution.Host, p struct {
	Pattern string         `salt:"name"`
	IDs     *[]string      `salt:"id_list"`
	Field   string         `salt:"event_id"`
	Timeout *time.Duration `salt:"timeout"`
}) (execution.Outcome, error) {
	if p.IDs == nil {
		return execution.Outcome{}, errors.New("id_list is missing: list the ids whose events to wait for")
	}
	if host.Test {
		return wouldDo(ctx, "Orchestration would wait for event '%s'", p.Pattern)
	}
	began, pending, own := time.Now(), *p.IDs, scopeOf(ctx)
	waiting, cancel := context.WithTimeout(ctx, *cmp.Or(p.Timeout, new(usualWait)))
	defer cancel()
	next, stop := iter.Pull2(r.eventsSinceStart(waiting, p.Pattern))
	defer stop()
	var (
		ended execution.Outcome
		seen  []string
	)
	for len(pending) > 0 {
		event, err, _ := next()
		switch {
		case err != nil && (waiting.Err() == nil || ctx.Err() != nil):
			return ended, cmp.Or(context.Cause(ctx), err)
		case err != nil:
			ended.Failed, ended.Comment = true, listing("Timeout value reached. No event came from %s.", pending)
			return ended, nil
		case r.trail.isSpent(event.Event):
			continue
		}
		for _, id := range idsIn(event, cmp.Or(p.Field, "id")) {
			if i := slices.Index(pending, id); i >= 0 {
				pending, seen = slices.Delete(pending, i, i+1), append(seen, id)
				own.step.Taken = append(own.step.Taken, identify(event.Event))
				ended.Changes = value.MapOf(value.Pair("minions_seen", value.Strings(seen)))
			}
		}
	}
	ended.Comment = fmt.Sprintf("All events seen in %.3f seconds.", time.Since(began).Seconds())
	return ended, nil
}

// idsIn reads a field of an event, or of the data that a minion put in it.
func idsIn(event client.Event, field string) (ids []string) {
	data := event.Data()
	found, ok := data.Entry(field)
	if !ok {
		sent, _ := data.Get("data")
		inner, _ := sent.(*value.Map)
		found, _ = inner.Entry(field)
	}
	for _, id := range found.Items() {
		ids = append(ids, value.Text(id.Value))
	}
	return ids
}
