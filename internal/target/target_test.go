package target_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

type recorded struct {
	minions    []target.Minion
	nodegroups *value.Map
	Cases      []struct {
		Type, Delimiter, Quirk string
		Tgt                    json.RawMessage
		Invalid                bool
		IDs                    []string
	}
}

func load() recorded {
	content := testenv.Must(os.ReadFile("../../testdata/salt/targeting.json"))
	var r recorded
	if err := json.Unmarshal(content, &r); err != nil {
		panic(err)
	}
	file := testenv.Must(value.ParseJSON(content)).(*value.Map)
	r.nodegroups = file.Branch("nodegroups")
	for e := range file.Branch("minions").All() {
		minion := e.Value.(*value.Map)
		r.minions = append(r.minions, target.Minion{ID: e.KeyText(), Grains: minion.Branch("grains"), Pillar: minion.Branch("pillar")})
	}
	return r
}

func (r recorded) matching(compiled *target.Target) []string {
	var ids []string
	for _, minion := range r.minions {
		if testenv.Must(compiled.Match(minion)) {
			ids = append(ids, minion.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func TestTargetsMatchAsInSalt(t *testing.T) {
	r := load()
	if len(r.Cases) == 0 {
		t.Fatal("no cases")
	}
	withoutQuirk := map[string][]string{
		`osrelease:\D`:                    nil,
		"N@either and G@os_family:RedHat": {"db1.example.net", "db1xexample.net"},
	}
	for _, c := range r.Cases {
		var parts []string
		for _, item := range (value.Entry{Value: testenv.Must(value.ParseJSON(c.Tgt))}).Items() {
			parts = append(parts, value.Text(item.Value))
		}
		text := strings.Join(parts, ",")
		if c.Quirk != "" {
			c.IDs = withoutQuirk[text]
		}
		compiled, err := target.Compile(c.Type, text, target.Options{Delimiter: c.Delimiter, Nodegroups: r.nodegroups})
		if (err != nil) != c.Invalid {
			t.Errorf("%s %q: error %v, want invalid %v", c.Type, text, err, c.Invalid)
		} else if err == nil && !slices.Equal(r.matching(compiled), c.IDs) {
			t.Errorf("%s %q: got %v, want %v", c.Type, text, r.matching(compiled), c.IDs)
		}
	}
}

func TestMistakesAreExplained(t *testing.T) {
	groups := executiontest.Map(t, "{self: N@self, g0: x}")
	for i := range 40 {
		groups.Set(fmt.Sprint("g", i+1), value.String(fmt.Sprintf("N@g%d or N@g%[1]d", i)))
	}
	for text, want := range map[string]string{
		"a b": "`and` or `or`", "a )": "no (", "N@self": "contains itself", "N@g40": "limit of 4 MiB", "R@%cluster": `"range" is not supported`,
		"S@10.0.1.5/24": "the network is 10.0.1.0/24", " ": "empty", "G@" + strings.Repeat("a:", 40): "2 to 32 parts",
		strings.Repeat("( ", 300) + "a": "200 levels", "P@os:(": "regular expression",
	} {
		_, err := target.Compile("compound", text, target.Options{Nodegroups: groups})
		testenv.WantText(t, fmt.Sprint(err), want)
	}
}

func TestRegularExpressionMayHoldTheDelimiter(t *testing.T) {
	got := load().matching(testenv.Must(target.Compile("grain_pcre", "os:(?:Alp|Cent)", target.Options{})))
	if want := []string{"1001", "cache-a", "cache-b"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// expression draws a compound target with no more brackets than it needs, and its meaning.
func expression(t *rapid.T, depth int) (text string, binding int, meaning func(target.Minion) bool) {
	operand := func(atLeast int) (string, func(target.Minion) bool) {
		text, binding, meaning := expression(t, depth-1)
		if binding < atLeast {
			text = "( " + text + " )"
		}
		return text, meaning
	}
	switch operator := rapid.IntRange(0, 3).Draw(t, "operator"); {
	case depth == 0 || operator == 3:
		word := rapid.SampledFrom([]string{"web*", "G@env:prod", "G@roles:db", "P@os:.*n", "I@tier:data", "S@10.0.0.0/8", "L@web1,1001", "E@.*a", "G@tags:*:data"}).Draw(t, "word")
		alone := testenv.Must(target.Compile("compound", word, target.Options{}))
		return word, 3, func(m target.Minion) bool { return testenv.Must(alone.Match(m)) }
	case operator == 2:
		text, inner := operand(2)
		return "not " + text, 2, func(m target.Minion) bool { return !inner(m) }
	case operator == 1:
		left, a := operand(1)
		right, b := operand(1)
		return left + " and " + right, 1, func(m target.Minion) bool { return a(m) && b(m) }
	}
	left, a := operand(0)
	right, b := operand(0)
	return left + " or " + right, 0, func(m target.Minion) bool { return a(m) || b(m) }
}

func TestCompoundFollowsLogicAndNeedsOnlyWhatItDeclares(t *testing.T) {
	r := load()
	rapid.Check(t, func(t *rapid.T) {
		text, _, meaning := expression(t, 4)
		compiled, err := target.Compile("compound", text, target.Options{})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		for _, minion := range r.minions {
			if got := testenv.Must(compiled.Match(declared(compiled, minion))); got != meaning(minion) {
				t.Fatalf("%s on %s: got %v", text, minion.ID, got)
			}
		}
	})
}

// declared strips a minion of all that a target says it does not look at.
func declared(compiled *target.Target, minion target.Minion) target.Minion {
	stripped := target.Minion{ID: minion.ID, Grains: value.NewMap()}
	for e := range minion.Grains.All() {
		if slices.Contains(compiled.Grains(), e.KeyText()) || slices.Contains(compiled.Grains(), "*") {
			stripped.Grains.SetEntry(e)
		}
	}
	if compiled.UsesPillar() {
		stripped.Pillar = minion.Pillar
	}
	return stripped
}

func FuzzCompile(f *testing.F) {
	r := load()
	for _, c := range r.Cases {
		f.Add(uint8(slices.Index(target.Types(), c.Type)), strings.Trim(string(c.Tgt), `"`), c.Delimiter)
	}
	f.Fuzz(func(t *testing.T, kind uint8, text, delimiter string) {
		compiled, err := target.Compile(target.Types()[int(kind)%len(target.Types())], text, target.Options{Delimiter: delimiter, Nodegroups: r.nodegroups})
		if err != nil {
			return
		}
		for _, minion := range r.minions {
			whole, wholeErr := compiled.Match(minion)
			if stripped, err := compiled.Match(declared(compiled, minion)); err == nil && wholeErr == nil && whole != stripped {
				t.Errorf("%q depends on more of %s than %v", text, minion.ID, compiled.Grains())
			}
		}
	})
}

func BenchmarkCompound(b *testing.B) {
	minion := load().minions[0]
	compiled := testenv.Must(target.Compile("compound", "web* and G@os:Ubuntu and not G@roles:db", target.Options{}))
	for b.Loop() {
		testenv.Must(compiled.Match(minion))
	}
}
