package runner_test

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// rig is a master called boss_master, with minions, and a stub provider whose profile is box.
type rig struct {
	*mastertest.Master
	t     *testing.T
	cloud *stubcloud.Cloud
	// stallIn, if positive, counts the listings up to one that never ends.
	stallIn atomic.Int32
	// dir is the configuration folder, and stands for DIR in the files.
	dir string
	// stop ends a minion, by id.
	stop    map[string]func()
	minions map[string]mastertest.Minion
}

func newRig(t *testing.T, files map[string]string, ids ...string) *rig {
	t.Parallel()
	r := &rig{t: t, cloud: &stubcloud.Cloud{}, dir: t.TempDir(), stop: map[string]func(){}, minions: map[string]mastertest.Minion{}}
	all := map[string]string{
		"master":          "id: boss_master\nfile_roots: {base: [DIR/salt]}\npillar_roots: {base: [DIR/pillar]}\nvault_token: masters-secret\n",
		"cloud.providers": "stub: {driver: stub, deploy: False, wait_for_ip_interval: 0.02}\n",
		"cloud.profiles":  "box: {provider: stub, size: small}\n",
	}
	maps.Copy(all, files)
	for name, text := range all {
		all[name] = strings.ReplaceAll(text, "DIR", r.dir)
	}
	if err := mastertest.WriteFiles(r.dir, all); err != nil {
		t.Fatal(err)
	}
	r.Master = mastertest.Resume(t, r.dir, r.driver())
	for _, id := range ids {
		r.minions[id] = mastertest.NewMinion(id)
		r.stop[id] = testenv.Must(r.Join(t.Context(), r.minions[id], filepath.Join(r.dir, "minion-"+id)))
		t.Cleanup(r.stop[id])
	}
	return r
}

type stallingCloud struct {
	*stubcloud.Cloud
	stallIn *atomic.Int32
}

func (c stallingCloud) List(ctx context.Context, detail cloud.Detail) ([]*pb.Instance, error) {
	if c.stallIn.Add(-1) == 0 {
		<-ctx.Done()
	}
	return c.Cloud.List(ctx, detail)
}

func (r *rig) driver() cloud.Kind {
	kind := r.cloud.Kind("stub")
	kind.Open = func(*value.Map, cloud.Environment) (cloud.Driver, error) {
		return stallingCloud{r.cloud, &r.stallIn}, nil
	}
	return kind
}

func (r *rig) restart() {
	r.Close()
	r.Master = mastertest.Resume(r.t, r.dir, r.driver())
}

// operator returns a client with the operate role.
func (r *rig) operator() *client.Client {
	credential := testenv.Must(r.Client.Issue(r.t.Context(), client.Access{Name: "olga", Role: pb.Role_ROLE_OPERATE}))
	operator := testenv.Must(client.Connect(credential))
	r.t.Cleanup(operator.Close)
	return operator
}

func call(function string, words ...string) client.MasterCall {
	args, kwargs := value.ParseArguments(words, nil)
	return client.MasterCall{Function: function, Args: args, Kwargs: kwargs}
}

func once(call client.MasterCall) client.MasterCall {
	call.Once = "key"
	return call
}

// result is how a run ended.
type result struct {
	client.RunnerResult
	t *testing.T
}

func (r *rig) runAs(ctx context.Context, who *client.Client, code int, call client.MasterCall) result {
	r.t.Helper()
	ended, err := who.Runner(ctx, call)
	if err != nil || ended.Retcode != code {
		r.t.Fatalf("%s ended with code %d, want %d: %v\n%.3000s", call.Function, ended.Retcode, code, err, value.Repr(value.NewList(value.String(ended.JID), orNone(ended.Value))))
	}
	return result{ended, r.t}
}

func orNone(v value.Value) value.Value {
	if v == nil {
		return value.None{}
	}
	return v
}

func (r *rig) run(code int, function string, words ...string) result {
	r.t.Helper()
	return r.runAs(r.t.Context(), r.Client, code, call(function, words...))
}

func (r *rig) start(call client.MasterCall) string {
	return testenv.Must(r.Client.StartRunner(r.t.Context(), call))
}

// at returns the text of what lies at a path whose steps end in "/".
func (r result) at(path string) string {
	r.t.Helper()
	if path == "" {
		return value.Text(r.Value)
	}
	found, ok := value.Traverse(r.Value, path, "/")
	if !ok {
		r.t.Fatalf("no %s in %s", path, value.Text(r.Value))
	}
	return value.Text(found)
}

func (r result) want(path, text string) {
	r.t.Helper()
	if got := r.at(path); got != text {
		r.t.Errorf("%s is %s, want %s", path, got, text)
	}
}

// state returns the result of an orchestration's state, by ID.
func (r result) state(id string) result {
	r.t.Helper()
	all, _ := value.Traverse(r.Value, "data/boss_master", "/")
	states, _ := all.(*value.Map)
	for state := range states.All() {
		if strings.Contains(state.KeyText(), "_|-"+id+"_|-") {
			return result{client.RunnerResult{Value: state.Value}, r.t}
		}
	}
	r.t.Fatalf("no state %s in %s", id, value.Text(r.Value))
	return r
}

func (r *rig) events(pattern string) (all []client.Event) {
	for event, err := range r.Client.Events(r.t.Context(), client.EventQuery{Pattern: pattern, Since: 1 << 42, StoredOnly: true}) {
		all = append(all, testenv.Must(event, err))
	}
	return all
}

func (r *rig) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(text)
}

func (r *rig) write(name, text string) {
	if err := mastertest.WriteFiles(r.dir, map[string]string{name: text}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) awaitFile(name, text string) {
	r.t.Helper()
	testenv.Eventually(r.t, name+" has "+text, func() bool { return strings.Contains(r.file(name), text) })
}

// command runs salt-run, and returns all that it printed.
func (r *rig) command(code int, words ...string) string {
	r.t.Helper()
	var out bytes.Buffer
	if got := cli.Main(r.t.Context(), append([]string{"salt-run", "-c", r.dir}, words...), cli.Streams{Out: &out, Err: &out}); got != code {
		r.t.Errorf("salt-run %v exited with %d, want %d:\n%s", words, got, code, &out)
	}
	return out.String()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
