package reactor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/reactor/reaction"
	"github.com/natron-fleet/natron/value"
)

// startsShare is the part of the rate limit that a minion's starts get, in an hour. A loop through a
// restart is slow, and no minion has a reason to start often.
const startsShare = 50

// pastAllDepth reports whether an event is not even rendered. The announcement of a stop lies one past
// the limit and gets its reactions; what those cause gets none, and no second announcement.
func (e *event) pastAllDepth() bool {
	if e.GetTag() == failedTag {
		return e.GetOrigin().GetDepth() > e.settings.MaxDepth+1
	}
	return e.GetOrigin().GetDepth() > e.settings.MaxDepth
}

// withoutLoops returns the calls that may start, and announces the stop of the others.
func (r *Reactor) withoutLoops(ctx context.Context, e *event, calls []reaction.Call) []reaction.Call {
	if len(calls) > 0 && e.GetTag() != failedTag && e.GetOrigin().GetDepth() >= e.settings.MaxDepth {
		r.fail(ctx, e, calls[0].ID, value.Errorf(calls[0].Pos,
			"stopped a loop: %d reactions, one after another, led to this event; if that is meant, raise reactor_max_depth", e.GetOrigin().GetDepth()))
		return nil
	}
	allowed := map[string]bool{}
	return slices.DeleteFunc(calls, func(call reaction.Call) bool {
		if _, decided := allowed[call.Pos.File]; !decided {
			allowed[call.Pos.File] = r.withinRate(ctx, e, call)
		}
		return !allowed[call.Pos.File]
	})
}

// withinRate counts one event against a call's file.
func (r *Reactor) withinRate(ctx context.Context, e *event, call reaction.Call) bool {
	key := rateKey{file: call.Pos.File, subject: e.subject(), fingerprint: e.GetOrigin().GetFingerprint(), count: e.settings.RateLimit, period: time.Minute}
	what := "events like this one in a minute"
	if bus.IsStart(e.Event) {
		key.count, key.period, what = max(key.count/startsShare, 1), time.Hour, "starts of this minion in an hour"
	}
	allowed, announce := r.rates.allow(key, e.stored)
	if announce {
		r.fail(ctx, e, call.ID, value.Errorf(call.Pos,
			"stopped a loop: this file has reacted to more than %d %s, and skips those beyond; if they are meant, raise reactor_rate_limit", key.count, what))
	} else if !allowed {
		r.Log.Warn("a reaction was skipped, past reactor_rate_limit", zap.String("tag", e.GetTag()), zap.String("file", key.file))
	}
	return allowed
}

type rateKey struct {
	file, subject, fingerprint string
	count                      int
	period                     time.Duration
}

// rates go by when events were stored, so a backlog that is worked off at once counts as it arose.
type rates struct {
	mu      sync.Mutex
	buckets map[rateKey]*bucket
}

type bucket struct {
	*rate.Limiter
	used, announced time.Time
}

// allow takes one from a bucket. A refusal is to be announced once a minute.
func (r *rates) allow(key rateKey, stored time.Time) (allowed, announce bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buckets == nil {
		r.buckets = map[rateKey]*bucket{}
	}
	b := r.buckets[key]
	if b == nil {
		b = &bucket{Limiter: rate.NewLimiter(rate.Limit(float64(key.count)/key.period.Seconds()), key.count)}
		r.buckets[key] = b
	}
	if b.used = time.Now(); b.AllowN(stored, 1) {
		return true, false
	}
	if announce = stored.Sub(b.announced) >= time.Minute; announce {
		b.announced = stored
	}
	return false, announce
}

// forget drops the buckets that have had time to fill.
func (r *rates) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(r.buckets, func(key rateKey, b *bucket) bool { return now.Sub(b.used) > key.period })
}
