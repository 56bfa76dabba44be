package fleet

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

type countingBucket struct {
	jetstream.KeyValue
	writes uint64
}

func (b *countingBucket) Update(context.Context, string, []byte, uint64) (uint64, error) {
	b.writes++
	return b.writes, nil
}

func TestAChangeOfTheMineThatIsSentAgainCostsNoWrite(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "c"})
	item := rapid.Custom(func(t *rapid.T) *pb.MineItem {
		return &pb.MineItem{
			Name: name.Draw(t, "name"), Value: rapid.SampledFrom([][]byte{nil, {}, {8, 1}}).Draw(t, "value"),
			AllowTarget: name.Draw(t, "readers"), Configured: rapid.Bool().Draw(t, "configured"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		bucket, minion := &countingBucket{}, bus.Minion{ID: "web"}
		m := &mine{bucket: bucket, records: map[bus.Minion]mineRecord{}}
		for range 5 {
			change := &pb.MineChange{
				Put: rapid.SliceOfDistinct(item, (*pb.MineItem).GetName).Draw(t, "put"), Delete: rapid.SliceOfN(name, 0, 1).Draw(t, "delete"),
				Clear: rapid.Bool().Draw(t, "clear"), ClearConfigured: rapid.Bool().Draw(t, "clear configured"),
			}
			if err := m.change(t.Context(), minion, change); err != nil || bucket.writes == 0 {
				t.Fatalf("%d writes, %v", bucket.writes, err)
			}
			writes := bucket.writes
			if err := m.change(t.Context(), minion, proto.CloneOf(change)); err != nil || bucket.writes != writes {
				t.Fatalf("%v was written again: %v", change, err)
			}
		}
	})
}
