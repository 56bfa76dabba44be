package cloud

import (
	"crypto/rand"
	"encoding/hex"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// announcement is a lifecycle event that is about to be stored.
type announcement struct {
	topic bus.Topic
	*pb.CloudEvent
	origin *pb.Origin
}

func (a announcement) message() (*nats.Msg, error) {
	return streams.LifecycleMessage(a.topic, &pb.Event{Origin: a.origin, Body: &pb.Event_Cloud{Cloud: a.CloudEvent}})
}

// announce returns the event for the phase that a machine is in. It draws on nothing secret.
func announce(machine *pb.Machine) announcement {
	spec, phase := machine.GetSpec(), machine.GetPhase()
	event := &pb.CloudEvent{
		Event:      saltWords(phase),
		Name:       spec.GetName(),
		Profile:    spec.GetProfile(),
		Provider:   spec.GetProvider() + ":" + spec.GetDriver(),
		Driver:     spec.GetDriver(),
		CreateId:   machine.GetCreateId(),
		Operation:  machine.GetOperation().GetId(),
		InstanceId: optional(serverOf(machine.GetResources()).GetId()),
		MinionId:   optional(machine.GetMinionId()),
		Arch:       optional(machine.GetInstance().GetArch()),
		Failure:    proto.CloneOf(machine.GetFailure()),
	}
	if plan := machine.GetPlan(); phase == pb.Phase_PHASE_REQUESTING {
		asked := value.NewMap()
		asked.Set("name", value.String(spec.GetName()))
		asked.Set("location", value.String(plan.GetZone()))
		asked.Set("size", value.String(plan.GetSize()))
		asked.Set("image", value.String(plan.GetImage()))
		event.Kwargs = value.MapToProto(asked)
	}
	if phase == pb.Phase_PHASE_CREATED || phase == pb.Phase_PHASE_ADOPTED {
		event.Instance, event.StartJob = machine.GetInstance().Summary(), optional(machine.GetOperation().GetStartJob())
	}
	origin := &pb.Origin{Depth: machine.GetOperation().GetDepth(), Machine: spec.GetName(), Minion: machine.GetMinionId(), CreateId: machine.GetCreateId()}
	return announcement{bus.CloudTopic(spec.GetName(), bus.PhaseName(phase)), event, origin}
}

// announceDeployed returns the event with which Salt ends a deploy. It marks no phase.
func announceDeployed(machine *pb.Machine, address string) announcement {
	event := announce(machine)
	event.topic = bus.CloudTopic(event.GetName(), bus.Deployed)
	event.Event, event.Host, event.IpAddress = event.GetName()+" has been deployed at "+address, &address, optional(address)
	return event
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func saltWords(phase pb.Phase) string {
	switch phase {
	case pb.Phase_PHASE_CREATING:
		return "starting create"
	case pb.Phase_PHASE_WAITING_FOR_SSH:
		return "waiting for ssh"
	case pb.Phase_PHASE_DEPLOYING:
		return "executing deploy script"
	case pb.Phase_PHASE_FAILED:
		return "failed"
	default:
		return bus.PhaseName(phase) + " instance"
	}
}

func newID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}
