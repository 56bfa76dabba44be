package bench

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/testenv"
)

const reactionRounds = 51

// The reaction writes the event's own stamp to a pipe. So the time runs from the master's taking the
// event to the function's running on the minion, and leaves out the start of whatever sends it.
func reactionFiles() map[string]string {
	return map[string]string{
		"master.d/reactor.conf": "reactor: [{bench/go: [$DIR/go.sls]}, {bench/ready: [$DIR/ready.sls]}]\n",
		"ready.sls":             "ready:\n  local.cmd.run:\n    - tgt: m1\n    - arg: ['touch $DIR/ready']\n",
		"go.sls":                "go:\n  local.cmd.run:\n    - tgt: m1\n    - arg: ['echo {{ data._stamp }} >$DIR/pipe']\n",
	}
}

func timeReactions(b *testing.B, m *e2e.Master, rounds int, send func()) (reacting times) {
	pipe := testenv.Must(os.OpenFile(filepath.Join(m.Dir, "pipe"), os.O_RDWR, 0))
	defer pipe.Close()
	lines := bufio.NewReader(pipe)
	for range rounds {
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			send()
		}()
		_ = pipe.SetReadDeadline(time.Now().Add(time.Minute))
		line, err := lines.ReadString('\n')
		arrived := time.Now()
		if <-sent; err != nil {
			b.Fatal(err)
		}
		reacting = append(reacting, arrived.Sub(testenv.Must(time.Parse("2006-01-02T15:04:05", strings.TrimSpace(line)))))
	}
	return reacting
}

func measureReactions(b *testing.B, r *report) {
	m := startMaster(b)
	m.Write(reactionFiles())
	addMinions(m, 1, 1)
	if err := syscall.Mkfifo(filepath.Join(m.Dir, "pipe"), 0o600); err != nil {
		b.Fatal(err)
	}
	natron := timeReactions(b, m, reactionRounds, func() { m.Try("exec", "m1", "event.send", "bench/go") })
	reacted := timed("Event to reaction run on the minion", natron)
	reacted.goal, reacted.met = "10 ms", milliseconds(natron.median()) <= 10
	r.add(reacted)
	if salt := startSalt(b, m, reactionFiles()["master.d/reactor.conf"]); salt != nil {
		// Salt's minion answers before its reactor listens.
		testenv.Eventually(b, "Salt reacts", func() bool {
			_ = salt("m1", "event.send", "bench/ready")
			_, err := os.Stat(filepath.Join(m.Dir, "ready"))
			return err == nil
		})
		reacting := timeReactions(b, m, 11, func() { _ = salt("m1", "event.send", "bench/go") })
		r.add(timed(reacted.what, natron).beside("Salt", reacting, natron, 6))
		var natronPings, saltPings times
		for range 5 {
			recordJob(b, m, &natronPings, 1, "True", "test.ping")
			saltPings.record(func() { testenv.Must(0, salt("m1", "test.ping")) })
		}
		r.add(timed("test.ping, 1 at once", natronPings).beside("Salt", saltPings, natronPings, 0))
	}
	r.note("A reaction is timed from its event's _stamp until its cmd.run writes to a pipe. Salt is measured if salt-master is on PATH.")
}
