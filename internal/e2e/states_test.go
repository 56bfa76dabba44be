package e2e

import (
	"maps"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

// site returns a master's files with a small tree of states and pillar, and more files.
func site(more map[string]string) map[string]string {
	files := map[string]string{
		"cloud.providers":   "hosts: {driver: saltify}\nhere: {driver: local}\n",
		"cloud.profiles":    "metal: {provider: hosts}\nlocal: {provider: here}\n",
		"master":            "file_roots: {base: [states]}\npillar_roots: {base: [pillar]}\n",
		"pillar/top.sls":    "base:\n  'G@role:cache': [cache]\n",
		"pillar/cache.sls":  "cache: {gigabytes: 6, password: hunter2}\n",
		"states/top.sls":    "base:\n  'role:cache':\n    - match: grain\n    - cache\n",
		"states/cache/conf": "{% from 'cache/map.jinja' import cache %}{{ grains.id }} {{ cache.gigabytes * 1024 ** 3 }} {{ cache.port }}\n",
		"states/cache/map.jinja": `
{%- set cache = salt['grains.filter_by']({'default': {'port': 11211}}, merge=salt['pillar.get']('cache')) %}`,
		"states/cache/init.sls": `
/etc/cache/conf:
  file.managed: [source: salt://cache/conf, template: jinja, makedirs: True, mode: 640]
restart:
  cmd.run: [name: echo restarted >>/etc/cache/log, onchanges: [file: /etc/cache/conf]]
`,
	}
	maps.Copy(files, more)
	return files
}

func TestNewMachineComesUpConfiguredAlsoOnA32BitCPU(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Kind: testhost.Busybox, Arch: "armv7"})
	const settings = "minion: {startup_states: highstate, grains: {role: cache}}"
	m := Start(t, site(map[string]string{"map": "metal:\n" + Entry("pi", host, settings)}))
	m.Run("cloud", "-y", "-m", "map")
	testenv.Eventually(t, "the highstate has run", func() bool { return host.Run(t, "cat /etc/cache/log || true") == "restarted\n" })
	equal(t, "the file", host.Run(t, "cat /etc/cache/conf; stat -c %a /etc/cache/conf"), "pi 6442450944 11211\n640\n")
	if strings.Contains(m.Log()+m.Run("events", "--since=1h", "--no-follow").Out, "hunter2") {
		t.Error("the pillar shows in the master's log or in an event")
	}
}

func TestStartActionOfADependantWaitsForTheHighstateThatItRequires(t *testing.T) {
	t.Parallel()
	m := Start(t, site(map[string]string{
		"map": `local:
- app: {isolate: False, requires: [db], start_action: state.highstate}
- db: {isolate: False, start_action: state.highstate}
`,
		"states/top.sls":   "base: {'*': [order]}",
		"states/order.sls": "a: {cmd.run: [name: \"sleep {{ 1 if grains.id == 'db' else 0 }}; echo {{ grains.id }} >>$DIR/order\"]}",
	}))
	m.Run("cloud", "-y", "-P", "-m", "map")
	equal(t, "the order", shell(m, "app", "cat "+m.Dir+"/order"), "db\napp")
	m.Run("cloud", "-d", "-y", "app", "db")
}

func TestExecPrintsAHighstateAsSaltDoesAndFailsWithIt(t *testing.T) {
	t.Parallel()
	m := Start(t, site(map[string]string{
		"states/fails.sls":   "a: {cmd.run: [name: exit 3]}\nb: {test.nop: [require: [a]]}",
		"states/missing.sls": "/etc/first: {file.managed: [contents: x]}\n/etc/kept: {file.managed: [contents: {{ pillar.cache.pasword }}]}",
		"states/empty.sls":   "/etc/kept: {file.managed: [contents_pillar: 'cache:pasword']}",
		"states/lacks.sls":   "a: {test.nop: [peers: {{ salt['publish.publish']('*', 'network.ip_addrs') }}]}",
		"states/event.sls":   "a: {test.succeed_with_changes: [fire_event: cache/ready]}",
	}))
	m.Run("cloud", "-p", "local", "box", "grains={role: cache}")
	defer m.Run("cloud", "-d", "-y", "box")
	testenv.WantText(t, m.Run("exec", "box", "state.apply", "test=True").Out, "      Result: None\n", "Succeeded: 2 (unchanged=2, changed=2)")
	testenv.WantText(t, m.Run("exec", "box", "state.apply").Out,
		"box:\n----------\n          ID: /etc/cache/conf\n    Function: file.managed\n      Result: True\n",
		"Summary for box\n------------\nSucceeded: 2 (changed=2)\nFailed:    0\n------------\nTotal states run:     2\n")
	m.Write(map[string]string{"pillar/cache.sls": "cache: {gigabytes: 1}"})
	testenv.WantText(t, m.Run("exec", "box", "state.highstate").Out, "-box 6442450944 11211\n", "+box 1073741824 11211\n")
	testenv.WantText(t, m.Run("exec", "box", "state.apply").Out, "Succeeded: 2\n")

	failed := m.Expect(1, "exec", "box", "state.apply", "fails")
	testenv.WantText(t, failed.Out+failed.Err, "One or more requisite failed: fails.a", "Failed:    2", "ERROR: Minions returned with non-zero exit code")

	shell(m, "box", "echo old >/etc/kept")
	testenv.WantText(t, m.Expect(1, "exec", "box", "state.apply", "missing").Out, "Data failed to compile", "missing.sls:2", "pasword")
	testenv.WantText(t, m.Expect(1, "exec", "box", "state.apply", "empty").Out, "cache:pasword")
	equal(t, "after a missing key", shell(m, "box", "cat /etc/kept; test ! -e /etc/first"), "old")

	testenv.WantText(t, m.Expect(1, "exec", "box", "state.apply", "lacks").Out, "lacks.sls:1", "publish.publish")

	m.Run("exec", "box", "state.apply", "event")
	fired := m.Run("events", "salt/state_result/box/cache/ready", "--since=1h", "--no-follow", "--out=json")
	equal(t, "the event's result", fired.Field("data", "data", "ret", "result"), value.Value(value.Bool(true)))
}

