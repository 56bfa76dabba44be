package fleet

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestDecodingSomeGrainsLosesNoneThatATargetCouldAskFor(t *testing.T) {
	name := rapid.SampledFrom([]string{"", "os", "os_family", "5", "rôle", "\xff"})
	rapid.Check(t, func(r *rapid.T) {
		all, names := value.NewMap(), rapid.SliceOf(name).Draw(r, "wanted")
		for _, key := range rapid.SliceOf(name).Draw(r, "keys") {
			nested := value.NewMap()
			nested.Set(name.Draw(r, "nested"), value.String(rapid.String().Draw(r, "text")))
			all.Set(key, nested)
		}
		all.SetEntry(value.Entry{Key: value.Int(5), Value: value.Bool(true)})
		some := decodeGrains(testenv.Must(proto.Marshal(value.MapToProto(all))), names)
		for grain := range all.All() {
			text, named := grain.Key.(value.String)
			got, kept := some.Lookup(grain.Key)
			if wanted := !named || text == "\xff" || slices.Contains(names, string(text)); kept != wanted || kept && !value.Equal(got, grain.Value) {
				r.Fatalf("%s is %v", value.Repr(grain.Key), got)
			}
		}
	})
}

func FuzzDecodeGrains(f *testing.F) {
	f.Add([]byte("\n\x08\n\x04\"\x02os\x12\x00"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		for grain := range decodeGrains(encoded, nil).All() {
			if grain.Key == nil {
				t.Error("a grain has no key")
			}
		}
	})
}
