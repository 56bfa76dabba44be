package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/e2e"
)

func measureDistantDeploys(b *testing.B, r *report) {
	const roundTrip, rounds = 50 * time.Millisecond, 3
	m := e2e.Start(b, e2e.Saltify(nil))
	for _, count := range []int{1, 10} {
		var taken deployTimes
		for range rounds {
			hosts := startHosts(b, count)
			for _, host := range hosts {
				host.Delay(b, roundTrip)
			}
			taken.record(b, m, hosts)
			closeHosts(hosts)
		}
		r.add(taken.row(fmt.Sprintf("%d at once, %v away", count, roundTrip)))
	}
}