func TestStatesSeeGrainsAssignedOnTheMasterOrWrittenOnTheHost(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Kind: testhost.Busybox})
	m := Start(t, site(map[string]string{"states/rack.sls": `
/etc/natron/grains: {file.managed: [contents: 'rack: 7', reload_grains: True]}
/etc/rack: {file.managed: [source: salt://rack, template: jinja]}
`, "states/rack": "{{ grains.rack }}"}))
	m.Run(deployTo("box", host)...)
	m.Run("key", "--grains", "box", "role=cache")
	m.Run("exec", "box", "state.apply")
	equal(t, "the file", host.Run(t, "cat /etc/cache/conf"), "box 6442450944 11211\n")
	m.Run("key", "--grains", "box", "role=None")
	equal(t, "the withdrawn grain", value.Text(m.Exec("box", "grains.get", "role")), "")

	m.Run("exec", "box", "state.apply", "rack")
	equal(t, "the grain of the same run", host.Run(t, "cat /etc/rack"), "7")
	host.Run(t, "echo 'rack: 8' >/etc/natron/grains")
	m.Run("exec", "box", "saltutil.refresh_grains")
	m.Run("exec", "-G", "rack:8", "test.ping")

	m.Run("key", "--grains", "box", "role=db")
	host.Stop()
	m.Restart()
	testenv.WantText(t, m.Expect(1, "exec", "-G", "role:db", "state.apply").Out, "box", "Not connected")
}

func TestSaltCallGoesThroughTheMasterTakesTurnsWithJobsAndLeavesWithTheMinion(t *testing.T) {
	t.Parallel()
	bare := testhost.Start(t, testhost.Options{})
	salted := testhost.Start(t, testhost.Options{Setup: "echo 'echo Salt' >/usr/bin/salt-call; chmod +x /usr/bin/salt-call"})
	m := Start(t, site(map[string]string{
		"map":             "metal:\n" + Entry("bare", bare, "grains: {role: cache}") + Entry("salted", salted),
		"states/turn.sls": "a: {cmd.run: [name: 'echo in >>/turns; until [ -e /go ]; do sleep 0.05; done; echo out >>/turns', timeout: 120]}",
	}))
	m.Run("cloud", "-y", "-P", "-m", "map")
	equal(t, "Salt's own", salted.Run(t, "salt-call"), "Salt\n")
	testenv.WantText(t, bare.Run(t, "salt-call state.apply"), "Summary for local", "Succeeded: 2 (changed=2)")
	equal(t, "the file", bare.Run(t, "cat /etc/cache/conf"), "bare 6442450944 11211\n")
	testenv.WantText(t, bare.Run(t, "su plain -c 'env -i /usr/local/bin/salt-call --local test.ping'"), "True")

	job := m.Command("exec", "bare", "state.apply", "turn")
	testenv.Must(job, job.Start())
	testenv.Eventually(t, "the job runs", func() bool { return bare.Run(t, "cat /turns || true") == "in\n" })
	bare.Run(t, "salt-call state.apply turn >/call.log 2>&1 </dev/null &")
	testenv.Eventually(t, "the call waits", func() bool {
		return strings.Contains(bare.Run(t, "cat /call.log || true"), "waiting for the state run")
	})
	bare.Run(t, "touch /go")
	testenv.Must(job, job.Wait())
	testenv.Eventually(t, "the call has ended", func() bool { return strings.Contains(bare.Run(t, "cat /call.log"), "Succeeded: 1") })
	equal(t, "the turns", bare.Run(t, "cat /turns"), "in\nout\nin\nout\n")

	m.Run("cloud", "-d", "-y", "bare", "salted")
	equal(t, "Salt's own", salted.Run(t, "salt-call"), "Salt\n")
	testenv.Eventually(t, "the link is gone", func() bool { return bare.Run(t, "find /usr/local/bin -name salt-call") == "" })
}
