package value

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value/plaintext"
)

func TestJSONReadsBackTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := trees(texts(), jsonScalars(), 3).Draw(t, "value")
		text := EncodeJSON(v, rapid.IntRange(-1, 4).Draw(t, "indent"))
		if back, err := ParseJSON(text); err != nil || Repr(back) != Repr(v) {
			t.Fatalf("%s was written as %s and read as %s, %v", Repr(v), text, Repr(back), err)
		}
	})
}

func TestJSONIsValidForValuesThatItCannotHold(t *testing.T) {
	m := parseMap(t, "{1: .nan, yes2: -.inf, ~: !!binary /w==, no: 1.0e+30}")
	if got, want := string(EncodeJSON(m, -1)), "{\"1\": null, \"yes2\": null, \"null\": \"\ufffd\", \"false\": 1e+30}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	rapid.Check(t, func(t *rapid.T) {
		if text := EncodeJSON(anyValue().Draw(t, "value"), 2); !json.Valid(text) {
			t.Fatalf("invalid: %s", text)
		}
	})
}

func TestBadJSONIsRefused(t *testing.T) {
	for _, text := range []string{"", "{", `{"a"}`, `{"a":}`, `{1: 2}`, "[1,]", "[1}", "]", "1 2", "{} x", strings.Repeat("[", 201) + strings.Repeat("]", 201)} {
		_, err := ParseJSON([]byte(text))
		wantError(t, err, "invalid JSON")
	}
}

func FuzzParseJSON(f *testing.F) {
	f.Add([]byte(`{"a": [1, -2.5e3, null, true, "\u00e9"], "b": 20240301101500123456}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := ParseJSON(data)
		if err == nil && (!json.Valid([]byte(plaintext.Decode(string(data)))) || !json.Valid(EncodeJSON(v, -1))) {
			t.Fatalf("%q was read as %s", data, Repr(v))
		}
	})
}

func overTheWire(t interface{ Fatal(...any) }, sent *pb.Map) *Map {
	data, err := proto.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	var received pb.Map
	if err := proto.Unmarshal(data, &received); err != nil {
		t.Fatal(err)
	}
	return MapFromProto(&received)
}

func TestValuesCrossTheWireUnchanged(t *testing.T) {
	wantRepr(t, NewList(FromProto(nil), MapFromProto(nil), FromProto(ToProto(Int(math.MaxInt64)))), "[None, {}, 9223372036854775807]")
	rapid.Check(t, func(t *rapid.T) {
		m := NewMap()
		m.Set("v", anyValue().Draw(t, "value"))
		if back := overTheWire(t, MapToProto(m)); Repr(back) != Repr(m) {
			t.Fatalf("%s arrived as %s", Repr(m), Repr(back))
		}
	})
}

func TestOnlySettingsCarryPositionsOverTheWire(t *testing.T) {
	m := parseMap(t, "a:\n  - b: 1")
	position := func(m *Map) Pos {
		a, _ := m.Get("a")
		return a.(*List).Items[0].(*Map).Pos("b")
	}
	if with, without := position(overTheWire(t, SettingsToProto(m))), position(overTheWire(t, MapToProto(m))); with != (Pos{"f", 2}) || without != (Pos{}) {
		t.Errorf("settings gave %v and a plain map %v", with, without)
	}
}

func TestReplacedValueLeavesNoTraceOfItsSpelling(t *testing.T) {
	m := parseMap(t, "password: 0123\nlist: [0123]")
	e, _ := m.Entry("password")
	e.Value = String("hidden")
	m.SetEntry(e)
	list, _ := m.Get("list")
	list.(*List).Items[0] = Int(5)
	e, _ = m.Entry("password")
	if text, _ := e.Text(); text != "hidden" || strings.Contains(SettingsToProto(m).String(), "0123") {
		t.Errorf("got %q and %v", text, SettingsToProto(m))
	}
}
