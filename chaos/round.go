// Package chaos runs Natron's built programs through seeded rounds of work and faults, and then checks
// what is left against the fake cloud, the machines' own files and the bus's store. docs/chaos.md has the method.
package chaos

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/testenv"
)

const (
	// shortestStorm is how long faults keep coming at least. They go on until there has been enough work.
	shortestStorm, longestStorm = 12 * time.Second, 4 * time.Minute
	// settleLimit is how long the installation gets to finish its work once all is healed.
	settleLimit = 2 * time.Minute
	// lookInterval lies between two looks at the outcome. A round passes when two running find nothing wrong.
	lookInterval = 1500 * time.Millisecond
)

// Stage is what rounds share. Any number may run on it at once.
type Stage struct {
	// Master and NATS are the paths of natron-master and nats-server.
	Master, NATS string
	network      *network
}

// NewStage returns a stage. A process has one, and those that With makes of it.
func NewStage(master, nats string) Stage { return Stage{master, nats, &network{}} }

// With returns the stage with another natron-master.
func (s Stage) With(master string) Stage {
	s.Master = master
	return s
}

// Result is what happened in a round.
type Result struct {
	Tally
	Violations []Violation
	// Dir has the log and every daemon's folder. The caller removes it.
	Dir string
}

type round struct {
	Stage
	tb   testing.TB
	seed uint64
	dir  string
	log  *log.Logger

	cloud    *fakecloud.Cloud
	daemons  []*daemon
	client   *client.Client
	ambushes ambushes
	history  guardedHistory
}

// Setting names what a seed runs on.
func Setting(seed uint64) string {
	return []string{"embedded-scaleway", "clustered-scaleway", "embedded-digitalocean", "clustered-digitalocean"}[seed%4]
}

func (r *round) clustered() bool { return r.seed%2 == 1 }

// dice returns the random numbers of one lane of work or faults, which no other lane disturbs.
func (r *round) dice(lane int) *rand.Rand { return rand.New(rand.NewPCG(r.seed, uint64(lane))) }

func (r *round) note(who, format string, args ...any) {
	r.log.Printf("%-8s %s", who, fmt.Sprintf(format, args...))
}

// Run plays one round. It needs testhost.Main, and what it starts ends with the test.
func (s Stage) Run(tb testing.TB, seed uint64) Result {
	r := &round{Stage: s, tb: tb, seed: seed, dir: testenv.Must(os.MkdirTemp("", fmt.Sprintf("natron-chaos-%d-", seed)))}
	file := testenv.Must(os.Create(filepath.Join(r.dir, "log")))
	tb.Cleanup(func() { file.Close() })
	r.log = log.New(file, "", log.Lmicroseconds)
	r.install()
	r.subscribe()
	r.createResidents()
	r.storm()
	result := r.settle()
	result.Dir = r.dir
	return result
}

// storm runs the work and the faults side by side, and returns when all is healed.
func (r *round) storm() {
	ctx, calm := context.WithCancel(r.tb.Context())
	var lanes sync.WaitGroup
	r.cloud.SetFaults(fakecloud.Faults{Seed: r.seed, Throttled: 0.01, ServerError: 0.01, LateError: 0.01, LostReply: 0.02})
	for number, lane := range slices.Concat(r.workLanes(), r.faultLanes()) {
		lanes.Go(func() {
			for dice := r.dice(number); ctx.Err() == nil; {
				lane(ctx, dice)
			}
		})
	}
	began := time.Now()
	for pause(ctx, shortestStorm); !r.history.copy().busyEnough() && time.Since(began) < longestStorm; {
		pause(ctx, 250*time.Millisecond)
	}
	calm()
	lanes.Wait()
	r.ambushes.sprung.Wait()
	r.cloud.SetFaults(fakecloud.Faults{})
	r.note("round", "all is healed")
}

// settle looks at the outcome until it is right, or can no longer become so.
func (r *round) settle() (result Result) {
	for deadline, clean := time.Now().Add(settleLimit), 0; clean < 2; {
		time.Sleep(lookInterval)
		found, err := r.look()
		if err == nil {
			result.Tally, result.Violations = found.tally(), found.check()
		} else {
			result.Violations = []Violation{{Invariant: Available, Text: err.Error()}}
		}
		if clean++; len(result.Violations) > 0 {
			clean = 0
			r.note("round", "not settled: %v", result.Violations)
			lasting := slices.DeleteFunc(slices.Clone(result.Violations), func(v Violation) bool { return !v.lasting })
			// A failed operation is mostly a symptom, whose cause shows once the rest has settled.
			early := slices.ContainsFunc(lasting, func(v Violation) bool { return v.Invariant != Available })
			if early {
				result.Violations = lasting // The others might yet have passed.
			}
			if early || time.Now().After(deadline) {
				r.keepMinionLogs()
				break
			}
		}
	}
	return result
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }
