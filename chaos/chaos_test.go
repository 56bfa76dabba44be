package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestMain(m *testing.M) {
	// Rounds mostly wait, so more of them fit side by side than there are CPUs.
	_ = flag.Set("test.parallel", "8")
	os.Exit(testhost.Main(m))
}

func number(t *testing.T, variable, otherwise string) uint64 {
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), otherwise), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return n
}

func newStage(t *testing.T) Stage {
	testhost.Need(t)
	return NewStage(testbin.Master(t), testbin.NATSServer(t))
}

func TestInvariantsHoldThroughKillsFreezesAndPartitions(t *testing.T) {
	stage, first, rounds := newStage(t), number(t, "CHAOS_SEED", "1"), number(t, "CHAOS_ROUNDS", "2")
	var (
		mu    sync.Mutex
		total = Tally{}
	)
	t.Cleanup(func() { t.Logf("%d rounds from seed %d: %v", rounds, first, total) })
	for seed := first; seed < first+rounds; seed++ {
		t.Run(fmt.Sprintf("%d-%s", seed, Setting(seed)), func(t *testing.T) {
			t.Parallel()
			var result Result
			// This comes last, when the daemons have ended.
			t.Cleanup(func() {
				if !t.Failed() {
					os.RemoveAll(result.Dir)
				}
			})
			result = stage.Run(t, seed)
			t.Log(result.Tally)
			for _, violation := range result.Violations {
				t.Error(violation)
			}
			mu.Lock()
			defer mu.Unlock()
			if total.Add(result.Tally); t.Failed() {
				t.Logf("the log is %s/log; to play the round again: make chaos SEED=%d ROUNDS=1", result.Dir, seed)
			} else {
				total["rounds passed"]++
			}
		})
	}
}
