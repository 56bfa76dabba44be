package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/testenv"
)

// writeStates writes bench.sls, whose states touch only $DIR/out. Of each five, one is a folder,
// three are files with a template each, and one is a command that a shell test guards.
func writeStates(m *e2e.Master, count int) {
	files := map[string]string{"states/bench.sls": fmt.Sprintf(`{%% for i in range(%d) %%}
$DIR/out/{{ i }}:
  file.directory:
    - makedirs: True
    - mode: '0755'
{%% for j in range(3) %%}
$DIR/out/{{ i }}/{{ j }}.conf:
  file.managed:
    - source: salt://templates/{{ i }}-{{ j }}.conf
    - template: jinja
    - mode: '0644'
    - context: {port: {{ 8000 + i }}}
    - require:
      - file: $DIR/out/{{ i }}
{%% endfor %%}
touch $DIR/out/{{ i }}/done:
  cmd.run:
    - unless: test -e $DIR/out/{{ i }}/done
{%% endfor %%}
`, count/5)}
	for i := range count / 5 * 3 {
		name := fmt.Sprintf("%d-%d.conf", i/3, i%3)
		files["states/templates/"+name] = "# " + name + `
host = {{ grains['id'] }}
{% for n in range(10) %}listen_{{ n }} = {{ port + n }}
{% endfor %}`
	}
	m.Write(files)
}

// applier applies bench.sls and returns the results as a JSON document with one minion in it.
type applier func() string

func natronApplier(m *e2e.Master) applier {
	return func() string { return m.Run("exec", "--out=json", "m1", "state.apply", "bench").Out }
}

// saltApplier returns nil where there is no Salt. It keeps Salt's own files in the master's folder.
func saltApplier(b *testing.B, m *e2e.Master) applier {
	program, err := exec.LookPath("salt-call")
	if err != nil || filepath.Base(testenv.Must(filepath.EvalSymlinks(program))) == "natron-minion" {
		return nil
	}
	m.Write(map[string]string{"salt/minion": "id: m1\nroot_dir: $DIR/salt\nenable_fqdns_grains: False\nfile_roots: {base: [$DIR/states]}\npillar_roots: {base: []}\n"})
	return func() string {
		var complaints strings.Builder
		command := exec.CommandContext(b.Context(), program, "--local", "-c", filepath.Join(m.Dir, "salt"), "--out=json", "state.apply", "bench")
		command.Stderr = &complaints
		output, err := command.Output()
		if err != nil {
			b.Fatalf("salt-call: %v\n%.2000s\n%.2000s", err, output, complaints.String())
		}
		return string(output)
	}
}

type stateTimes struct{ first, unchanged times }

// timeStates empties $DIR/out before each first run, which several unchanged runs follow.
func timeStates(b *testing.B, m *e2e.Master, apply applier, count, firstRuns, unchangedRuns int) (t stateTimes) {
	if apply == nil {
		return t
	}
	var output string
	for range firstRuns {
		if err := os.RemoveAll(filepath.Join(m.Dir, "out")); err != nil {
			b.Fatal(err)
		}
		t.first.record(func() { output = apply() })
		checkResults(b, output, count, count)
	}
	for range unchangedRuns {
		t.unchanged.record(func() { output = apply() })
		checkResults(b, output, count, 0)
	}
	return t
}

func checkResults(b *testing.B, output string, wantGood, wantChanged int) {
	b.Helper()
	var minions map[string]map[string]struct {
		Result  bool
		Changes map[string]json.RawMessage
	}
	if err := json.Unmarshal([]byte(output), &minions); err != nil {
		b.Fatalf("%v\n%.2000s", err, output)
	}
	good, changed := 0, 0
	for _, states := range minions {
		for _, state := range states {
			if state.Result {
				good++
			}
			if len(state.Changes) > 0 {
				changed++
			}
		}
	}
	if good != wantGood || changed != wantChanged {
		b.Fatalf("%d states succeeded and %d made changes, want %d and %d", good, changed, wantGood, wantChanged)
	}
}

func measureStates(b *testing.B, r *report) {
	var unchanged []times
	for _, c := range []struct{ count, saltRuns int }{{100, 3}, {1000, 1}} {
		m := startMaster(b)
		addMinions(m, 1, 1)
		writeStates(m, c.count)
		natron := timeStates(b, m, natronApplier(m), c.count, 5, 11)
		salt := timeStates(b, m, saltApplier(b, m), c.count, c.saltRuns, c.saltRuns)
		r.add(timed(fmt.Sprint(c.count, " states, first run"), natron.first).beside("Salt", salt.first, natron.first, 0))
		r.add(timed(fmt.Sprint(c.count, " states, unchanged"), natron.unchanged).beside("Salt", salt.unchanged, natron.unchanged, 40))
		unchanged = append(unchanged, natron.unchanged)
	}
	growth := unchanged[1].over(unchanged[0])
	r.add(row{what: "Unchanged, 1000 states over 100", natron: fmt.Sprintf("%.1fx", growth), goal: "10x at most", met: growth <= 10})
	r.note("Salt is measured if salt-call is on PATH. It runs with --local, which spares it the master that Natron goes through.")
}
