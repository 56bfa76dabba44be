package cloud_test

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// unreliable returns a cloud that is busy, refuses, dawdles and loses its answers.
func unreliable(seed uint64) *stubcloud.Cloud {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	sometimes := func(causes ...error) func(context.Context, string, string) error {
		return func(ctx context.Context, _, _ string) error {
			mu.Lock()
			pick, delay := random.IntN(12), time.Duration(random.IntN(8))*time.Millisecond
			mu.Unlock()
			if time.Sleep(delay); pick < len(causes) {
				return causes[pick]
			}
			return ctx.Err()
		}
	}
	return &stubcloud.Cloud{
		Lag:    20 * time.Millisecond,
		Before: sometimes(cloud.ErrBusy, cloud.ErrUnsure, errors.New("refused")),
		After:  sometimes(cloud.ErrUnsure, cloud.ErrUnsure),
	}
}

func TestAnyMixOfRequestsFaultsAndRestartsLeavesTheCloudMatchingTheRecords(t *testing.T) {
	t.Parallel()
	// Each round has a master of its own, and a restart costs seconds.
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		_ = errors.Join(checks.Value.Set("6"), flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(round *rapid.T) {
		r := newRig(t, unreliable(rapid.Uint64().Draw(round, "faults")), nil)
		defer func() { r.Close() }()
		command := rapid.SampledFrom([]string{"-p box a", "-p box a b c -P", "-p box c b on_failure=destroy", "-d a", "-d b c", "pause", "pause"})
		commands := rapid.SliceOfN(command, 20, 40).Draw(round, "commands")
		for _, command := range slices.Insert(commands, rapid.IntRange(1, 20).Draw(round, "restart"), "restart") {
			switch command {
			case "restart":
				r.restart()
			case "pause":
				time.Sleep(60 * time.Millisecond)
			default:
				r.start(command)
			}
		}
		checkSettled(round, r)
		for range 30 {
			r.finish(r.start("-d a b c"))
		}
		if left := r.cloud.Inventory(); len(left) > 0 {
			round.Fatalf("after destroying all, the cloud has %q", left)
		}
	})
}

func checkSettled(round *rapid.T, r *rig) {
	testenv.Eventually(r.t, "every operation has ended", func() bool {
		return !slices.ContainsFunc(r.survey().GetMachines(), func(m *pb.Listed) bool { return m.GetCreateId() != "" && !bus.Final(m.GetPhase()) })
	})
	inventory := r.cloud.Inventory()
	for _, name := range []string{"a", "b", "c"} {
		record := testenv.Must(r.Worker.Records.Load(r.t.Context(), name))
		has := slices.DeleteFunc(slices.Clone(inventory), func(item string) bool { return item[:1] != name })
		if record.GetPhase() == pb.Phase_PHASE_CREATED && !slices.Equal(has, []string{name + " server", name + " volume"}) || !record.Exists() && len(has) > 0 {
			round.Fatalf("%s is %v, and the cloud has %q", name, record.GetPhase(), has)
		}
	}
	last := map[string]pb.Phase{}
	for _, event := range r.events() {
		operation, phase := event.GetCloud().GetOperation(), bus.PhaseOf(event.Event)
		if bus.Final(last[operation]) || phase <= last[operation] {
			round.Fatalf("%s came after %v", event.GetTag(), last[operation])
		}
		last[operation] = phase
	}
	for operation, phase := range last {
		if !bus.Final(phase) {
			round.Fatalf("operation %s stopped at %v", operation, phase)
		}
	}
}
