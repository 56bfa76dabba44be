package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/value"
)

type files map[string]string

// folder writes files under a name that is also a glob pattern.
func folder(t testing.TB, contents files) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "salt [1]")
	for name, text := range contents {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestMinionStartsOnAFileWithLookalikesAndSaysWhere(t *testing.T) {
	for name, text := range map[string]string{"minion": "grains:\n  motd: “hello”\n", "minion.d/a.conf": "grains:\n  motd: “hello”\n", "grains": "\nmotd: “hello”\n"} {
		minion, err := LoadMinion(folder(t, files{name: text}))
		if motd, _ := minion.Grains.Get("motd"); err != nil || motd != value.String("“hello”") || !strings.Contains(fmt.Sprint(minion.Warnings), name+":2: curly") {
			t.Errorf("%s: got %v with the warnings %q: %v", name, motd, minion.Warnings, err)
		}
	}
	_, err := LoadMaster(folder(t, files{"master": "advertise: “hello”\n"}))
	wantError(t, err, "curly quotes")
}

func TestDirPrefersTheFlagThenTheEnvironment(t *testing.T) {
	dir := folder(t, files{"flag/master": "", "env/master": ""})
	t.Chdir(dir)
	t.Setenv("NATRON_CONFIG_DIR", "env")
	for flag, want := range map[string]string{"flag": "flag", "": "env"} {
		if got, err := Dir(flag); err != nil || got != filepath.Join(dir, want) {
			t.Errorf("Dir(%q) = %q, %v", flag, got, err)
		}
	}
	_, err := Dir("missing")
	wantError(t, err, "create it")
	_, err = Dir("flag/master")
	wantError(t, err, "is a file")
}

func TestMissingDefaultFolderGivesDefaults(t *testing.T) {
	t.Setenv("NATRON_CONFIG_DIR", "")
	t.Setenv("XDG_CONFIG_HOME", "/nowhere/config")
	t.Setenv("XDG_DATA_HOME", "/nowhere/data")
	wantDir, wantData := "/nowhere/config/natron", "/nowhere/data/natron/var/lib/natron"
	if os.Geteuid() == 0 {
		wantDir, wantData = "/etc/natron", "/var/lib/natron"
	}
	if dir, err := Dir(""); err != nil || dir != wantDir {
		t.Errorf("got %q, %v", dir, err)
	}
	m, err := LoadMaster(folder(t, nil))
	if err != nil || m.DataDir() != wantData || m.BusPort != 4222 || m.Interface != "" || m.LogLevel != "info" {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestXDGFolderFallsBackToHome(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	for base, want := range map[string]string{"/data": "/data/natron", "": "/home/ann/.local/share/natron", "relative": "/home/ann/.local/share/natron"} {
		t.Setenv("XDG_DATA_HOME", base)
		if got, err := xdgFolder("XDG_DATA_HOME", ".local/share"); err != nil || got != want {
			t.Errorf("with %q got %q, %v", base, got, err)
		}
	}
}

func TestDropInsMergeWithEachOtherAndReplaceTheMainEntry(t *testing.T) {
	dir := folder(t, files{
		"master":               "a: {lost: 1}\nkept: 1\nlast: main\ninclude: [extra/one, absent]",
		"master.d/20.conf":     "a: {list: [y, z, {k: 1}], two: 2}\nlast: drop-in",
		"master.d/10.conf":     "a: {list: [x, y, {k: 1}], one: 1}",
		"master.d/.#10.conf":   "[",
		"master.d/30.conf.bak": "[",
		"master.d/40.conf/x":   "[",
		"extra/one":            "last: one\ninclude: tw?",
		"extra/two":            "last: two",
	})
	var reader Reader
	m, err := reader.Read(dir, "master", "master.d/*.conf")
	if err != nil {
		t.Fatal(err)
	}
	if got := value.Repr(m); got != "{'a': {'list': ['x', 'y', {'k': 1}, 'z'], 'one': 1, 'two': 2}, 'kept': 1, 'last': 'two'}" {
		t.Errorf("got %s", got)
	}
	if got := m.Pos("last").String(); got != dir+"/extra/two:1" {
		t.Errorf("last came from %s", got)
	}
	if len(reader.Warnings) != 1 || !strings.Contains(reader.Warnings[0], "master:4: the included file") {
		t.Errorf("got the warnings %q", reader.Warnings)
	}
}

func TestFileIncludedTwiceIsNoLoop(t *testing.T) {
	m, err := Read(folder(t, files{"master": "default_include: [a, b]", "a": "include: c", "b": "include: c", "c": "x: [1]"}), "master", "")
	if err != nil || value.Repr(m) != "{'x': [1]}" {
		t.Errorf("got %s, %v", value.Repr(m), err)
	}
}

func TestBadMasterFilesAreRefusedWithFileAndLine(t *testing.T) {
	for want, contents := range map[string]files{
		"master.d/a.conf:2: invalid YAML":      {"master.d/a.conf": "a:\n\tb: 1"},
		"makes a loop":                         {"master": "include: a", "a": "include: b", "b": "include: master"},
		"master:1: include takes":              {"master": "include: {a: b}"},
		"not a valid pattern":                  {"master": "include: 'a['"},
		`master:2: unknown setting "bus_prot"`: {"master": "\nbus_prot: 1"},
		"master:1: bus_port must be between":   {"master": "bus_port: 70000"},
		"master:1: bus_port must be a whole":   {"master": "bus_port: any"},
		"master:1: advertise: expected HOST":   {"master": "advertise: nats://host"},
		"master:1: unknown log level":          {"master": "log_level: loud"},
	} {
		_, err := LoadMaster(folder(t, contents))
		wantError(t, err, want)
	}
}

func TestSaltMasterFileLoads(t *testing.T) {
	dir := folder(t, files{"master": `
interface: 10.0.0.5
publish_port: 4505
worker_threads: 8
log_level: WARNING
file_roots: {base: [/srv/salt]}
rest_cherrypy: {port: 8000}
presence_events: True
secrets: {driver: env}
ssh_username: admin
team: ops
`, "master.d/natron.conf": "root_dir: data\nbus_port: 0\nadvertise: salt.example.net"})
	got, err := LoadMaster(dir)
	want := Master{
		Dir: dir, RootDir: dir + "/data", Interface: "10.0.0.5", Advertise: "salt.example.net", LogLevel: "warn", KeepJobs: 24 * time.Hour,
		Warnings: []string{dir + `/master:11: unknown setting "team"`}, Options: got.Options,
		Trees: Trees{FileRoots: map[string][]string{"base": {"/srv/salt"}}, PillarRoots: map[string][]string{"base": {"/srv/pillar", "/srv/spm/pillar"}}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestStrictFalseMakesANearMissAWarning(t *testing.T) {
	m, err := LoadMaster(folder(t, files{"master": "interfcae: x\nstrict: False"}))
	if err != nil || len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0], `did you mean "interface"?`) {
		t.Errorf("got %q, %v", m.Warnings, err)
	}
}

func TestMinionReadsMastersAndGrains(t *testing.T) {
	m, err := LoadMinion(folder(t, files{
		"minion": "root_dir: /opt\nmaster: [salt, 'b:5000', '2001:db8::1']\nmaster_port: 4506\nstartup_states: highstate\ngrains: {role: web, disk: {gb: 2}}",
		"grains": "role: db\nrack: 4\ndisk: {kind: ssd}",
	}))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(m.Masters, []string{"salt:4222", "b:5000", "[2001:db8::1]:4222"}) || m.DataDir() != "/opt/var/lib/natron/minion" || len(m.Warnings) != 0 {
		t.Errorf("got %+v", m)
	}
	if got := value.Repr(m.Grains); got != "{'role': 'web', 'rack': 4, 'disk': {'kind': 'ssd', 'gb': 2}}" {
		t.Errorf("got the grains %s", got)
	}
}

func TestMinionID(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for want, contents := range map[string]files{
		host:            nil,
		"007":           {"minion": "id: 007", "minion_id": "other"},
		"noted":         {"minion_id": "noted\r\n"},
		"a.example.net": {"minion": "id: a\nappend_domain: example.net"},
		"b.example.net": {"minion": "id: b.example.net\nappend_domain: example.net"},
		"c.":            {"minion": "id: c.\nappend_domain: example.net"},
	} {
		if m, err := LoadMinion(folder(t, contents)); err != nil || m.ID != want {
			t.Errorf("got %q, %v; want %q", m.ID, err, want)
		}
	}
}

func TestHostPort(t *testing.T) {
	for address, want := range map[string]string{
		"salt": "salt:4222", " salt:080 ": "salt:80", "192.0.2.1": "192.0.2.1:4222", "::1": "[::1]:4222", "[::1]": "[::1]:4222",
		"[::1]:1": "[::1]:1", "fe80::1%eth0": "[fe80::1%eth0]:4222",
		"": "", ":1": "", "a:": "", "a:0": "", "a:65536": "", "a:b:c": "", "a b": "", "a,b": "", "[::1": "", "nats://a": "", "u:p@a": "",
	} {
		if got, err := HostPort(address, 4222); got != want || (err != nil) != (want == "") {
			t.Errorf("HostPort(%q) = %q, %v; want %q", address, got, err, want)
		}
	}
}

func BenchmarkLoadMaster(b *testing.B) {
	dir := folder(b, files{"master": "root_dir: data\nbus_port: 4333\nfile_roots: {base: [/srv/salt]}", "master.d/a.conf": "auto_accept: True"})
	for b.Loop() {
		if _, err := LoadMaster(dir); err != nil {
			b.Fatal(err)
		}
	}
}

func TestFeaturesThatNatronLacksAreNeverPassedOverInSilence(t *testing.T) {
	master, err := LoadMaster(folder(t, files{"master": "auto_accept: False\nengines: [{a: b}]\n"}))
	if err != nil || len(master.Warnings) != 1 || !strings.Contains(master.Warnings[0], "master:2: engines is not supported") {
		t.Errorf("warnings %q, %v", master.Warnings, err)
	}
	_, err = LoadMaster(folder(t, files{"master": "bus_urls: ['nats://user:secret@a']\n"}))
	wantError(t, err, "master:1: bus_urls: the port must be")
}

func TestJobsAreKeptForEitherOfSaltsSettings(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"keep_jobs: 2": 2 * time.Hour, "keep_jobs: 2\nkeep_jobs_seconds: 90": 90 * time.Second, "keep_jobs_seconds: 0": 0, "keep_jobs_seconds:": 24 * time.Hour,
	} {
		if master, err := LoadMaster(folder(t, files{"master": text})); err != nil || master.KeepJobs != want {
			t.Errorf("%q: %v, %v", text, master.KeepJobs, err)
		}
	}
	_, err := LoadMaster(folder(t, files{"master": "keep_jobs_seconds: -1"}))
	wantError(t, err, "master:1: keep_jobs_seconds must")
}

func TestEveryWayOfSavingGivesTheSameMinion(t *testing.T) {
	for form, save := range plaintexttest.Forms() {
		minion, err := LoadMinion(folder(t, files{
			"minion_id": save("\nzoë \nold\n"), "grains": save("a: é\nb: 2\n"), "minion.d/m.conf": save("master:\n  - m\n"),
		}))
		if got := fmt.Sprint(minion.ID, minion.Masters, value.Repr(minion.Grains)); err != nil || got != "zoë[m:4222]{'a': 'é', 'b': 2}" {
			t.Errorf("%s: got %s, %v", form, got, err)
		}
	}
	_, err := LoadMinion(folder(t, files{"minion_id": "zo\xeb\n"}))
	wantError(t, err, "minion_id:1: this id is not UTF-8")
}

func TestAWildcardSkipsBackupsThatItDoesNotName(t *testing.T) {
	contents := files{"master": "include: [more/*, 'kept/*.bak']", "more/a": "bus_port: 1", "kept/b.bak": "advertise: m"}
	for _, name := range []string{"a~", "a.bak", "a.orig", "a.dpkg-old", "a.rpmnew", "#a#", ".a.swp"} {
		contents["more/"+name] = "bus_port: 2\ninterface: stale"
	}
	master, err := LoadMaster(folder(t, contents))
	if err != nil || master.BusPort != 1 || master.Interface != "" || master.Advertise != "m" {
		t.Errorf("got %+v, %v", master, err)
	}
}
