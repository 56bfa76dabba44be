package cloud_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/internal/stubcloud"
)

// The requests race for each record, so many shared batches hold a write that the server must refuse.
func TestOfRivalMapsEachMachineIsStartedOnceAndNoneIsLost(t *testing.T) {
	t.Parallel()
	const machines, rivals = 40, 3
	var names []string
	for i := range machines {
		names = append(names, fmt.Sprint("web", i))
	}
	r := newRig(t, &stubcloud.Cloud{}, nil)
	var created atomic.Int32
	var racing sync.WaitGroup
	for range rivals {
		racing.Go(func() {
			plan, err := r.Client.Apply(t.Context(), r.request("-P -p box "+strings.Join(names, " ")))
			if err != nil {
				t.Error(err)
			}
			for name, ending := range r.finish(plan) {
				if ending == "created" {
					created.Add(1)
				} else if !strings.Contains(ending, "already") && !strings.Contains(ending, "has just changed") {
					t.Errorf("%s ended with %q", name, ending)
				}
			}
		})
	}
	racing.Wait()
	if listed := len(r.survey().GetMachines()); created.Load() != machines || listed != machines {
		t.Errorf("%d machines were created and %d are listed, want %d", created.Load(), listed, machines)
	}
	seen := map[string]bool{}
	for _, event := range r.events() {
		if seen[event.GetTag()] {
			t.Errorf("%s came twice", event.GetTag())
		}
		seen[event.GetTag()] = true
	}
}
