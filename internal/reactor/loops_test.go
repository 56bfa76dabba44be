package reactor

import (
	"fmt"
	"testing"
	"time"
)

func TestTheRateLimitPassesBurstsAndBacklogsAndStopsAFlood(t *testing.T) {
	for _, c := range []struct {
		what            string
		events, minions int
		apart           time.Duration
		passes          bool
	}{
		{"a fleet at once", 10_000, 10_000, 0, true},
		{"one minion at its limit for ten seconds", 1000, 1, 10 * time.Millisecond, true},
		{"an hour's backlog", 36_000, 1, 100 * time.Millisecond, true},
		{"one minion at its limit for half a minute", 3000, 1, 10 * time.Millisecond, false},
	} {
		var r rates
		refused, announced := 0, 0
		for i := range c.events {
			key := rateKey{subject: fmt.Sprint(i % c.minions), count: 1000, period: time.Minute}
			allowed, announce := r.allow(key, time.Unix(1e9, 0).Add(time.Duration(i)*c.apart))
			if !allowed {
				refused++
			}
			if announce {
				announced++
			}
		}
		if (refused == 0) != c.passes || announced != min(refused, 1) {
			t.Errorf("%s: %d refused, %d announced", c.what, refused, announced)
		}
	}
}
