package keys

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/natron-fleet/natron/proto"
)

// fill gives each field that can hold text or a message something to hide.
func fill(body protoreflect.Message) {
	for i, fields := 0, body.Descriptor().Fields(); i < fields.Len(); i++ {
		switch field := fields.Get(i); {
		case field.IsList():
			list := body.Mutable(field).List()
			list.Append(list.NewElement())
		case field.Kind() == protoreflect.MessageKind:
			body.Mutable(field)
		case field.Kind() == protoreflect.StringKind:
			body.Set(field, protoreflect.ValueOfString("text"))
		}
	}
}

func TestRedactionKeepsOnlyWhatCannotQuoteAJob(t *testing.T) {
	kept := map[protoreflect.Name][]protoreflect.Name{
		"key":    {"act", "id", "pub"},
		"auth":   {"act", "id", "pub"},
		"minion": {"cmd", "id", "pretag", "tag"},
		"job":    {"fun", "jid", "minions", "missing", "tgt_type", "user"},
		"return": {"cmd", "fun", "id", "jid"},
		"run":    {"fun", "jid", "user"},
	}
	bodies := (&pb.Event{}).ProtoReflect().Descriptor().Oneofs().ByName("body").Fields()
	for i := range bodies.Len() {
		body, event := bodies.Get(i), &pb.Event{Tag: "some/tag"}
		if body.Name() == "cloud" || body.Name() == "presence" {
			continue
		}
		fill(event.ProtoReflect().Mutable(body).Message())
		var got []protoreflect.Name
		Redacted(event).ProtoReflect().Get(body).Message().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
			got = append(got, field.Name())
			return true
		})
		if slices.Sort(got); !slices.Equal(got, kept[body.Name()]) {
			t.Errorf("%s keeps %v, want %v", body.Name(), got, kept[body.Name()])
		}
	}
}
