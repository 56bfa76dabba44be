package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/value"
)

// recordedRun is one run of salt-cloud, with what it asked its drivers to create.
type recordedRun struct {
	Argv   []string          `salt:"argv"`
	Env    map[string]string `salt:"env"`
	Create map[string]struct {
		Profile  string     `salt:"profile"`
		Provider string     `salt:"provider"`
		KeyID    string     `salt:"key_id"`
		Level    int        `salt:"level"`
		Settings *value.Map `salt:"settings"`
		Minion   *value.Map `salt:"minion"`
		Grains   *value.Map `salt:"grains"`
	} `salt:"create"`
}

// refusal gives the error expected of a run, by its case and its profile or map.
func refusal(name, subject string) string {
	switch name + " " + subject {
	case "map-forms typo.map", "map-hard typo.map":
		return `typo.map:2: there is no profile "bxo"; did you mean "box"?`
	case "map-include all.map":
		return "all.map:1: a map cannot include"
	case "map-requires loop.map":
		return "loop.map:2: requires makes a loop: a -> b -> a"
	case "map-requires dangling.map":
		return `dangling.map:3: "a" requires "ghost"`
	case "profile-extends orphan":
		return `cloud.profiles:20: there is no profile "nowhere"`
	case "yaml-duplicate-keys box":
		return `cloud.profiles:5: the key "size" is already on line 4`
	case "yaml-tabs tabbed":
		return "tabbed.conf:2: invalid YAML"
	case "yaml-tabs tabbed.map":
		return "tabbed.map:2: invalid YAML"
	}
	return ""
}

func TestMachinesResolveAsSaltResolvedThem(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/salt/cloud-config/*/expected.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, path := range paths {
		dir := filepath.Dir(path)
		expected, err := value.ParseJSON([]byte(read(t, path)))
		must(t, err)
		var recorded struct {
			Runs []recordedRun `salt:"runs"`
		}
		must(t, value.Decode(expected.(*value.Map), &recorded))
		for _, run := range recorded.Runs {
			if run.Argv[0] != "-d" {
				t.Run(filepath.Base(dir)+" "+strings.Join(run.Argv, " "), func(t *testing.T) { checkRun(t, dir, run) })
			}
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func checkRun(t *testing.T, dir string, run recordedRun) {
	machines, err := replay(t, dir, run)
	if want := refusal(filepath.Base(dir), run.Argv[1]); want != "" {
		wantError(t, err, want)
		return
	}
	must(t, err)
	for name, want := range run.Create {
		i := slices.IndexFunc(machines, func(m Machine) bool { return m.Name == name })
		if i < 0 {
			t.Fatalf("%s is missing", name)
		}
		m := machines[i]
		minion, err := MinionOf(m)
		must(t, err)
		alias, driver, _ := strings.Cut(want.Provider, ":")
		if m.Profile != want.Profile || m.Provider != alias || m.Driver != currentDriverName(driver) || m.Level != want.Level {
			t.Errorf("got %+v, want %+v", m, want)
		}
		if want.KeyID != "" && minion.ID != want.KeyID {
			t.Errorf("%s has the id %s, want %s", name, minion.ID, want.KeyID)
		}
		if filepath.Base(dir) == "grains-inside-minion" {
			want.Grains.Set("company", value.String("acme")) // which Salt loses when there is a map
		}
		if m.Requires != nil {
			m.Settings.Set("requires", value.Strings(m.Requires))
		}
		want.Settings.Delete("enable_hard_maps")
		m.Settings.Delete("minion")
		m.Settings.Delete("grains")
		minion.Grains.Delete("salt-cloud")
		got, wanted := value.NewList(m.Settings, minion.Config, minion.Grains), value.NewList(want.Settings, want.Minion, want.Grains)
		if typed(got) != typed(wanted) {
			t.Errorf("%s:\ngot  %s\nwant %s", name, typed(got), typed(wanted))
		}
	}
}

// typed spells out a value with its types and without the order of its maps.
func typed(v value.Value) string {
	var parts []string
	switch v := v.(type) {
	case *value.List:
		for _, item := range v.Items {
			parts = append(parts, typed(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *value.Map:
		for e := range v.All() {
			parts = append(parts, typed(e.Key)+": "+typed(e.Value))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return value.Repr(v)
}

// replay resolves every machine that a run names, whether or not Salt went on to create it.
func replay(t *testing.T, dir string, run recordedRun) ([]Machine, error) {
	f, err := Load(dir)
	if err != nil {
		return nil, err
	}
	names, defaults := readFlags(run.Argv[2:])
	var machines []Machine
	if run.Argv[0] == "-m" {
		names = nil
		if machines, err = f.Map(run.Argv[1], []byte(read(t, filepath.Join(dir, run.Argv[1]))), defaults); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		m, err := f.Machine(Request{Name: name, Profile: run.Argv[1], Defaults: defaults})
		if err != nil {
			return nil, err
		}
		machines = append(machines, m)
	}
	for i := range machines {
		machines[i].Settings, err = f.ResolveSDB(machines[i].Settings, environment(run.Env))
		must(t, err)
	}
	return machines, nil
}

func readFlags(words []string) (names []string, defaults *value.Map) {
	defaults = value.NewMap()
	for i := 0; i < len(words); i++ {
		switch flag, argument, _ := strings.Cut(words[i], "="); flag {
		case "--no-deploy":
			defaults.Set("deploy", value.Bool(false))
		case "--script-args":
			defaults.Set("script_args", value.String(argument))
		case "-L":
			i++
			defaults.Set("location", value.String(words[i]))
		default:
			names = append(names, words[i])
		}
	}
	return names, defaults
}
