package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/value"
)

type files map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func wantRepr(t *testing.T, v value.Value, want string) {
	t.Helper()
	if got := value.Repr(v); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func environment(variables map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		text, set := variables[name]
		return text, set
	}
}

func folder(t testing.TB, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range contents {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func load(t testing.TB, contents files) *Files {
	t.Helper()
	f, err := Load(folder(t, contents))
	must(t, err)
	return f
}

func machine(t *testing.T, f *Files, r Request, words ...string) Machine {
	t.Helper()
	r.Name = "m"
	if len(words) > 0 {
		_, r.Overrides = value.ParseArguments(words, nil)
	}
	m, err := f.Machine(r)
	must(t, err)
	return m
}

func TestLocalExistsOnlyWhileNoProviderIsConfigured(t *testing.T) {
	if m := machine(t, load(t, nil), Request{Profile: "local"}); m.Provider != "local" || m.Driver != "local" {
		t.Errorf("got %+v", m)
	}
	own := load(t, files{"cloud.profiles": "local: {provider: local, network: host}"})
	wantRepr(t, machine(t, own, Request{Profile: "local"}).Settings, "{'network': 'host'}")
	_, err := load(t, files{"cloud.providers": "p: {driver: saltify}"}).Provider("local")
	wantError(t, err, `no provider "local"`)
}

func TestOldAndListFormsOfProvidersWork(t *testing.T) {
	f := load(t, files{
		"cloud":           "providers: {inline: {driver: do}}\nprofiles_config: vms\nsize: small",
		"cloud.providers": "user: root\nold: {provider: digital_ocean_v2, token: t}\nboth: [{driver: ec2}, {extends: 'old:do', size: big}]\nbase: {key: k}",
		"vms":             "direct: {provider: 'both:digital_ocean'}",
	})
	var listed []string
	for _, p := range f.Providers() {
		listed = append(listed, p.Alias+":"+p.Driver)
	}
	wantRepr(t, value.Strings(listed), "['inline:digitalocean', 'old:digitalocean', 'both:ec2', 'both:digitalocean']")
	for _, r := range []Request{{Profile: "direct"}, {Profile: "direct", Provider: "both"}, {Provider: "both:digitalocean"}} {
		wantRepr(t, machine(t, f, r).Settings, "{'token': 't', 'size': 'big'}")
	}
	first, err := f.Provider("both")
	must(t, err)
	wantRepr(t, value.NewList(value.String(first.Driver), first.Settings), "['ec2', {'size': 'small'}]")
	_, err = f.Provider("base")
	wantError(t, err, `cloud.providers:4: the provider "base" names no driver`)
	wantError(t, errors.New(strings.Join(f.Warnings(), "\n")), "names no driver")
}

func TestMalformedProviderStopsTheLoad(t *testing.T) {
	for text, want := range map[string]string{
		"p:\ndriver: ec2":                               `:2: the provider "driver" must be a mapping`,
		"p:\n- driver: do\n- driver: digitalocean":      ":3: the provider \"p\" lists the driver \"digitalocean\" twice",
		"a: {driver: ec2}\nb: {extends: a}":             ":2: a provider extends ALIAS:DRIVER",
		"main: {driver: ec2}\nb: {extends: 'mian:ec2'}": `:2: there is no provider "mian:ec2"; did you mean "main:ec2"?`,
		"a: {extends: 'b:ec2'}\nb: {extends: 'a:ec2'}":  "extends itself",
		"a: {driver: do, extends: 'b:ec2'}":             "cannot extend",
	} {
		_, err := Load(folder(t, files{"cloud.providers": text}))
		wantError(t, err, want)
	}
}

func TestBrokenProfileIsAnErrorOnlyWhenUsed(t *testing.T) {
	f := load(t, files{"cloud.providers": "ocean: {driver: do}", "cloud.profiles": `good: {extends: typo, provider: ocean}
typo: {provider: ocaen, size: s}
orphan: {extends: godo}
loop: {extends: loop}
abstract: {size: s}
flat: text`})
	wantRepr(t, machine(t, f, Request{Profile: "good"}).Settings, "{'size': 's'}")
	profiles := f.Profiles()
	if profiles[0] != (Profile{Name: "good", Provider: "ocean", Driver: "digitalocean"}) {
		t.Errorf("got %+v", profiles[0])
	}
	for i, want := range []string{
		`cloud.profiles:2: there is no provider "ocaen"; did you mean "ocean"?`,
		`cloud.profiles:3: there is no profile "godo"; did you mean "good"?`,
		`cloud.profiles:4: the profile "loop" extends itself`,
		`cloud.profiles:5: the profile "abstract" names no provider`,
		`cloud.profiles:6: the profile "flat" must be a mapping`,
	} {
		wantError(t, profiles[i+1].Err, want)
	}
}

func TestOnlyMachineSettingsComeFromMasterAndCloud(t *testing.T) {
	f := load(t, files{
		"master": "interface: 10.0.0.1\nmysql.pass: hunter2\nenv: {driver: env}\npool_size: 3\nminion: {master: a, saltenv: prod}",
		"cloud":  "enable_hard_maps: True\nlog_level: debug\nminion: {master: b}\ngrains: {driver: ann}",
	})
	m := machine(t, f, Request{Profile: "local"})
	wantRepr(t, m.Settings, "{'minion': {'master': 'b', 'saltenv': 'prod'}, 'grains': {'driver': 'ann'}}")
	if at := m.Settings.Pos("grains").String(); !strings.HasSuffix(at, "/cloud:4") {
		t.Errorf("grains came from %s", at)
	}
	if size, _ := f.Global().Get("pool_size"); size != value.Int(3) {
		t.Errorf("got %s", value.Repr(f.Global()))
	}
}

func TestHigherLayerWinsBetweenSynonyms(t *testing.T) {
	f := load(t, files{"cloud": "size: cloud", "cloud.providers": "p: {driver: d, commercial_type: provider}"})
	for want, words := range map[string][]string{"provider": nil, "1.10": {"size=1.10"}} {
		var got struct {
			Size string `salt:"size,commercial_type"`
		}
		must(t, value.Decode(machine(t, f, Request{Provider: "p"}, words...).Settings, &got))
		if got.Size != want {
			t.Errorf("got %s, want %s", got.Size, want)
		}
	}
}

func TestMinionGetsItsIDAndTheCloudGrainButNoMaster(t *testing.T) {
	f := load(t, files{"cloud": "minion: {grains: {a: 1}}", "cloud.profiles": "box:\n  provider: local\n  minion:\n"})
	minion, err := MinionOf(machine(t, f, Request{Profile: "box"}))
	must(t, err)
	wantRepr(t, value.NewList(value.String(minion.ID), minion.Config, minion.Grains),
		"['m', {}, {'a': 1, 'salt-cloud': {'driver': 'local', 'provider': 'local:local', 'profile': 'box'}}]")
	minion, err = MinionOf(machine(t, f, Request{Provider: "local"}, "minion={id: 007}", "use_fqdn=True", "domain=example.net", "enable_cloud_grains=False"))
	must(t, err)
	wantRepr(t, value.NewList(value.String(minion.ID), minion.Grains), "['007.example.net', {'a': 1}]")
	_, err = MinionOf(machine(t, f, Request{Provider: "local"}, "grains=web"))
	wantError(t, err, "grains must be a mapping")
}

func TestSDBResolvesOnlyWhatTheFilesReferTo(t *testing.T) {
	contents := files{
		"master":          "env: {driver: env}\nsafe: {driver: vault}",
		"cloud.providers": "p: {driver: d, token: sdb://env/TOKEN}\nq: {driver: d, token: sdb://safe/token}",
	}
	master, worker, getenv := load(t, contents), load(t, contents), environment(map[string]string{"TOKEN": "0123"})
	// Overrides from a file that is named like a configuration file still stay literal.
	overrides, err := value.ParseYAML("cloud.providers", []byte("grains: {token: sdb://env/TOKEN}"))
	must(t, err)
	m := machine(t, master, Request{Provider: "p", Overrides: overrides.(*value.Map)})
	sent := value.MapFromProto(value.SettingsToProto(m.Settings))
	resolved, err := worker.ResolveSDB(sent, getenv)
	must(t, err)
	wantRepr(t, resolved, "{'token': '0123', 'grains': {'token': 'sdb://env/TOKEN'}}")
	wantRepr(t, sent, "{'token': 'sdb://env/TOKEN', 'grains': {'token': 'sdb://env/TOKEN'}}")
	_, err = worker.ResolveSDB(machine(t, worker, Request{Provider: "q"}).Settings, getenv)
	wantError(t, err, `cloud.providers:2: the sdb profile "safe"`)
}
