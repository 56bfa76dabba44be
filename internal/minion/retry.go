package minion

import (
	"math/rand/v2"
	"time"

	"github.com/natron-fleet/natron/bus"
)

const (
	// firstRetry is the window for the first attempt in a small fleet.
	firstRetry = 500 * time.Millisecond
	// eagerRetries is how many attempts follow each other quickly while nobody listens, which costs nobody anything.
	// They cover a master's restart or upgrade.
	eagerRetries = 120
	// quickRetries bounds the extra attempts of a minion that is refused for good.
	quickRetries = 32
)

// retryDelay is the wait after so many failed attempts, the last refusals of which reached a master.
//
// A small fleet waits at random in a window that doubles, up to bus.SlowestRetry. A large one spreads itself over its window once, and
// then keeps that spacing, so that it returns at an even rate. A minion that a busy master turned away
// does not wait for its next turn.
func retryDelay(failures, refusals int, fleetWindow time.Duration) time.Duration {
	switch {
	case fleetWindow <= 2*firstRetry && refusals == 0 && failures < eagerRetries:
		return rand.N(firstRetry << min(failures, 1))
	case fleetWindow <= bus.SlowestRetry:
		return rand.N(firstRetry << min(failures, 2))
	case failures == 0:
		return rand.N(max(firstRetry, fleetWindow/8))
	case failures == 1:
		return rand.N(fleetWindow)
	case 0 < refusals && refusals <= quickRetries:
		return fleetWindow/16 + rand.N(fleetWindow/8)
	}
	return fleetWindow - rand.N(fleetWindow/10)
}
