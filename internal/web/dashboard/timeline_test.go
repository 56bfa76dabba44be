package dashboard

import (
	"testing"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

func TestAnEventThatMarksNoPhaseIsNoStep(t *testing.T) {
	line := newTimeline(bus.EveryTag)
	for _, name := range []string{"deploying", "deploy_script", "created"} {
		line.take(&pb.Event{Tag: bus.CloudTopic("web1", name).Tag(), Body: &pb.Event_Cloud{Cloud: &pb.CloudEvent{Name: "web1", Operation: "1"}}})
	}
	if steps := line.rows["1"].Steps; len(steps) != 2 {
		t.Errorf("the steps are %v", steps)
	}
}
