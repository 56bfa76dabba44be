package streams

import (
	"fmt"
	"testing"

	pb "github.com/natron-fleet/natron/proto"
)

func TestMirrorForgetsDeletedNamesAndStillIgnoresTheirLateWrites(t *testing.T) {
	m := Mirror[string, *pb.MinionKey]{records: map[string]*pb.MinionKey{}, latest: map[string]uint64{}, naming: ByText(""), decode: DecodeAs[pb.MinionKey]}
	changes := []Change{{Key: "kept"}, {Key: "gone"}, {Key: "gone", Deleted: true}}
	for i := range 3 * deletesKept {
		changes = append(changes, Change{Key: fmt.Sprint(i), Deleted: true})
	}
	for i, change := range changes {
		change.Revision = uint64(i + 1)
		if err := m.follow(change); err != nil {
			t.Fatal(err)
		}
	}
	m.remember("gone", &pb.MinionKey{}, 2)
	if len(m.latest) > deletesKept+2 || m.Get("gone") != nil || m.Get("kept") == nil || m.latest["kept"] != 1 {
		t.Errorf("%d revisions are held for the records %v", len(m.latest), m.records)
	}
}
