package value

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/natron-fleet/natron/proto"
)

// FromMessage returns a message's fields by name. It leaves out only what is optional and unset,
// since Salt's readers expect `retcode: 0`.
func FromMessage(from proto.Message) *Map {
	message := from.ProtoReflect()
	data, fields := NewMap(), message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.HasPresence() && !message.Has(field):
		case field.IsList():
			list, items := NewList(), message.Get(field).List()
			for i := range items.Len() {
				list.Items = append(list.Items, fromField(items.Get(i)))
			}
			data.Set(field.TextName(), list)
		default:
			data.Set(field.TextName(), fromField(message.Get(field)))
		}
	}
	return data
}

func fromField(field protoreflect.Value) Value {
	switch content := field.Interface().(type) {
	case bool:
		return Bool(content)
	case int32:
		return Int(content)
	case protoreflect.Message:
		switch message := content.Interface().(type) {
		case *pb.Value:
			return FromProto(message)
		case *pb.List:
			return ListFromProto(message)
		case *pb.Map:
			return MapFromProto(message)
		}
		return FromMessage(content.Interface())
	}
	return String(field.String())
}
