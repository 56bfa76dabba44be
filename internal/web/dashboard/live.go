package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/web/session"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// frameInterval is the least time between two frames, so that a burst of events makes few.
	frameInterval = 200 * time.Millisecond
	// beatInterval is the most, and how often minions and keys are looked at.
	beatInterval = 2 * time.Second
	readLimit    = 30 * time.Second

	// A page starts with what these latest messages tell. A create takes about ten, and a job one for each minion.
	lifecycleHistory = 10_000
	activityHistory  = 32_000
	historyBytes     = 64 << 20
)

// frame is one line of the stream. Times in it count milliseconds from 1970.
type frame struct {
	Now int64 `json:"now"`
	// Viewer is in the first frame only.
	Viewer *viewer `json:"viewer,omitempty"`
	// History marks the first frame with operations, jobs and events.
	History bool `json:"history,omitempty"`
	// Gap says that events expired unread.
	Gap        bool                   `json:"gap,omitempty"`
	Machines   *changes[machineRow]   `json:"machines,omitempty"`
	Minions    *changes[minionRow]    `json:"minions,omitempty"`
	Keys       *changes[keyRow]       `json:"keys,omitempty"`
	Operations *changes[operationRow] `json:"operations,omitempty"`
	Jobs       *changes[jobRow]       `json:"jobs,omitempty"`
	Events     []eventRow             `json:"events,omitempty"`
}

// viewer says who is signed in, so that the page can explain an empty panel.
type viewer struct {
	Name   bus.Principal `json:"name"`
	Role   string        `json:"role"`
	Master string        `json:"master"`
	// Pattern is set if it leaves anything out.
	Pattern  bus.Pattern `json:"pattern,omitempty"`
	Presence bool        `json:"presence"`
	Keys     bool        `json:"keys"`
	Results  bool        `json:"results"`
}

func (d *Dashboard) viewerOf(caller session.Caller) *viewer {
	may := func(operation string) bool { return d.Permit(caller.Principal, operation) == nil }
	v := &viewer{
		Name: caller.Principal, Role: bus.RoleName(caller.Rights.Role), Master: d.Master,
		Presence: may(bus.OpPresence), Keys: may(bus.OpKeyList), Results: may(bus.OpJobCheck),
	}
	if caller.Rights.Pattern != bus.EveryTag {
		v.Pattern = caller.Rights.Pattern
	}
	return v
}

// live is one page's stream.
type live struct {
	*Dashboard
	caller session.Caller
	to     http.ResponseWriter

	machines *machines
	minions  *minions
	timeline *timeline
	jobs     *jobs
	events   eventLog
	// next holds the marks for the coming frame.
	next     frame
	caughtUp bool
}

func (d *Dashboard) serveLive(w http.ResponseWriter, r *http.Request, caller session.Caller) {
	done, err := d.pages.Open(caller.Principal)
	if err != nil {
		http.Error(w, err.Error(), http.StatusTooManyRequests)
		return
	}
	defer done()
	ctx, cancel := d.Signer.While(r.Context(), caller)
	defer cancel()
	who, pattern := d.viewerOf(caller), caller.Rights.Pattern
	l := &live{
		Dashboard: d, caller: caller, to: w, next: frame{Viewer: who},
		machines: newMachines(d.Records, pattern), minions: newMinions(d.Keys, caller.Client, who),
		timeline: newTimeline(pattern), jobs: newJobs(pattern),
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	// nginx would otherwise hold frames back.
	w.Header().Set("X-Accel-Buffering", "no")
	if err := l.run(ctx); ctx.Err() == nil {
		d.Log.Warn("a page's stream has ended, and the page will try again", zap.String("user", string(caller.Principal)), zap.Error(err))
	}
}

func (l *live) run(ctx context.Context) error {
	// The cursor comes first, so that a change during the listing shows in the events.
	cursor, err := l.Feed.Recent(ctx, streams.Budget{Messages: lifecycleHistory, Bytes: historyBytes}, streams.Budget{Messages: activityHistory, Bytes: historyBytes})
	if err != nil {
		return err
	}
	if err := l.beat(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	arrivals := make(chan arrival, 256)
	group.Go(func() error { return follow(ctx, l.caller.Client, cursor, arrivals) })
	group.Go(func() error { return l.relay(ctx, arrivals) })
	return group.Wait()
}

// arrival is an event, a gap in the events, or the end of those that were stored already.
type arrival struct {
	event    *pb.Event
	caughtUp bool
}

// follow reads as the caller, so the master has applied its pattern and redaction.
func follow(ctx context.Context, master *client.Client, cursor string, arrivals chan<- arrival) error {
	pass := func(one arrival) {
		select {
		case arrivals <- one:
		case <-ctx.Done():
		}
	}
	began := time.Now()
	for event, err := range master.Events(ctx, client.EventQuery{Cursor: cursor, StoredOnly: true}) {
		if err != nil {
			return err
		}
		if event.Event == nil {
			continue
		}
		pass(arrival{event: event.Event})
		// On a busy fleet the stored events would never end.
		if cursor = event.Cursor; event.GetStamp().AsTime().After(began) {
			break
		}
	}
	pass(arrival{caughtUp: true})
	for event, err := range master.Events(ctx, client.EventQuery{Cursor: cursor}) {
		if err != nil {
			return err
		}
		pass(arrival{event: event.Event})
	}
	return errors.New("the events have ended")
}

func (l *live) relay(ctx context.Context, arrivals <-chan arrival) (err error) {
	var due <-chan time.Time
	for beats := time.Tick(beatInterval); err == nil; {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-beats:
			err = l.beat(ctx)
		case <-due:
			due, err = nil, l.send(ctx)
		case one := <-arrivals:
			if l.take(one); one.caughtUp {
				err = l.send(ctx)
			} else if l.caughtUp && due == nil {
				due = time.After(frameInterval)
			}
		}
	}
	return err
}

func (l *live) take(one arrival) {
	switch {
	case one.caughtUp:
		l.caughtUp, l.next.History = true, true
	case one.event == nil:
		l.next.Gap, l.machines.allStale = true, true
	default:
		l.machines.take(one.event)
		l.timeline.take(one.event)
		l.jobs.take(one.event)
		l.events.take(one.event, l.caughtUp)
	}
}

// beat fails when the bus is away, which following events would sit out in silence.
func (l *live) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	if _, err := l.caller.Client.Cursor(ctx); err != nil {
		return err
	}
	if err := l.minions.refresh(ctx); err != nil {
		return err
	}
	return l.send(ctx)
}

func (l *live) send(ctx context.Context) error {
	if err := l.machines.refresh(ctx); err != nil {
		return err
	}
	f := l.next
	l.next = frame{}
	f.Now, f.Machines, f.Minions, f.Keys = time.Now().UnixMilli(), l.machines.flush(), l.minions.flush(), l.minions.pending.flush()
	// Half of the history would show finished work as under way.
	if l.caughtUp {
		f.Operations, f.Jobs, f.Events = l.timeline.flush(), l.jobs.flush(), l.events.flush()
	}
	if err := json.NewEncoder(l.to).Encode(f); err != nil {
		return err
	}
	return http.NewResponseController(l.to).Flush()
}
