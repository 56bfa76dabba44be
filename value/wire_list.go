package value

import pb "github.com/natron-fleet/natron/proto"

// ListToProto returns the wire form of a function's positional arguments.
func ListToProto(items []Value) *pb.List { return ToProto(NewList(items...)).GetList() }

// ListFromProto reverses ListToProto.
func ListFromProto(wire *pb.List) []Value {
	items := make([]Value, len(wire.GetItems()))
	for i, item := range wire.GetItems() {
		items[i] = FromProto(item)
	}
	return items
}
