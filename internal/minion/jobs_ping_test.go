package minion

import (
	"testing"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestOnlyAPingThatIsSureToSucceedIsSparedTheUsualWay(t *testing.T) {
	m, ping := &minion{link: &link{}}, &pb.Job{Fun: "test.ping"}
	if !m.isPlainPing(ping) {
		t.Error("a ping is not spared")
	}
	for _, job := range []*pb.Job{{Fun: "test.true"}, {Fun: "test.ping", Args: value.ListToProto(value.Strings([]string{"extra"}))}} {
		if m.isPlainPing(job) {
			t.Errorf("%v is spared", job)
		}
	}
	if m.link.leaving.Store(true); m.isPlainPing(ping) {
		t.Error("a minion that is stopping would answer a ping")
	}
}
