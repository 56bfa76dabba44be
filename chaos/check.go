package chaos

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Invariant is one thing that must hold after a round.
type Invariant string

// The invariants.
const (
	CloudOnRecord Invariant = "what is in the cloud equals what is on record"
	KeysOfLiving  Invariant = "accepted keys equal live machines"
	OneEnd        Invariant = "every operation has exactly one final event"
	JobsOnce      Invariant = "no job runs twice on a minion"
	NothingLost   Invariant = "no acknowledged write is missing"
	AllHeard      Invariant = "subscribers see every lifecycle event in order"
	ReactionsOnce Invariant = "each created gets its reaction once, or a published failure"
	Available     Invariant = "faults that pass fail no operation and end no daemon"
	Busy          Invariant = "the round had work and faults"
)

const reactorFailed = "natron/reactor/failed"

// Violation is one breach of an invariant.
type Violation struct {
	Invariant Invariant
	Text      string
	// lasting says that waiting cannot mend it.
	lasting bool
}

func (v Violation) String() string { return fmt.Sprintf("[%s] %s", v.Invariant, v.Text) }

// verdict collects the violations of one invariant after another.
type verdict struct {
	*outcome
	invariant  Invariant
	violations []Violation
}

// pending notes what is wrong now, and broken what will stay so.
func (v *verdict) pending(format string, args ...any) {
	v.violations = append(v.violations, Violation{Invariant: v.invariant, Text: fmt.Sprintf(format, args...)})
}

func (v *verdict) broken(format string, args ...any) {
	v.violations = append(v.violations, Violation{Invariant: v.invariant, Text: fmt.Sprintf(format, args...), lasting: true})
}

func (o *outcome) check() []Violation {
	v := &verdict{outcome: o}
	for invariant, check := range map[Invariant]func(){
		CloudOnRecord: v.checkCloud, KeysOfLiving: v.checkKeys, OneEnd: v.checkOperations, JobsOnce: v.checkRuns, NothingLost: v.checkWrites,
		AllHeard: v.checkSubscribers, ReactionsOnce: v.checkReactions, Available: v.checkFailures, Busy: v.checkBusy,
	} {
		v.invariant = invariant
		check()
	}
	slices.SortFunc(v.violations, func(a, b Violation) int { return strings.Compare(a.String(), b.String()) })
	return v.violations
}

func (v *verdict) checkCloud() {
	kinds := map[pb.ResourceKind]fakecloud.Kind{
		pb.ResourceKind_RESOURCE_KIND_SERVER: fakecloud.Server, pb.ResourceKind_RESOURCE_KIND_VOLUME: fakecloud.Volume,
		pb.ResourceKind_RESOURCE_KIND_ADDRESS: fakecloud.Address, pb.ResourceKind_RESOURCE_KIND_FIREWALL: fakecloud.Firewall,
		pb.ResourceKind_RESOURCE_KIND_SSH_KEY: fakecloud.Key,
	}
	recorded, existing := map[string]string{}, map[string]bool{}
	for name, record := range v.records {
		for _, resource := range record.GetResources() {
			recorded[fmt.Sprint(kinds[resource.GetKind()], " ", resource.GetId())] = name
		}
		if record.GetPhase() == pb.Phase_PHASE_CREATED && serverID(record) == "" {
			v.broken("%s is created, and has no server", name)
		}
	}
	for _, item := range v.items {
		what := fmt.Sprint(item.Kind, " ", item.ID)
		if existing[what] = true; recorded[what] == "" {
			v.pending("%s (%s, %v) is on no record", what, item.Name, item.Tags)
		}
	}
	for what, name := range recorded {
		if !existing[what] {
			v.pending("%s of %s is not in the cloud", what, name)
		}
	}
}

func serverID(record *pb.Machine) string {
	return fakecloud.Find(record.GetResources(), func(r *pb.Resource) bool { return r.GetKind() == pb.ResourceKind_RESOURCE_KIND_SERVER }).GetId()
}

