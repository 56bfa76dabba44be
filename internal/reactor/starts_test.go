package reactor

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/storetest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestOnlyAStartDuringItsDeployLiesAsDeepAsTheCreate(t *testing.T) {
	t.Parallel()
	js := testenv.Must(streams.Open(storetest.Start(t)()))
	store := func(phase string) {
		stored := &pb.Event{Origin: &pb.Origin{Depth: 7, CreateId: "ours"}, Body: &pb.Event_Cloud{Cloud: &pb.CloudEvent{Operation: "one"}}}
		testenv.Must(streams.Write(t.Context(), js, []*nats.Msg{testenv.Must(streams.LifecycleMessage(bus.CloudTopic("web1", phase), stored))}))
	}
	want := func(what, createID string, at time.Time, depth int32) {
		start := &event{Event: &pb.Event{Tag: "minion_start", Origin: &pb.Origin{Machine: "web1", Minion: "web1.example.com", CreateId: createID}}, stored: at}
		if err := start.inheritDepth(t.Context(), js); err != nil || start.GetOrigin().GetDepth() != depth {
			t.Errorf("%s: depth %d, %v", what, start.GetOrigin().GetDepth(), err)
		}
	}
	store("deploying")
	during := time.Now()
	want("during the deploy", "ours", during, 7)
	want("of another machine", "other", during, 0)
	store("created")
	want("during the deploy, and read later", "ours", during, 7)
	want("after a reboot", "ours", time.Now(), 0)
}
