package keys

import (
	"fmt"
	"testing"

	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

func TestMirrorForgetsDeletedNamesAndStillIgnoresTheirLateWrites(t *testing.T) {
	m := mirror[*pb.MinionKey]{records: map[string]*pb.MinionKey{}, latest: map[string]uint64{}, decode: decodeAs[pb.MinionKey]}
	changes := []streams.Change{{Key: "kept"}, {Key: "gone"}, {Key: "gone", Deleted: true}}
	for i := range 3 * deletesKept {
		changes = append(changes, streams.Change{Key: fmt.Sprint(i), Deleted: true})
	}
	for i, change := range changes {
		change.Revision = uint64(i + 1)
		if err := m.follow(change); err != nil {
			t.Fatal(err)
		}
	}
	m.remember("gone", &pb.MinionKey{}, 2)
	if len(m.latest) > deletesKept+2 || m.get("gone") != nil || m.get("kept") == nil || m.latest["kept"] != 1 {
		t.Errorf("%d revisions are held for the records %v", len(m.latest), m.records)
	}
}
