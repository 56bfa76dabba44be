package fleettest

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

type files = map[string]string

type fleet struct {
	*mastertest.Master
	t   *testing.T
	dir string
}

func start(t *testing.T, tree files) *fleet {
	t.Parallel()
	tree["master"] += "\nfile_roots: {base: [states]}\npillar_roots: {base: [pillar]}\n"
	f := &fleet{t: t, dir: t.TempDir()}
	f.write(tree)
	f.resume()
	return f
}

func (f *fleet) resume() { f.Master = mastertest.Resume(f.t, f.dir) }

func (f *fleet) write(tree files) {
	if err := mastertest.WriteFiles(f.dir, tree); err != nil {
		f.t.Fatal(err)
	}
}

type minion struct {
	mastertest.Minion
	dir  string
	stop func()
}

// join runs a minion with these options, and with the grains assigned to it, both in YAML.
func (f *fleet) join(id, options, assigned string) *minion {
	m := &minion{Minion: mastertest.NewMinion(id), dir: f.t.TempDir()}
	m.Options, m.Key.Grains = executiontest.Map(f.t, options), value.MapToProto(executiontest.Map(f.t, assigned))
	m.stop = testenv.Must(f.Join(f.t.Context(), m.Minion, m.dir))
	f.t.Cleanup(func() { m.stop() })
	return m
}

func (f *fleet) restart(m *minion) {
	m.stop()
	m.stop = testenv.Must(f.Run(m.Minion, m.dir))
	f.await(m)
}

func (f *fleet) await(m *minion) {
	testenv.Eventually(f.t, m.ID+" answers", func() bool { return f.Worker.Fleet.Ping(f.t.Context(), m.Key) == nil })
}

func (f *fleet) send(id, function string, words ...string) *client.Job {
	call := client.Call{Target: id, Function: function}
	call.Args, call.Kwargs = value.ParseArguments(words, nil)
	job := testenv.Must(f.Client.Start(f.t.Context(), call))
	f.t.Cleanup(job.Close)
	return job
}

func (f *fleet) result(job *client.Job) (last client.Outcome) {
	for outcome, err := range job.Outcomes(f.t.Context(), time.Second) {
		last = testenv.Must(outcome, err)
	}
	return last
}

func (f *fleet) text(id, function string, words ...string) string {
	return value.Text(f.result(f.send(id, function, words...)).Value)
}

func (f *fleet) want(expected, id, function string, words ...string) {
	f.t.Helper()
	if got := f.text(id, function, words...); got != expected {
		f.t.Errorf("%s %s %q:\n got %s\nwant %s", id, function, words, got, expected)
	}
}

// lines counts those of a file that may not exist yet.
func lines(path string) int {
	data, _ := os.ReadFile(path)
	return strings.Count(string(data), "\n")
}

func (f *fleet) awaitLines(path string, least int) {
	f.t.Helper()
	testenv.Eventually(f.t, path+" grows", func() bool { return lines(path) >= least })
}