func (v *verdict) checkKeys() {
	living := map[string]bool{}
	for _, host := range v.running {
		living[host.name] = true
		if accepted := v.keys[host.name].GetPublicKey(); accepted == "" || accepted != host.key {
			v.pending("%s holds the key %q, and %q is accepted", host.name, host.key, accepted)
		} else if v.unfinished == 0 && !v.answering[host.name] {
			v.pending("%s does not answer", host.name)
		}
	}
	for id := range v.keys {
		if !living[id] {
			v.pending("%s has a key and no machine", id)
		}
	}
}

// mayFollow returns the events that can come next in an operation.
func mayFollow(event string) []string {
	return map[string][]string{
		"creating": {"requesting", "failed"}, "requesting": {"waiting_for_ssh", "created", "failed"}, "waiting_for_ssh": {"deploying", "failed"},
		"deploying": {bus.Deployed, "failed"}, bus.Deployed: {"created"}, "destroying": {"destroyed", "failed"},
	}[event]
}

// checkOperations also wants each operation's events to follow in order, and one name's operations not to overlap.
func (v *verdict) checkOperations() {
	last, current := map[string]*pb.Event{}, map[string]string{}
	for _, event := range v.lifecycle {
		name, id, phase := event.GetCloud().GetName(), event.GetCloud().GetOperation(), bus.PhaseOf(event)
		switch before := last[id]; {
		case before != nil && !slices.Contains(mayFollow(path.Base(before.GetTag())), path.Base(event.GetTag())):
			v.broken("operation %s has %s after %s", id, event.GetTag(), before.GetTag())
		case before == nil && phase != pb.Phase_PHASE_CREATING && phase != pb.Phase_PHASE_DESTROYING:
			v.broken("operation %s starts with %s", id, event.GetTag())
		case before == nil && current[name] != "" && !bus.Final(bus.PhaseOf(last[current[name]])):
			v.broken("operation %s on %s starts before %s has ended", id, name, current[name])
		}
		last[id], current[name] = event, id
	}
	for id, event := range last {
		if !bus.Final(bus.PhaseOf(event)) {
			v.pending("operation %s stays at %s", id, event.GetTag())
		}
	}
	for name, id := range current {
		record, event := v.records[name], last[id]
		if gone := bus.PhaseOf(event) == pb.Phase_PHASE_DESTROYED; gone != (record == nil) || !gone && record.GetPhase() != bus.PhaseOf(event) {
			v.pending("the last event is %s, and the record says %v", event.GetTag(), record.GetPhase())
		}
	}
	if v.unfinished > 0 {
		v.pending("%d events still wait for a worker or a reactor", v.unfinished)
	}
}

func (v *verdict) checkRuns() {
	for _, host := range v.hosts {
		for token, runs := range host.marks {
			if runs > 1 {
				v.broken("%s ran %d times on %s", token, runs, host.name)
			}
		}
	}
}

func (v *verdict) checkWrites() {
	for _, id := range v.operations {
		if !slices.ContainsFunc(v.lifecycle, func(event *pb.Event) bool { return event.GetCloud().GetOperation() == id }) {
			v.broken("operation %s has no event", id)
		}
	}
	assigned := value.MapFromProto(v.keys[residents()[0]].GetGrains())
	for _, grain := range v.grains {
		if _, stored := assigned.Get(grain); !stored {
			v.broken("the grain %s is not assigned", grain)
		}
	}
	for _, job := range v.jobs {
		if event := v.stored(bus.JobTopic(job.jid)); event == nil {
			v.broken("%s is not stored as %s", job.token, job.jid)
		} else {
			v.checkDelivery(event, job.token, job.queued)
		}
	}
}

func (o *outcome) stored(topic bus.Topic) *pb.Event {
	tag := topic.Tag()
	return fakecloud.Find(o.activity, func(event *pb.Event) bool { return event.GetTag() == tag })
}

