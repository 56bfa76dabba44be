package value

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type login struct {
	Password string `salt:"password"`
	KeyFile  string `salt:"key_filename,ssh_keyfile"`
}

type volume struct {
	Size int    `salt:"size"`
	Mode string `salt:"mode"`
}

type sample struct {
	login
	Port     uint16            `salt:"port"`
	Sudo     *bool             `salt:"sudo"`
	Retries  *int              `salt:"retries"`
	Ratio    float64           `salt:"ratio"`
	Timeout  time.Duration     `salt:"timeout"`
	Tags     []string          `salt:"tags"`
	Env      map[string]string `salt:"env"`
	Root     *volume           `salt:"root"`
	Volumes  []volume          `salt:"volumes"`
	Grains   *Map              `salt:"grains"`
	Anything Value             `salt:"anything"`
	Untagged string
}

func decoded(t *testing.T, m *Map) sample {
	t.Helper()
	var s sample
	if err := Decode(m, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestDecodeFillsEveryKindOfField(t *testing.T) {
	got := decoded(t, parseMap(t, `{ssh_keyfile: /k, port: "22", sudo: "False", ratio: 2, timeout: 1.5, tags: web, env: {A: b, C: ~},
		root: {size: 20, colour: red}, volumes: [{size: 1.0}, {mode: rw}], grains: {a: 1}, anything: [1], Untagged: x, prot: 1}`))
	wantRepr(t, NewList(got.Grains, got.Anything), "[{'a': 1}, [1]]")
	got.Grains, got.Anything = nil, nil
	want := sample{
		login: login{KeyFile: "/k"}, Port: 22, Sudo: new(false), Ratio: 2, Timeout: 1500 * time.Millisecond, Tags: []string{"web"},
		Env: map[string]string{"A": "b", "C": ""}, Root: &volume{Size: 20}, Volumes: []volume{{Size: 1}, {Mode: "rw"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestTextSettingsKeepTheirSpellingThroughMergeAndTheWire(t *testing.T) {
	_, words := ParseArguments([]string{"key_filename=22.10"}, nil)
	m := Merge(parseMap(t, "password: 0123\ntags: [x, 22.10, no, 1_000, 12:30]\nenv: {007: 0x1F}"), words)
	want := sample{login: login{"0123", "22.10"}, Tags: []string{"x", "22.10", "no", "1_000", "12:30"}, Env: map[string]string{"007": "0x1F"}}
	for _, m := range []*Map{m, overTheWire(t, MapToProto(m))} {
		if got := decoded(t, m); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestDecodeKeepsDefaultsAndTakesTheLastSynonym(t *testing.T) {
	shared := volume{Size: 10, Mode: "ro"}
	s := sample{Port: 22, Ratio: 1, Root: &shared}
	if err := Decode(parseMap(t, "{port: ~, timeout: 2m, root: {size: 5}, key_filename: low, ssh_keyfile: high}"), &s); err != nil {
		t.Fatal(err)
	}
	want := sample{login: login{KeyFile: "high"}, Port: 22, Ratio: 1, Timeout: 2 * time.Minute, Root: &volume{5, "ro"}}
	if !reflect.DeepEqual(s, want) || shared.Size != 10 {
		t.Errorf("got %+v, and the shared default is now %+v", s, shared)
	}
}

func TestWrongTypeIsReportedAtItsLineWithoutTheValue(t *testing.T) {
	for text, want := range map[string]string{
		"password: [hunter2]":            "f:2: password must be text, not a list",
		"port: hunter2":                  "f:2: port must be a whole number, not text",
		"port: 1.5":                      "f:2: port must be a whole number",
		"port: yes":                      "f:2: port must be a whole number",
		"port: 65536":                    "f:2: port is out of range",
		"port: -1":                       "f:2: port is out of range",
		"sudo: hunter2":                  "f:2: sudo must be True or False",
		"ratio: hunter2":                 "f:2: ratio must be a number",
		"timeout: hunter2":               "f:2: timeout must be a number of seconds",
		"timeout: -1":                    "f:2: timeout must be",
		"timeout: 99999999999999":        "f:2: timeout must be",
		"grains: hunter2":                "f:2: grains must be a mapping",
		"tags:\n- a\n- echo: hunter2":    "f:4: tags[1] must be text, not a mapping",
		"tags:\n- a\n-\n":                "f:4: tags[1] is empty",
		"volumes:\n- size: 1\n- size: x": "f:4: volumes[1].size must be",
		"root:\n  mdoe: hunter2":         `f:3: unknown setting "mdoe" in root; did you mean "mode"?`,
	} {
		err := Decode(parseMap(t, "\n"+text), new(sample))
		wantError(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes the value: %v", err)
		}
	}
}

func TestNamesIncludeSynonymsAndEmbeddedFields(t *testing.T) {
	type outer struct {
		login
		Root volume `salt:"root"`
	}
	for _, names := range [][]string{Names(outer{}), Names(&outer{})} {
		if !slices.Equal(names, []string{"password", "key_filename", "ssh_keyfile", "root"}) {
			t.Errorf("got %v", names)
		}
	}
}

func TestSuggestCatchesSlipsButNotOtherWords(t *testing.T) {
	known := []string{"mode", "user", "id", "box", "image", "ssh_username", "ssh_key_file", "ipv4_address", "size", "sizes"}
	for name, want := range map[string]string{
		"mdoe": "mode", "usr": "user", "bxo": "box", "Image": "image", "imagr": "image", "ssh-username": "ssh_username",
		"shh_usernam": "ssh_username", "ipv_address": "ipv4_address",
		"node": "", "ip": "", "uid": "", "site": "", "size": "", "ipv6_address": "", "ssh_key_names": "", "win_username": "", "": "",
	} {
		if got, ok := Suggest(name, known); got != want || ok != (want != "") {
			t.Errorf("Suggest(%q) = %q, %v; want %q", name, got, ok, want)
		}
	}
}

func TestNearMissIsAnErrorUnlessStrictIsOff(t *testing.T) {
	m, known := parseMap(t, "user: a\nteam: b\nmdoe: c"), []string{"user", "mode"}
	_, err := CheckNames(m, known, true)
	wantError(t, err, "f:3:", `did you mean "mode"?`, "strict: False")
	warnings, err := CheckNames(m, known, false)
	if want := []string{`f:2: unknown setting "team"`, `f:3: unknown setting "mdoe"; did you mean "mode"?`}; err != nil || !slices.Equal(warnings, want) {
		t.Errorf("got %q, %v", warnings, err)
	}
}
