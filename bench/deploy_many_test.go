package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/testenv"
)

// hostMiB is the memory that a host takes with its minion, whose binary is on a disk in memory.
const hostMiB = 26

// measureHosts deploys one large map with the default settings, between rounds of ten hosts.
func measureHosts(count int) func(*testing.B, *report) {
	return func(b *testing.B, r *report) {
		const few, goal = 10, 1.2
		needed := (count + poolSize) * hostMiB
		if free := testenv.Must(strconv.Atoi(strings.Fields(procField("/proc/meminfo", "MemAvailable"))[0])) >> 10; free < needed {
			r.note("%d hosts were not measured: they need %d MiB of memory, and %d are free.", count, needed, free)
			return
		}
		m := e2e.Start(b, e2e.Saltify(nil))
		var small, large deployTimes
		for _, size := range []int{few, few, count, few} {
			hosts := startHosts(b, size)
			if size == few {
				small.record(b, m, hosts)
			} else {
				large.record(b, m, hosts)
				r.note("After %d deploys the master has %d descriptors, and its RSS has peaked at %s.", count,
					len(testenv.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", m.Pid())))), procField(fmt.Sprintf("/proc/%d/status", m.Pid()), "VmHWM"))
			}
			closeHosts(hosts)
		}
		r.add(large.row(fmt.Sprintf("a map of %d", count)))
		each, eachOfFew := milliseconds(large.deploying.median())/float64(count), milliseconds(small.deploying.median())/few
		r.add(row{
			what: fmt.Sprintf("The same for each of the %d", count), natron: fmt.Sprintf("%.0f ms", each), peer: fmt.Sprintf("each of %d %.0f ms", few, eachOfFew),
			ratio: fmt.Sprintf("%.2fx", eachOfFew/each), goal: fmt.Sprintf("at most %g times as long", goal), met: each <= goal*eachOfFew,
		})
	}
}