// checkDelivery wants a queued job to run, and a job that ran to have its result stored, on each minion
// that had its key by then and has been neither killed nor destroyed.
func (v *verdict) checkDelivery(event *pb.Event, token string, queued bool) {
	job := event.GetJob()
	for _, host := range v.running {
		switch {
		case host.interrupted || !slices.Contains(job.GetMinions(), host.name):
		case host.marks[token] > 0 && v.stored(bus.ReturnTopic(job.GetJid(), host.name)) == nil:
			v.pending("%s (%s) ran on %s, and has no result", token, job.GetJid(), host.name)
		case host.marks[token] == 0 && queued && v.targetedFor(host.name, event):
			v.pending("%s (%s) was queued for %s, and has not run", token, job.GetJid(), host.name)
		}
	}
}

// targetedFor reports whether a job was meant for the key that a name has now. A master that stalls
// between choosing the minions and storing the job may have meant an earlier one.
func (v *verdict) targetedFor(name string, job *pb.Event) bool {
	key := v.keys[name]
	return key != nil && slices.Contains(v.queuedFor[job.GetJob().GetJid()], bus.MinionWithKey(name, key.GetPublicKey()).String()) ||
		slices.Contains(residents(), name) || job.GetOrigin().GetCreateId() != "" && job.GetOrigin().GetCreateId() == key.GetCreateId()
}

func (v *verdict) checkSubscribers() {
	for _, text := range v.deafness {
		v.broken("%s", text)
	}
	for subscriber, heard := range v.heard {
		for i := range min(len(heard), len(v.lifecycle)) {
			if !proto.Equal(heard[i], v.lifecycle[i]) {
				v.broken("subscriber %d saw %s as event %d, which is %s", subscriber, heard[i].GetTag(), i, v.lifecycle[i].GetTag())
				break
			}
		}
		if len(heard) != len(v.lifecycle) {
			v.pending("subscriber %d saw %d events of %d", subscriber, len(heard), len(v.lifecycle))
		}
	}
}

func isReaction(event *pb.Event) bool {
	return event.GetJob().GetUser() == string(keys.Reactor) || event.GetRun().GetUser() == string(keys.Reactor) && strings.HasSuffix(event.GetTag(), "/new")
}

func (v *verdict) checkReactions() {
	for _, created := range v.lifecycle {
		machine := created.GetCloud()
		if bus.PhaseOf(created) != pb.Phase_PHASE_CREATED || machine.GetProfile() != "live" && machine.GetProfile() != "brief" {
			continue
		}
		var (
			reactions []*pb.Event
			failure   string
		)
		for _, event := range v.activity {
			if about := event.GetOrigin().GetCreateId() == machine.GetCreateId(); about && isReaction(event) {
				reactions = append(reactions, event)
			} else if about && event.GetTag() == reactorFailed {
				cause, _ := value.MapFromProto(event.GetData()).Get("cause")
				failure = value.Text(cause)
			}
		}
		switch stays := v.records[machine.GetName()].GetCreateId() == machine.GetCreateId(); {
		case len(reactions) > 1:
			v.broken("%s got %d reactions", created.GetTag(), len(reactions))
		case len(reactions) == 0 && failure == "":
			v.pending("%s of operation %s got no reaction", created.GetTag(), machine.GetOperation())
		case failure != "":
		case machine.GetProfile() == "live" && stays:
			v.checkDelivery(reactions[0], "created-"+machine.GetOperation(), true)
		case stays:
			v.pending("the reaction has not destroyed %s", machine.GetName())
		}
	}
}

func cancelled(event *pb.Event) bool {
	return event.GetCloud().GetFailure().GetCause() == "cancelled by a destroy"
}

func (v *verdict) checkFailures() {
	for _, text := range v.crashes {
		v.broken("%s", text)
	}
	for _, event := range v.lifecycle {
		if failure := event.GetCloud().GetFailure(); bus.PhaseOf(event) == pb.Phase_PHASE_FAILED && !cancelled(event) {
			v.broken("%s failed in %s: %s", event.GetCloud().GetName(), failure.GetPhase(), failure.GetCause())
		}
	}
}

func (v *verdict) checkBusy() {
	if t := v.tally(); !v.busyEnough() {
		v.broken("the masters took too little work, or too few faults struck: %v", t)
	} else if t["operations"] < leastOperations || t["jobs run on a minion"] < leastJobs || t["reactions"] < len(residents()) {
		v.pending("too little was done: %v", t)
	}
}
