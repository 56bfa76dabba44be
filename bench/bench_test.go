package bench

import (
	"os"
	"testing"

	"github.com/natron-fleet/natron/internal/testhost"
)

func TestMain(m *testing.M) { os.Exit(testhost.Main(m)) }

// BenchmarkNatron repeats each measurement by itself, so run it with -benchtime 1x.
func BenchmarkNatron(b *testing.B) {
	var r report
	for _, part := range []struct {
		name    string
		measure func(*testing.B, *report)
	}{
		{"machine", measureMachine}, {"size", measureSizes}, {"memory", measureMemory},
		{"deploy", measureDeploys}, {"distant-deploy", measureDistantDeploys}, {"hosts100", measureHosts(100)}, {"hosts500", measureHosts(500)},
		{"listing", measureListings},
		{"ping", measurePings}, {"reaction", measureReactions}, {"restart", measureRestart}, {"http", measureHTTP},
		{"fleet", measureFleet}, {"replay", measureReplays}, {"pillar", measurePillars}, {"dashboard", measureDashboard},
		{"states", measureStates}, {"distant-states", measureDistantStates}, {"tree", measureTrees}, {"large", measureLargeFiles},
	} {
		b.Run(part.name, func(b *testing.B) {
			part.measure(b, &r)
			b.ReportMetric(0, "ns/op")
		})
	}
	r.print(os.Stdout)
}
