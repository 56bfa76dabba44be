package reactor_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

const failed = "natron/reactor/failed"

// rig is a master with the minion m1, and the profile `box` on a stub cloud.
type rig struct {
	*mastertest.Master
	t     *testing.T
	cloud *stubcloud.Cloud
}

func newRig(t *testing.T, files map[string]string) *rig {
	t.Parallel()
	all := map[string]string{
		"cloud.providers": "stub: {driver: stub, deploy: False, wait_for_ip_interval: 0.02, listing_lag: 0}\n",
		"cloud.profiles":  "box: {provider: stub, size: small}\n",
		"echo.sls":        "echo: {local.test.echo: [tgt: m1, arg: ['{{ tag }}']]}",
	}
	maps.Copy(all, files)
	r := &rig{t: t, cloud: &stubcloud.Cloud{}}
	r.Master = mastertest.Start(t, all, r.cloud.Kind("stub"))
	t.Cleanup(r.join(mastertest.NewMinion("m1")))
	return r
}

func (r *rig) join(minion mastertest.Minion) (stop func()) {
	return testenv.Must(r.Join(r.t.Context(), minion, r.t.TempDir()))
}

func (r *rig) restart() {
	r.Close()
	r.Master = mastertest.Resume(r.t, r.Settings.Dir, r.cloud.Kind("stub"))
}

func (r *rig) configure(text string) {
	if err := mastertest.WriteFiles(r.Settings.Dir, map[string]string{"master": text}); err != nil {
		r.t.Fatal(err)
	}
}

// send has m1 send an event, and returns once that is stored.
func (r *rig) send(tag string, keywords ...string) {
	r.t.Helper()
	call := client.Call{Target: "m1", Function: "event.send", Args: value.Strings([]string{tag})}
	_, call.Kwargs = value.ParseArguments(keywords, nil)
	for outcome, err := range r.Client.Run(r.t.Context(), call, client.Rollout{}) {
		if err != nil || outcome.Value != value.Bool(true) {
			r.t.Fatalf("event.send: %v, %v", outcome, err)
		}
	}
}

func (r *rig) run(function string, words ...string) {
	r.t.Helper()
	call := client.MasterCall{Function: function}
	call.Args, call.Kwargs = value.ParseArguments(words, nil)
	if result, err := r.Client.Runner(r.t.Context(), call); err != nil || result.Retcode != 0 {
		r.t.Fatalf("%s: %v, %v", function, value.Repr(result.Value), err)
	}
}

func (r *rig) events(pattern string) (events []client.Event) {
	r.t.Helper()
	for event, err := range r.Client.Events(r.t.Context(), client.EventQuery{Pattern: pattern, Since: time.Hour, StoredOnly: true}) {
		if err != nil {
			r.t.Fatal(err)
		}
		events = append(events, event)
	}
	return events
}

func (r *rig) await(pattern string, count int) (events []client.Event) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint("there are ", count, " of ", pattern), func() bool {
		events = r.events(pattern)
		return len(events) >= count
	})
	return events
}

// jobs returns the first argument of each of the reactor's jobs, in the order of their start.
func (r *rig) jobs() (arguments []string) {
	for _, event := range r.events("salt/job/*/new") {
		if job := event.GetJob(); job.GetUser() == "Reactor" && job.GetFun() != "test.ping" {
			arguments = append(arguments, value.Text(value.ListFromProto(job.GetArg()).Items[0]))
		}
	}
	return arguments
}

// settle waits until the reactor has nothing to do.
func (r *rig) settle() {
	r.t.Helper()
	testenv.Eventually(r.t, "the backlog is empty", func() bool {
		status := testenv.Must(r.Client.ReactorStatus(r.t.Context()))
		return status.GetWaiting()+status.GetInProgress() == 0
	})
}

// wantJobs waits for the jobs, and then checks that there are no more.
func (r *rig) wantJobs(want ...string) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint(len(want), " jobs have started"), func() bool { return len(r.jobs()) >= len(want) })
	r.settle()
	if got := r.jobs(); strings.Join(got, " ") != strings.Join(want, " ") {
		r.t.Errorf("the reactor started %q, want %q; failures: %s", got, want, r.failures(0))
	}
}

// failures waits for a number of them, and describes all.
func (r *rig) failures(count int) (text string) {
	r.t.Helper()
	for _, event := range r.await(failed, count) {
		var failure struct {
			Tag   string `salt:"tag"`
			File  string `salt:"file"`
			Line  int    `salt:"line"`
			Cause string `salt:"cause"`
		}
		if err := value.Decode(event.Data(), &failure); err != nil {
			r.t.Fatal(err)
		}
		text += fmt.Sprintf("%s %s:%d %s\n", failure.Tag, strings.TrimPrefix(failure.File, r.Settings.Dir+"/"), failure.Line, failure.Cause)
	}
	return text
}
