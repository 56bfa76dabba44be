package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/value"
)

func TestMapKeepsWrittenOrderWithinEachLevel(t *testing.T) {
	f := load(t, files{"cloud.profiles": "app: {provider: local, requires: 007}"})
	machines, err := f.Map("m", []byte("\ufeffapp: {z: ~, a: {}}\r\nlocal:\r\n- lb: {requires: [a, no]}\r\n- 1.10\r\n- 007:\r\n- no\r\n"), nil)
	must(t, err)
	var got []string
	for _, m := range machines {
		got = append(got, fmt.Sprint(m.Name, "@", m.Level))
	}
	wantRepr(t, value.Strings(got), "['1.10@0', '007@0', 'no@0', 'z@1', 'a@1', 'lb@2']")
}

func TestMachinesShareNothingAndCanBeResolvedAgain(t *testing.T) {
	f := load(t, files{"cloud": "grains: {roles: [base]}"})
	machines, err := f.Map("m", []byte("local: [{a: &same {minion: {grains: {x: [1]}}}}, {b: *same}]"), nil)
	must(t, err)
	for _, m := range []*value.Map{machines[0].Settings, machines[0].Overrides, f.Global()} {
		for e := range m.All() {
			e.Value.(*value.Map).Set("changed", value.Bool(true))
		}
	}
	const want = "{'grains': {'roles': ['base']}, 'minion': {'grains': {'x': [1]}}}"
	wantRepr(t, machines[1].Settings, want)
	wantRepr(t, machine(t, f, Request{Profile: "local", Overrides: machines[1].Overrides}).Settings, want)
}

func TestBadMapIsRefusedAtItsLine(t *testing.T) {
	f := load(t, nil)
	for text, want := range map[string]string{
		"":                                    "m: the map lists no machines",
		"local:":                              "m: the map lists no machines",
		"- a":                                 "m:1: a map is made of",
		"local: [a]\nlcoal:":                  `m:2: there is no profile "lcoal"; did you mean "local"?`,
		"local:\n- a\n- b\n- a: {}":           `m:4: the machine "a" is already listed on line 2`,
		"local:\n- a:\n  grains: {b: c}":      `m:3: "grains" would be a machine`,
		"local:\n  a:\n  size: big":           `m:3: the settings of the machine "size" must be a mapping`,
		"local:\n- a\n-\n":                    "m:3: expected a machine's name",
		"local:\n- ''":                        "m:2: a machine needs a name",
		"local:\n- \"a\\nb\"":                 "m:2: the name \"a\\nb\" holds a control character",
		"local: " + strings.Repeat("a", 254):  "limit of 253",
		"local:\n- a:\n    provider: x":       `m:3: there is no provider "x"`,
		"local:\n- a\n- b{{ n }}":             "m:3:",
		"local:\n- a:\n    requires: {b: c}":  "m:3: requires must be text",
		"local:\n- a: {requires: a}":          "m:2: requires makes a loop: a -> a",
		"local:\n- web\n- a: {requires: wbe}": `m:3: "a" requires "wbe", which is not in the map; did you mean "web"?`,
	} {
		_, err := f.Map("m", []byte(text), nil)
		wantError(t, err, want)
		if errors.Is(err, ErrRequires) != strings.Contains(text, "{requires") {
			t.Errorf("%q: wrong about ErrRequires: %v", text, err)
		}
	}
}

func TestMapMarkedAsPlainYAMLMayHoldBraces(t *testing.T) {
	machines, err := load(t, nil).Map("m", []byte("#!yaml\nlocal: {a: {userdata: '{{ v1.region }}'}}"), nil)
	must(t, err)
	wantRepr(t, machines[0].Settings, "{'userdata': '{{ v1.region }}'}")
}

// chain is a map in which each machine requires the next.
func chain(count int) []byte {
	text := []byte("local:\n")
	for i := 1; i < count; i++ {
		text = fmt.Appendf(text, "- m%d: {requires: [m%d]}\n", i, i+1)
	}
	return fmt.Appendf(text, "- m%d\n", count)
}

func TestMapHoldsTenThousandMachinesAndNoMore(t *testing.T) {
	f := load(t, nil)
	machines, err := f.Map("m", chain(maxMachines), nil)
	must(t, err)
	if last := machines[len(machines)-1]; last.Name != "m1" || last.Level != maxMachines-1 {
		t.Errorf("the last is %s at level %d", last.Name, last.Level)
	}
	_, err = f.Map("m", chain(maxMachines+1), nil)
	wantError(t, err, "m:10002: more than the limit of 10,000")
}

func BenchmarkLargestMap(b *testing.B) {
	f, text := load(b, files{"cloud": "{image: i, size: s, minion: {master: m}, grains: {roles: [a, b]}}"}), chain(maxMachines)
	for b.Loop() {
		_, err := f.Map("m", text, nil)
		must(b, err)
	}
}

func FuzzMap(f *testing.F) {
	loaded := load(f, files{"cloud": "minion: {grains: {a: 1}}"})
	f.Add(chain(3))
	f.Add([]byte("local: {a: {minion: {grains: {b: 2}}, provider: 'local:local'}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		machines, _ := loaded.Map("m", text, nil)
		created := map[string]bool{}
		for _, m := range machines {
			for _, name := range m.Requires {
				if !created[name] {
					t.Fatalf("%s comes before %s, which it requires", m.Name, name)
				}
			}
			created[m.Name] = true
		}
	})
}

func TestEveryWayOfSavingAMapListsTheSameMachines(t *testing.T) {
	f, err := Load(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for form, save := range plaintexttest.Forms() {
		machines, err := f.Map("m", []byte(save("local:\n  - \"zoë{{ 1 + 1 }}\"\n")), nil)
		if err != nil || len(machines) != 1 || machines[0].Name != "zoë2" {
			t.Errorf("%s: got %+v, %v", form, machines, err)
		}
	}
}
