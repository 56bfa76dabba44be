package streams

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// longestRest is the most that a reader's next event is delayed while others, which it does not want, go by.
const longestRest = 100 * time.Millisecond

// Feed reads the events of both streams as one series. It keeps nothing for a reader, so a slow or
// stalled one costs nothing. Each stream's order is kept; between the two, events go by time.
type Feed struct {
	js                  jetstream.JetStream
	lifecycle, activity jetstream.Stream
	epoch               string

	lifecycleGrew, activityGrew signal
	watched                     atomic.Pointer[func() bool]
}

// Query says which events a reader wants.
type Query struct {
	// Cursor is where to go on from. Without one, reading starts Since ago.
	Cursor string
	Since  time.Duration
	// Within holds every tag that can match, and spares reading the others. Empty means all.
	Within bus.Pattern
	// Match picks tags.
	Match func(tag string) bool
	// LifecycleOnly spares reading ACTIVITY when nothing in it can match.
	LifecycleOnly bool
	// Wait is how long to wait when there is no event yet.
	Wait time.Duration
}

// OpenFeed returns a Feed whose cursors carry epoch, which has no hyphen.
func OpenFeed(ctx context.Context, js jetstream.JetStream, epoch string) (feed *Feed, err error) {
	feed = &Feed{js: js, epoch: epoch}
	if feed.lifecycle, err = js.Stream(ctx, Lifecycle); err != nil {
		return nil, err
	}
	if feed.activity, err = js.Stream(ctx, Activity); err != nil {
		return nil, err
	}
	for subject, grew := range map[string]*signal{LivePrefix + ">": &feed.lifecycleGrew, activityStored: &feed.activityGrew} {
		if _, err := js.Conn().Subscribe(subject, func(*nats.Msg) { grew.raise() }); err != nil {
			return nil, err
		}
	}
	return feed, nil
}

// signal wakes all who wait for it.
type signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

// next returns a channel that the next raise closes.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}

// Now returns a cursor that comes after every event so far.
func (f *Feed) Now(ctx context.Context) (string, error) {
	at, _, err := f.start(ctx, Query{})
	return at.cursor(f.epoch), err
}

