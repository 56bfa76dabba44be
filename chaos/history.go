package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// The least that a round must have, beyond its residents, to count.
const leastOperations, leastJobs, leastFaults = 8, 5, 4

// history is what the round itself has done and been told. Its lists only grow.
type history struct {
	// operations, jobs and grains are the writes that a master acknowledged.
	operations []string
	jobs       []sentJob
	grains     []string
	// heard has each subscriber's lifecycle events, and deafness what ended or broke a subscription.
	heard    [2][]*pb.Event
	deafness []string

	machines []*machine
	// faults has the harm and the victim's role of each.
	faults      []string
	crashes     []string
	falseStarts int
}

type sentJob struct {
	token, jid string
	queued     bool
}

type guardedHistory struct {
	mu      sync.Mutex
	history history
}

func (g *guardedHistory) write(change func(*history)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.history)
}

func (g *guardedHistory) copy() (known history) {
	g.write(func(h *history) {
		known = *h
		known.machines = slices.Clone(h.machines)
	})
	return known
}

func (h history) busyEnough() bool {
	tokens := map[string]bool{}
	for _, job := range h.jobs {
		if job.queued {
			tokens[job.token] = true
		}
	}
	return len(slices.Compact(slices.Sorted(slices.Values(h.operations)))) >= leastOperations && len(tokens) >= leastJobs &&
		len(h.grains) > 0 && len(h.faults) >= leastFaults
}

func (h history) createdAt(address string) bool {
	return slices.ContainsFunc(h.heard[0], func(event *pb.Event) bool {
		return bus.PhaseOf(event) == pb.Phase_PHASE_CREATED && event.GetCloud().GetIpAddress() == address
	})
}

// Tally counts what happened in a round, or in many.
type Tally map[string]int

// Add counts another's in.
func (t Tally) Add(other Tally) {
	for what, count := range other {
		t[what] += count
	}
}

func (t Tally) String() string {
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(what, " ", t[what]))
	}
	return strings.Join(parts, ", ")
}

func (o *outcome) tally() Tally {
	t := Tally{"faults": len(o.faults), "key writes": len(o.grains), "false starts": o.falseStarts}
	for _, fault := range o.faults {
		t["fault: "+fault]++
	}
	for _, event := range o.lifecycle {
		if phase := bus.PhaseOf(event); bus.Final(phase) {
			t["operations"]++
			if t["operations "+bus.PhaseName(phase)]++; cancelled(event) {
				t["operations failed as cancelled"]++
			}
		}
	}
	for _, event := range o.activity {
		switch {
		case isReaction(event):
			t["reactions"]++
		case event.GetJob() != nil:
			t["jobs"]++
		case event.GetTag() == reactorFailed:
			t["reactions failed"]++
		}
	}
	for _, host := range o.hosts {
		t["jobs run on a minion"] += len(host.marks)
	}
	return t
}
