package value

import (
	"cmp"
	"strings"
	"unicode/utf8"

	pb "github.com/natron-fleet/natron/proto"
)

// ToProto returns the wire form of v, without positions.
func ToProto(v Value) *pb.Value { return toProto(v, "", false) }

// MapToProto returns the wire form of m, without positions.
func MapToProto(m *Map) *pb.Map { return mapToProto(m, false) }

// SettingsToProto returns the wire form of m with each entry's file and line, so that the receiver's
// errors can point there.
func SettingsToProto(m *Map) *pb.Map { return mapToProto(m, true) }

func toProto(v Value, spelt spelling, positions bool) *pb.Value {
	wire := &pb.Value{Spelling: string(spelt.of(v))}
	switch v := v.(type) {
	case Bool:
		wire.Kind = &pb.Value_Bool{Bool: bool(v)}
	case Int:
		wire.Kind = &pb.Value_Int{Int: int64(v)}
	case Float:
		wire.Kind = &pb.Value_Float{Float: float64(v)}
	case String:
		if utf8.ValidString(string(v)) {
			wire.Kind = &pb.Value_String_{String_: string(v)}
		} else {
			wire.Kind = &pb.Value_Bytes{Bytes: []byte(v)}
		}
	case *List:
		items := make([]*pb.Value, len(v.Items))
		for i, item := range v.Entries() {
			items[i] = toProto(item.Value, item.valueSpelling, positions)
		}
		wire.Kind = &pb.Value_List{List: &pb.List{Items: items}}
	case *Map:
		wire.Kind = &pb.Value_Map{Map: mapToProto(v, positions)}
	}
	return wire
}

func mapToProto(m *Map, positions bool) *pb.Map {
	entries := make([]*pb.Entry, 0, m.Len())
	for _, e := range m.View() {
		entry := &pb.Entry{Key: toProto(e.Key, e.keySpelling, positions), Value: toProto(e.Value, e.valueSpelling, positions)}
		if positions {
			entry.File, entry.Line = strings.ToValidUTF8(e.Pos.File, "\ufffd"), int32(e.Pos.Line)
		}
		entries = append(entries, entry)
	}
	return &pb.Map{Entries: entries}
}

// FromProto reads a value's wire form. Nil is None.
func FromProto(wire *pb.Value) Value {
	switch kind := wire.GetKind().(type) {
	case *pb.Value_Bool:
		return Bool(kind.Bool)
	case *pb.Value_Int:
		return Int(kind.Int)
	case *pb.Value_Float:
		return Float(kind.Float)
	case *pb.Value_String_:
		return String(kind.String_)
	case *pb.Value_Bytes:
		return String(kind.Bytes)
	case *pb.Value_List:
		return ListFromProto(kind.List)
	case *pb.Value_Map:
		return MapFromProto(kind.Map)
	}
	return None{}
}

// MapFromProto reads a map's wire form, with any positions it has. Nil is an empty map.
func MapFromProto(wire *pb.Map) *Map {
	m := &Map{entries: make([]Entry, 0, len(wire.GetEntries()))}
	for _, e := range wire.GetEntries() {
		m.SetEntry(Entry{
			Key:           FromProto(e.GetKey()),
			Value:         FromProto(e.GetValue()),
			Pos:           Pos{e.GetFile(), int(e.GetLine())},
			keySpelling:   spelling(e.GetKey().GetSpelling()),
			valueSpelling: spelling(e.GetValue().GetSpelling()),
		})
	}
	return m
}

// ListToProto returns the wire form of l, without positions. Nil is an empty list.
func ListToProto(l *List) *pb.List { return ToProto(cmp.Or(l, NewList())).GetList() }

// ListFromProto reads a list's wire form. Nil is an empty list.
func ListFromProto(wire *pb.List) *List {
	list := &List{Items: make([]Value, 0, len(wire.GetItems()))}
	for _, item := range wire.GetItems() {
		list.AppendEntry(Entry{Value: FromProto(item), valueSpelling: spelling(item.GetSpelling())})
	}
	return list
}
