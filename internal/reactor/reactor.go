// Package reactor runs the reactions to events.
//
// Any number of masters share one durable consumer on each stream. An event is acknowledged once its
// jobs have started and its runners have ended, and comes again if its master falls silent. Each job
// and run has a key made from the event's place in its stream, so it still starts only once.
//
// On one master, the reactions to one minion's events start in the order of those events. Nothing else
// waits for them, and nothing waits for a runner to end until maxRunners are under way.
package reactor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/reactor/reaction"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// takeover is how long a master may be silent before its events go to another, or to its restart.
	takeover = 3 * time.Second
	// maxAtOnce bounds the renders and the starts of jobs. Starts that wait together share an fsync.
	maxAtOnce  = 64
	maxRunners = 128
)

// Config is what a reactor is made of.
type Config struct {
	Settings  settings.Master
	JetStream jetstream.JetStream
	Journal   *streams.Journal
	// Client is all that the reactor acts through.
	Client *client.Client
	// Table has the functions that templates and caller reactions use.
	Table *execution.Table
	Log   *zap.Logger
}

// Reactor is one master's share in reacting.
type Reactor struct {
	Config
	rules   rules
	roots   *fileserver.Roots
	sources []*source
	work    work
	rates   rates

	atOnce, runners *semaphore.Weighted
}

// Prepare makes sure that every event from now on is kept for the reactor, if there are rules.
func Prepare(ctx context.Context, config Config) (*Reactor, error) {
	configured, err := reaction.ReadSettings(config.Settings)
	if err != nil {
		return nil, err
	}
	r := &Reactor{
		Config: config, rules: rules{dir: config.Settings.Dir, settings: configured},
		roots:   fileserver.NewRoots(config.Settings.FileRoots),
		sources: []*source{{stream: streams.Lifecycle, prefix: streams.LifecyclePrefix}, {stream: streams.Activity, prefix: streams.ActivityPrefix}},
		atOnce:  semaphore.NewWeighted(maxAtOnce), runners: semaphore.NewWeighted(maxRunners),
	}
	r.Table = withRunner(config.Table, config.Client)
	for _, s := range r.sources {
		if len(configured.Rules) == 0 {
			err = s.remove(ctx, r.JetStream)
		} else {
			err = s.open(ctx, r.JetStream, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Run reacts until ctx ends. What is unfinished then stays on the bus.
func (r *Reactor) Run(ctx context.Context) {
	var holding sync.WaitGroup
	holding.Go(func() { everySecond(ctx, r.work.keepHold) })
	var withoutRules time.Time
	everySecond(ctx, func() {
		r.rates.forget()
		withoutRules = r.follow(ctx, withoutRules)
	})
	for _, s := range r.sources {
		s.stop()
	}
	holding.Wait()
	r.work.running.Wait()
}

func everySecond(ctx context.Context, do func()) {
	for ticks := time.Tick(time.Second); ctx.Err() == nil; {
		do()
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// follow switches the consumers on and off with the settings. It takes and returns when it last found
// no rules, which is zero if it found some.
func (r *Reactor) follow(ctx context.Context, withoutRules time.Time) time.Time {
	now := time.Now()
	configured := r.settingsAt(ctx, now)
	var from *time.Time
	if len(configured.Rules) > 0 && !withoutRules.IsZero() {
		// Events count from the moment at which the rules were saved.
		if from = new(configured.Written()); from.Before(withoutRules) || from.After(now) {
			from = &withoutRules
		}
	}
	for _, s := range r.sources {
		var err error
		switch {
		case len(configured.Rules) > 0:
			err = errors.Join(r.lookForGap(ctx, s), s.consume(ctx, r.JetStream, from, func(message jetstream.Msg) { r.take(ctx, s, message) }))
		// A file that is being saved is empty for a moment, which must not cost the backlog.
		case !withoutRules.IsZero() && s.consumer != nil:
			err = s.remove(ctx, r.JetStream)
		}
		if err != nil && ctx.Err() == nil {
			r.Log.Error("the reactor cannot follow its events, and will try again", zap.String("stream", s.stream), zap.Error(err))
		}
	}
	if len(configured.Rules) > 0 {
		return time.Time{}
	}
	return now
}

// settingsAt returns settings that were read after a time, and announces a new mistake in them.
func (r *Reactor) settingsAt(ctx context.Context, after time.Time) *reaction.Settings {
	configured, mistake := r.rules.readAfter(after)
	if mistake != nil {
		r.fail(ctx, &event{}, "", mistake)
	}
	return configured
}

// Status returns the rules, and the backlog of all masters.
func (r *Reactor) Status(ctx context.Context) (*pb.ReactorStatus, error) {
	status := &pb.ReactorStatus{}
	for _, rule := range r.settingsAt(ctx, time.Now()).Rules {
		listed := &pb.ReactorRule{Tag: rule.Pattern}
		for _, file := range rule.Files {
			listed.Files = append(listed.Files, file.Text)
		}
		status.Rules = append(status.Rules, listed)
	}
	status.Error = r.rules.lastMistake()
	for _, s := range r.sources {
		if err := s.addBacklog(ctx, r.JetStream, status); err != nil {
			return nil, err
		}
	}
	return status, nil
}
