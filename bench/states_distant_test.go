package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/testhost"
)

// measureDistantStates counts a job's round trips as the time that a delay adds to it.
func measureDistantStates(b *testing.B, r *report) {
	const roundTrip, rounds = 50 * time.Millisecond, 7
	for _, count := range []int{100, 1000} {
		m := e2e.Start(b, e2e.Saltify(map[string]string{"master": "file_roots: {base: [$DIR/states]}\n"}))
		host := testhost.Start(b, testhost.Options{})
		m.Write(map[string]string{"fleet.map": "metal:\n" + e2e.Entry("m1", host)})
		m.Run("cloud", "-m", "fleet.map", "-y")
		writeStates(m, count)
		apply := natronApplier(m)
		timeRuns := func() (t stateTimes) {
			var output string
			for range 3 {
				host.Run(b, "rm -rf /var/lib/natron/cache "+m.Dir+"/out")
				t.first.record(func() { output = apply() })
				checkResults(b, output, count, count)
			}
			for range rounds {
				t.unchanged.record(func() { output = apply() })
				checkResults(b, output, count, 0)
			}
			return t
		}
		near := timeRuns()
		host.Delay(b, roundTrip)
		far := timeRuns()
		for _, run := range []struct {
			name      string
			near, far times
		}{{"first run", near.first, far.first}, {"unchanged", near.unchanged, far.unchanged}} {
			one := timed(fmt.Sprintf("%d states %v away, %s", count, roundTrip, run.name), run.far).beside("no delay", run.near, run.far, 0)
			one.natron += fmt.Sprintf(" (%.1f round trips)", float64(run.far.median()-run.near.median())/float64(roundTrip))
			r.add(one)
		}
		host.Close()
	}
}
