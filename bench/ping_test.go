package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/e2e"
)

const pingRounds = 51

// startMaster starts a master whose profile `folder` makes minions that are plain processes here.
func startMaster(b *testing.B) *e2e.Master {
	return e2e.Start(b, map[string]string{
		"cloud.providers": "here: {driver: local}\n",
		"cloud.profiles":  "folder: {provider: here, isolate: False}\n",
		"master":          "file_roots: {base: [$DIR/states]}\n",
		"states/top.sls":  "",
	})
}

// addMinions makes the minions m<from> to m<to>.
func addMinions(m *e2e.Master, from, to int) {
	args := []string{"cloud", "-P", "-p", "folder"}
	for i := from; i <= to; i++ {
		args = append(args, fmt.Sprint("m", i))
	}
	m.Run(args...)
}

func measurePings(b *testing.B, r *report) {
	m, made := startMaster(b), 0
	for _, c := range []struct {
		minions int
		goal    float64
	}{{1, 20}, {50, 60}} {
		addMinions(m, made+1, c.minions)
		made = c.minions
		var pinging times
		for range pingRounds {
			var result e2e.Result
			pinging.record(func() { result = m.Run("exec", "*", "test.ping") })
			if answers := strings.Count(result.Out, "True"); answers != c.minions {
				b.Fatalf("%d of %d minions answered", answers, c.minions)
			}
		}
		pinged := timed(fmt.Sprintf("test.ping, %d at once", c.minions), pinging)
		pinged.goal, pinged.met = fmt.Sprintf("%g ms", c.goal), milliseconds(pinging.median()) <= c.goal
		r.add(pinged)
	}
}