// Read returns the next events that match, as soon as there are any or the wait is over.
func (f *Feed) Read(ctx context.Context, query Query) (*pb.EventsReply, error) {
	at, gap, err := f.start(ctx, query)
	if err != nil {
		return nil, err
	}
	reply := &pb.EventsReply{Gap: gap}
	for timeout, rest := time.After(query.Wait), time.Duration(0); ; {
		lifecycleGrew, activityGrew := f.lifecycleGrew.next(), f.activityGrew.next()
		if query.LifecycleOnly {
			activityGrew = nil
		}
		looked := time.Now()
		more, err := f.advance(ctx, query, &at, reply)
		reply.Cursor = at.cursor(f.epoch)
		if err != nil || reply.Gap || len(reply.Events) > 0 {
			return reply, err
		}
		if more {
			continue
		}
		select {
		case <-lifecycleGrew:
		case <-activityGrew:
			// Each look that finds nothing makes the next wait longer, or a flood would cost a look for each event.
			time.Sleep(rest - time.Since(looked))
			rest = min(2*rest+time.Millisecond, longestRest)
		case <-timeout:
			return reply, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// start returns where a query begins, and whether events after that place may have expired.
func (f *Feed) start(ctx context.Context, query Query) (at position, gap bool, err error) {
	if query.Cursor != "" {
		at, err = parseCursor(query.Cursor, f.epoch)
		return at, time.Since(at.read) > LifecycleRetention, err
	}
	at.read = time.Now().Add(-query.Since)
	var lifecycle, activity *jetstream.StreamInfo
	if at.lifecycle, lifecycle, err = f.lastBefore(ctx, Lifecycle, query.Since); err != nil {
		return at, false, err
	}
	if at.activity, activity, err = f.lastBefore(ctx, Activity, query.Since); err != nil {
		return at, false, err
	}
	gap = query.Since > LifecycleRetention && time.Since(lifecycle.Created) > LifecycleRetention
	if dropped := activity.State.FirstSeq > 1 && at.activity < activity.State.FirstSeq; dropped && !query.LifecycleOnly {
		// What was dropped for its age lies before any start within the retention.
		gap = gap || activity.Config.MaxAge > 0 && query.Since > activity.Config.MaxAge || activity.State.Bytes > uint64(activity.Config.MaxBytes)-batchBytes
	}
	return at, gap, nil
}

// lastBefore returns the last sequence that a stream gave out at least this long ago.
func (f *Feed) lastBefore(ctx context.Context, name string, ago time.Duration) (uint64, *jetstream.StreamInfo, error) {
	info, err := extent(ctx, f.js, name)
	if err != nil {
		return 0, nil, err
	}
	if ago == 0 {
		return info.State.LastSeq, info, nil
	}
	// The server counts in nanoseconds from 1970, and nothing is older than its stream.
	ago = min(ago, time.Since(info.Created)+time.Hour)
	first, _, err := read(ctx, f.js, name, 1, jetstreamext.GetBatchStartTime(time.Now().Add(-ago)), jetstreamext.GetBatchSubject(">"))
	if len(first) == 0 {
		return info.State.LastSeq, info, err
	}
	return first[0].Sequence - 1, info, nil
}

// advance adds a page of matching events to reply, moves at past them, and reports whether more follow.
func (f *Feed) advance(ctx context.Context, query Query, at *position, reply *pb.EventsReply) (bool, error) {
	began := time.Now()
	subject := cmp.Or(query.Within, bus.EveryTag).Subject()
	var (
		activity     []*jetstream.RawStreamMsg
		moreActivity bool
		activityEnd  uint64
		err          error
	)
	if !query.LifecycleOnly {
		if activityEnd, _, err = f.lastBefore(ctx, Activity, 0); err != nil {
			return false, err
		}
	}
	if activityEnd > at.activity {
		if activity, moreActivity, err = look(ctx, f.js, f.activity, ActivityPrefix+subject, at.activity); err != nil {
			return false, err
		}
		sound, lostUpTo, err := f.checkExpiry(ctx, activity, at.activity, activityEnd)
		if err != nil {
			return false, err
		}
		activity, moreActivity = activity[:sound], moreActivity || sound < len(activity)
		if lostUpTo > 0 {
			reply.Gap, at.activity = true, lostUpTo
		}
	}
	lifecycle, moreLifecycle, err := look(ctx, f.js, f.lifecycle, LifecyclePrefix+subject, at.lifecycle)
	if err != nil {
		return false, err
	}
	for {
		// When one stream's page runs out, its next page may come before the rest of the other's.
		if len(lifecycle) == 0 && moreLifecycle || len(activity) == 0 && moreActivity {
			return true, nil
		}
		var next *jetstream.RawStreamMsg
		switch {
		case len(lifecycle) > 0 && (len(activity) == 0 || !activity[0].Time.Before(lifecycle[0].Time)):
			next, lifecycle = lifecycle[0], lifecycle[1:]
			at.lifecycle = next.Sequence
		case len(activity) > 0:
			next, activity = activity[0], activity[1:]
			at.activity = next.Sequence
		default:
			// What the reader does not want is passed too, so that its expiry is no gap.
			at.read, at.activity = began, max(at.activity, activityEnd)
			return false, nil
		}
		at.read = next.Time
		event := &pb.Event{}
		if err := proto.Unmarshal(next.Data, event); err != nil {
			return false, err
		}
		if query.Match(event.GetTag()) {
			reply.Events = append(reply.Events, &pb.PlacedEvent{Cursor: at.cursor(f.epoch), Event: event})
		}
	}
}

// checkExpiry looks for what ACTIVITY has dropped before any of the reads that made a page, since JetStream
// skips that silently. It returns how many of the page's messages may be passed on, and the last sequence
// that was lost ahead of them, or zero. The page follows on passed, and the stream had reached end before it was read.
func (f *Feed) checkExpiry(ctx context.Context, page []*jetstream.RawStreamMsg, passed, end uint64) (sound int, lostUpTo uint64, err error) {
	unbroken, reached := 0, passed
	for unbroken < len(page) && page[unbroken].Sequence == reached+1 {
		unbroken, reached = unbroken+1, reached+1
	}
	if reached >= end {
		return len(page), 0, nil
	}
	switch info, err := extent(ctx, f.js, Activity); {
	case err != nil || info.State.FirstSeq <= reached+1:
		return len(page), 0, err
	case unbroken > 0:
		// The next page begins with the gap.
		return unbroken, 0, nil
	default:
		return len(page), info.State.FirstSeq - 1, nil
	}
}
