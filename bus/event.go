//go:build !minion

package bus

import (
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/natron-fleet/natron/proto"
)

// Topic is an event's name, as segments. Subscribers see it both as a tag and as a subject.
type Topic []string

// CloudTopic names a step in a machine's life.
func CloudTopic(name, phase string) Topic { return Topic{"salt", "cloud", name, phase} }

// Deployed stands in place of a phase in the topic that comes just before the `created` of a deploy.
const Deployed = "deploy_script"

// JobTopic names the start of a job.
func JobTopic(jid string) Topic { return Topic{"salt", "job", jid, "new"} }

// ReturnTopic names one minion's result for a job.
func ReturnTopic(jid, id string) Topic { return Topic{"salt", "job", jid, "ret", id} }

// PresenceTopic names the list of connected minions, "present", or a "change" in it.
func PresenceTopic(kind string) Topic { return Topic{"salt", "presence", kind} }

// Tag returns the topic as Salt writes it: salt/cloud/web1.example.com/created.
func (t Topic) Tag() string { return strings.Join(t, "/") }

// Subject returns the topic with one token for each segment: salt.cloud.web1=2Eexample=2Ecom.created.
func (t Topic) Subject() string {
	tokens := make([]string, len(t))
	for i, segment := range t {
		tokens[i] = Escape(segment)
	}
	return strings.Join(tokens, ".")
}

// Stamp gives an event this topic's tag and the present time, and returns it.
func (t Topic) Stamp(event *pb.Event) *pb.Event {
	event.Tag, event.Stamp = t.Tag(), timestamppb.Now()
	return event
}

// PhaseName is the last segment of a phase's topic, such as waiting_for_ssh.
func PhaseName(phase pb.Phase) string {
	return strings.ToLower(strings.TrimPrefix(phase.String(), "PHASE_"))
}

// PhaseOf returns the phase that a cloud event announces.
func PhaseOf(event *pb.Event) pb.Phase {
	name := event.GetTag()[strings.LastIndexByte(event.GetTag(), '/')+1:]
	return pb.Phase(pb.Phase_value["PHASE_"+strings.ToUpper(name)])
}

// Final reports whether a phase ends an operation.
func Final(phase pb.Phase) bool {
	switch phase {
	case pb.Phase_PHASE_CREATED, pb.Phase_PHASE_ADOPTED, pb.Phase_PHASE_DESTROYED, pb.Phase_PHASE_FAILED:
		return true
	default:
		return false
	}
}

// WaitingTopic names a note on what a machine's operation is waiting for. It lies outside
// salt/cloud, where each phase comes once.
func WaitingTopic(name string) Topic { return Topic{"natron", "waiting", name} }
