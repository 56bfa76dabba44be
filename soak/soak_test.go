//go:build soak

package soak

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestMain(m *testing.M) {
	flag.Duration("length", 20*time.Minute, "how long the soak lasts")
	os.Exit(testhost.Main(m))
}

func TestSoak(t *testing.T) {
	master := e2e.Start(t, masterFiles(), tracing())
	relayed, cut := relay(t, master.BusAddress())
	gauges := []*gauge{{name: "master", pid: master.Pid(), logFile: filepath.Join(master.Dir, "master.log"), heapAllowance: 4}}
	for _, minion := range []e2e.PlainMinion{
		master.AddPlainMinion("steady", nil), master.AddPlainMinion("flaky", map[string]string{"minion.d/relay.conf": "master: " + relayed}),
	} {
		gauges = append(gauges, &gauge{name: "minion " + minion.ID, pid: minion.Pid, logFile: minion.LogFile, heapAllowance: 1})
	}
	master.Env = nil
	work := mix{master: master, client: testenv.Must(client.Local(master.Dir)), cut: cut}
	defer work.client.Close()

	running, stop := context.WithTimeout(t.Context(), testenv.Must(time.ParseDuration(flag.Lookup("length").Value.String())))
	defer stop()
	var busy sync.WaitGroup
	for _, c := range append(work.chores(), sampling(gauges)) {
		busy.Go(func() {
			rounds, failures := c.repeat(running)
			fmt.Printf("%6d %s, of which %d failed\n", rounds, c.name, len(failures))
			// A busy machine makes a few rounds miss their deadlines, and failed work must not leak either.
			if len(failures) > rounds/20 {
				t.Errorf("%s: too many rounds failed", c.name)
			}
			if len(failures) > 0 {
				t.Logf("%s: the first failure: %.1000v", c.name, failures[0])
			}
		})
	}
	busy.Wait()
	judge(t, gauges)
}

func sampling(gauges []*gauge) chore {
	return chore{"samples", sampleInterval, func(context.Context, int) error {
		for _, g := range gauges {
			if err := g.sample(); err != nil {
				return err
			}
		}
		return nil
	}}
}

// repeat lets the round that is under way finish when ctx ends.
func (c chore) repeat(ctx context.Context) (rounds int, failures []error) {
	for ticks := time.Tick(c.every); ctx.Err() == nil; rounds++ {
		round, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
		if err := c.do(round, rounds); err != nil {
			failures = append(failures, err)
		}
		cancel()
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	return rounds, failures
}

func judge(t *testing.T, gauges []*gauge) {
	fmt.Print("\n| Process | Figure | Early | Middle | Late | May grow by |\n|---|---|---|---|---|---|\n")
	for _, g := range gauges {
		for _, f := range g.figures() {
			if len(f.samples) < 12 {
				t.Fatalf("%s, %s: %d samples are too few; run for a minute or more", g.name, f.what, len(f.samples))
			}
			levels := trendOf(f.samples)
			fmt.Printf("| %s | %s | %.4g | %.4g | %.4g | %g |\n", g.name, f.what, levels[0], levels[1], levels[2], f.allowance)
			if levels.grows(f.allowance) {
				t.Errorf("%s: %s grew from %.4g to %.4g", g.name, f.what, levels[0], levels[2])
			}
		}
	}
}
