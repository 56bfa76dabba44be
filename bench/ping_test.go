package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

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
	m, grlx, made := startMaster(b), startGrlx(b), 0
	for _, c := range []struct {
		minions int
		goal    float64
	}{{1, 20}, {50, 60}, {200, 60}} {
		addMinions(m, made+1, c.minions)
		if made = c.minions; grlx != nil {
			grlx.grow(c.minions)
		}
		var asking, pinging, grlxPinging, running, spawning times
		for range pingRounds {
			recordJob(b, m, &asking, c.minions, "- m", "--preview-target")
			recordJob(b, m, &pinging, c.minions, "True", "test.ping")
			// The last confirmations are not to count against what comes next.
			if time.Sleep(25*time.Millisecond + time.Duration(c.minions)*250*time.Microsecond); grlx != nil {
				grlx.recordPing(&grlxPinging)
			}
			recordJob(b, m, &running, c.minions, "through", "cmd.run", "echo through")
			shells := make([]*exec.Cmd, c.minions)
			for i := range shells {
				shells[i] = exec.CommandContext(b.Context(), "sh", "-c", "echo through")
			}
			spawning.record(func() { runTogether(b, shells...) })
		}
		pinged := timed(fmt.Sprintf("test.ping, %d at once", c.minions), pinging).beside("one request", asking, pinging, 0)
		pinged.goal, pinged.met = fmt.Sprintf("%g ms", c.goal), milliseconds(pinging.median()) <= c.goal
		r.add(pinged)
		r.add(timed(pinged.what, pinging).beside("grlx", grlxPinging, pinging, 2))
		r.add(timed(fmt.Sprintf("cmd.run, %d at once", c.minions), running).beside("bare shells", spawning, running, 0))
	}
}

// recordJob times a command on every minion, each of which must give the answer.
func recordJob(b *testing.B, m *e2e.Master, into *times, minions int, answer string, words ...string) {
	var result e2e.Result
	into.record(func() { result = m.Run(append([]string{"exec", "*"}, words...)...) })
	if answers := strings.Count(result.Out, answer); answers != minions {
		b.Fatalf("%d of %d minions answered %v", answers, minions, words)
	}
}
