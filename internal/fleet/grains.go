package fleet

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Grains returns those that the master has assigned to an accepted minion, and those that it last
// reported. It asks the minion nothing.
func (f *Fleet) Grains(id string) (assigned, reported *value.Map, accepted bool) {
	key := f.config.Keys.Get(id)
	if key == nil {
		return nil, nil, false
	}
	return value.MapFromProto(key.GetGrains()), f.reportedGrains(key), true
}

// The numbers of Map.entries, Entry.key and Value.string.
const entriesField, keyField, stringField = 1, 1, 4

// decodeGrains leaves out the grains that have another name than these, without decoding them. That counts when
// a target asks for one grain of a whole fleet.
func decodeGrains(encoded []byte, names []string) *value.Map {
	var picked []byte
	for entry := range fields(encoded, entriesField) {
		wanted := true
		for key := range fields(entry, keyField) {
			for name := range fields(key, stringField) {
				wanted = slices.Contains(names, string(name))
			}
		}
		if wanted {
			picked = protowire.AppendBytes(protowire.AppendTag(picked, entriesField, protowire.BytesType), entry)
		}
	}
	return decodeAllGrains(picked)
}

func decodeAllGrains(encoded []byte) *value.Map {
	var grains pb.Map
	_ = proto.Unmarshal(encoded, &grains) // A master encoded them.
	return value.MapFromProto(&grains)
}

// fields yields the contents of a message's fields that have a number.
func fields(message []byte, wanted protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(message) > 0 {
			number, kind, length := protowire.ConsumeField(message)
			if length < 0 {
				return
			}
			if number == wanted && kind == protowire.BytesType {
				if contents, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):]); !yield(contents) {
					return
				}
			}
			message = message[length:]
		}
	}
}
