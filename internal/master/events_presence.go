package master

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// presenceReporter sends Salt's presence events. What it compares with is the last one stored, so a
// restart changes nothing, and neither does another master taking a turn.
type presenceReporter struct {
	*services
	// graceEnds is until when a missing minion may only be on its way back.
	graceEnds  time.Time
	reconnects uint64
}

func (s *services) startPresence(ctx context.Context) error {
	options := struct {
		Enabled  bool          `salt:"presence_events"`
		Interval time.Duration `salt:"loop_interval"`
	}{Interval: time.Minute}
	if err := value.Decode(s.Settings.Options, &options); err != nil || !options.Enabled {
		return err
	}
	if options.Interval <= 0 {
		return value.Errorf(s.Settings.Options.Pos("loop_interval"), "loop_interval must be a number of seconds above zero")
	}
	reporter := &presenceReporter{services: s}
	reporter.beginGrace()
	go reporter.run(ctx, options.Interval)
	return nil
}

func (r *presenceReporter) beginGrace() {
	r.graceEnds = time.Now().Add(r.fleet.ReturnGrace())
}

// run reports at whole multiples of the interval, so that all masters agree on which report is due.
func (r *presenceReporter) run(ctx context.Context, interval time.Duration) {
	for {
		due := time.Now().Truncate(interval).Add(interval)
		if process.Sleep(ctx, time.Until(due)) != nil {
			return
		}
		if err := r.report(ctx, due); err != nil && ctx.Err() == nil {
			r.Log.Warn("could not report presence", zap.Error(err))
		}
	}
}

func (r *presenceReporter) report(ctx context.Context, due time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if reconnects := r.conns[bus.AccountSystem].Stats().Reconnects; reconnects != r.reconnects {
		r.reconnects = reconnects
		r.beginGrace()
	}
	last, err := r.journal.Event(ctx, bus.PresenceTopic("present"))
	if err != nil && !errors.Is(err, streams.ErrNotStored) {
		return err
	}
	var before []string
	for _, id := range last.GetPresence().GetPresent().GetItems() {
		before = append(before, id.GetString_())
	}
	present, err := r.as(keys.Admin).Presence(ctx)
	if err != nil {
		return err
	}
	arrived, lost := without(present, before), without(before, present)
	if len(lost) > 0 && time.Now().Before(r.graceEnds) {
		return nil
	}
	r.graceEnds = time.Time{}
	listing := &pb.Event{Body: &pb.Event_Presence{Presence: &pb.PresenceEvent{Present: idList(present)}}}
	first, err := r.journal.StoreOnce(ctx, fmt.Sprint("presence-", due.UnixMilli()), bus.PresenceTopic("present"), listing)
	if err != nil || !first || len(arrived)+len(lost) == 0 {
		return err
	}
	change := &pb.Event{Body: &pb.Event_Presence{Presence: &pb.PresenceEvent{New: idList(arrived), Lost: idList(lost)}}}
	return r.journal.Store(ctx, bus.PresenceTopic("change"), change)
}

// without returns the ids that a sorted list lacks.
func without(ids, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(sorted, id)
		return found
	})
}

func idList(ids []string) *pb.List { return value.ListToProto(value.Strings(ids)) }
