package cloud_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

const stubFiles = "stub: {driver: stub, token: provider-secret, deploy: False, wait_for_ip_interval: 0.02}\n"

// rig is a master with one stub provider, whose profile is `box`.
type rig struct {
	*mastertest.Master
	t     *testing.T
	cloud *stubcloud.Cloud
}

func newRig(t *testing.T, stub *stubcloud.Cloud, files map[string]string) *rig {
	all := map[string]string{"cloud.providers": stubFiles, "cloud.profiles": "box: {provider: stub, size: small}\n"}
	for name, text := range files {
		all[name] = text
	}
	return &rig{mastertest.Start(t, all, stub.Kind("stub")), t, stub}
}

func (r *rig) restart() {
	r.Close()
	r.Master = mastertest.Resume(r.t, r.Settings.Dir, r.cloud.Kind("stub"))
}

func (r *rig) request(command string) *pb.CloudRequest {
	return testenv.Must(cli.CloudRequest(strings.Fields(strings.ReplaceAll(command, "-m ", "-m "+r.Settings.Dir+"/"))))
}

func (r *rig) start(command string) *pb.CloudPlan {
	r.t.Helper()
	plan, err := r.Client.Apply(r.t.Context(), r.request(command))
	if err != nil {
		r.t.Fatalf("%s: %v", command, err)
	}
	return plan
}

// finish returns, by name, "created", "destroyed", "failed: CAUSE", or the reason for doing nothing.
func (r *rig) finish(plan *pb.CloudPlan) map[string]string {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	endings := map[string]string{}
	for _, step := range plan.GetSteps() {
		endings[step.GetName()] = step.GetReason()
	}
	for progress, err := range r.Client.Follow(ctx, plan) {
		if err != nil {
			r.t.Fatal(err)
		}
		if bus.Final(progress.Phase) && !progress.CleanUp {
			endings[progress.Step.GetName()] = strings.TrimSuffix(bus.PhaseName(progress.Phase)+": "+progress.GetFailure().GetCause(), ": ")
		}
	}
	return endings
}

// want runs a command, and checks each named machine's ending for a text: name, text, name, text...
func (r *rig) want(command string, expected ...string) {
	r.t.Helper()
	endings := r.finish(r.start(command))
	for pair := range slices.Chunk(expected, 2) {
		if !strings.Contains(endings[pair[0]], pair[1]) {
			r.t.Errorf("%s: %s ended with %q, want %q", command, pair[0], endings[pair[0]], pair[1])
		}
	}
}

func (r *rig) wantInventory(want ...string) {
	r.t.Helper()
	if got := r.cloud.Inventory(); !slices.Equal(got, want) {
		r.t.Errorf("the cloud has %q, want %q", got, want)
	}
}

func (r *rig) survey() *pb.Survey {
	return testenv.Must(r.Client.Survey(r.t.Context(), &pb.SurveyRequest{Leftovers: true}))
}

func (r *rig) events() []client.Event {
	var events []client.Event
	for event, err := range r.Client.Events(r.t.Context(), client.EventQuery{Pattern: "salt/cloud/*", Since: time.Hour, StoredOnly: true}) {
		events = append(events, testenv.Must(event, err))
	}
	return events
}

// failing returns a hook that fails one call for one machine while the switch is on.
func failing(call, machine string, cause error) (func(context.Context, string, string) error, *atomic.Bool) {
	on := new(atomic.Bool)
	on.Store(true)
	return func(_ context.Context, thisCall, thisMachine string) error {
		if on.Load() && thisCall == call && thisMachine == machine {
			return cause
		}
		return nil
	}, on
}

func TestOfManyCreatesOfOneNameAtOnceOneWinsAndTheOthersLeaveNoEvent(t *testing.T) {
	r := newRig(t, &stubcloud.Cloud{}, nil)
	var (
		racing  sync.WaitGroup
		created atomic.Int32
	)
	for range 20 {
		racing.Go(func() {
			if r.finish(r.start("-p box web1"))["web1"] == "created" {
				created.Add(1)
			}
		})
	}
	racing.Wait()
	r.wantInventory("web1 server", "web1 volume")
	if events := r.events(); created.Load() != 1 || len(events) != 3 {
		t.Errorf("%d won, with %d events", created.Load(), len(events))
	}
}

func TestFailedCreateKeepsItsMachineAndARerunFinishesThatOne(t *testing.T) {
	stub := &stubcloud.Cloud{}
	var broken *atomic.Bool
	stub.Before, broken = failing("boot", "web1", errors.New("no capacity"))
	r := newRig(t, stub, nil)
	r.want("-p box web1", "web1", "failed: no capacity")
	failed := r.survey().GetMachines()[0]
	if failure := failed.GetFailure(); failure.GetPhase() != "requesting" || len(failure.GetRemaining()) != 2 || failed.GetInstance().GetId() == "" {
		t.Errorf("listed as %v", failed)
	}
	broken.Store(false)
	r.want("-p box web1 size=large", "web1", "an earlier create left a server of size small")
	r.want("-p box web1", "web1", "created")
	if now := r.survey().GetMachines()[0]; now.GetInstance().GetId() != failed.GetInstance().GetId() || now.GetFailure() != nil {
		t.Errorf("afterwards: %v", now)
	}
	r.wantInventory("web1 server", "web1 volume")
}

func TestOnFailureDestroyRemovesWhatWasMade(t *testing.T) {
	stub := &stubcloud.Cloud{}
	stub.Before, _ = failing("make server", "web1", errors.New("over quota"))
	r := newRig(t, stub, nil)
	r.want("-p box web1 on_failure=destroy", "web1", "over quota")
	r.wantInventory()
	if machines := r.survey().GetMachines(); len(machines) != 0 {
		t.Errorf("still listed: %v", machines)
	}
}

func TestMisspeltOrUnsupportedSettingStopsTheCreateBeforeAnythingIsMade(t *testing.T) {
	r := newRig(t, &stubcloud.Cloud{}, map[string]string{"cloud.profiles": "box:\n  provider: stub\n  szie: large\n" +
		"windows:\n  provider: stub\n  use_winrm: True\n" + "agent:\n  provider: stub\n  deploy: True\n  minion:\n    mastre: x\n"})
	r.want("-p box a", "a", `cloud.profiles:3: unknown setting "szie"; did you mean "size"?`)
	r.want("-p windows a", "a", "cloud.profiles:6: use_winrm is not supported")
	r.want("-p agent a", "a", `cloud.profiles:11: unknown setting "mastre"`)
	r.wantInventory()
	if machines := r.survey().GetMachines(); len(machines) != 0 {
		t.Errorf("listed: %v", machines)
	}
}

func TestInAParallelMapAFailureSkipsOnlyItsDependantsAndARerunDoesWhatIsMissing(t *testing.T) {
	stub := &stubcloud.Cloud{}
	var quota *atomic.Bool
	stub.Before, quota = failing("make server", "db", errors.New("over quota"))
	r := newRig(t, stub, map[string]string{"fleet.map": "box:\n- lb: {requires: [app]}\n- app: {requires: [db]}\n- db\n- other\n"})
	r.want("-m fleet.map -P", "db", "over quota", "app", "requires db", "lb", "requires app", "other", "created")
	quota.Store(false)
	r.want("-m fleet.map -P", "db", "created", "app", "created", "lb", "created", "other", "Already running.")
	r.wantInventory("app server", "app volume", "db server", "db volume", "lb server", "lb volume", "other server", "other volume")
}

func TestCreatesRunOneAtATimeUnlessParallelAndThenUpToThePoolSize(t *testing.T) {
	for command, want := range map[string]int32{"-p box a b c d e f": 1, "-p box a b c d e f -P": 3} {
		var now, most, begun atomic.Int32
		stub := &stubcloud.Cloud{Before: func(_ context.Context, call, _ string) error {
			if call == "boot" {
				begun.Add(1)
				most.Store(max(most.Load(), now.Add(1)))
				testenv.Eventually(t, "the pool is full", func() bool { return begun.Load() >= want })
				time.Sleep(30 * time.Millisecond)
				most.Store(max(most.Load(), now.Load()))
				now.Add(-1)
			}
			return nil
		}}
		newRig(t, stub, map[string]string{"cloud": "pool_size: 3\n"}).want(command, "f", "created")
		if most.Load() != want {
			t.Errorf("%s: %d at once", command, most.Load())
		}
	}
}

func TestDestroyCancelsACreateAndFindsWhatItsLastRequestMade(t *testing.T) {
	asked := make(chan struct{})
	stub := &stubcloud.Cloud{Lag: 200 * time.Millisecond, After: func(ctx context.Context, call, _ string) error {
		if call != "make server" {
			return nil
		}
		close(asked)
		<-ctx.Done()
		return ctx.Err()
	}}
	r := newRig(t, stub, nil)
	create := r.start("-p box web1")
	<-asked
	r.want("-d web1", "web1", "destroyed")
	if got := r.finish(create)["web1"]; got != "failed: cancelled by a destroy" {
		t.Errorf("the create: %s", got)
	}
	r.wantInventory()
}

func TestDestroyDeletesASharedResourceThatListingsDoNotShowYet(t *testing.T) {
	r := newRig(t, &stubcloud.Cloud{Lag: time.Hour}, nil)
	r.want("-p box web1 share_volume=True", "web1", "created")
	r.want("-d web1", "web1", "destroyed")
	r.wantInventory()
}

func TestServerThatShowsUpLateAfterARepeatedRequestIsDeletedAsATwin(t *testing.T) {
	var lost atomic.Bool
	stub := &stubcloud.Cloud{Lag: 400 * time.Millisecond}
	stub.After = func(_ context.Context, call, _ string) error {
		if call == "make server" && !lost.Swap(true) {
			return cloud.ErrUnsure
		}
		if call == "boot" {
			time.Sleep(stub.Lag)
		}
		return nil
	}
	r := newRig(t, stub, nil)
	r.want("-p box web1 listing_lag=0", "web1", "created")
	r.wantInventory("web1 server", "web1 volume")
}

func TestFailedDeleteKeepsTheRecordUntilADestroyWorks(t *testing.T) {
	stub := &stubcloud.Cloud{}
	var protected *atomic.Bool
	stub.Before, protected = failing("delete volume", "web1", errors.New("protected"))
	r := newRig(t, stub, nil)
	r.want("-p box web1", "web1", "created")
	r.want("-d web1", "web1", "protected")
	r.want("-p box web1", "web1", "part of an earlier web1 remains")
	protected.Store(false)
	r.want("-d web1", "web1", "destroyed")
	r.want("-d web1", "web1", "No such machine.")
	r.wantInventory()
}

func TestKeptVolumeOutlivesItsMachineAndIsListedAsLeftOver(t *testing.T) {
	r := newRig(t, &stubcloud.Cloud{}, nil)
	r.want("-p box web1 keep_volume=True", "web1", "created")
	r.want("-d web1", "web1", "destroyed")
	r.wantInventory("web1 volume")
	if survey := r.survey(); len(survey.GetLeftovers()) != 1 || len(survey.GetMachines()) != 0 {
		t.Errorf("listed: %v", survey)
	}
}

func TestHardMapSparesStrangersAndANameThatFitsTwoIsRefused(t *testing.T) {
	r := newRig(t, &stubcloud.Cloud{}, map[string]string{"cloud": "enable_hard_maps: True\n", "fleet.map": "box: [keep]\n"})
	r.want("-p box keep stray", "stray", "created")
	r.cloud.AddStranger("theirs", "t1")
	r.cloud.AddStranger("keep", "t2")
	r.want("-m fleet.map -H", "stray", "destroyed", "keep", "Already running.")
	r.want("-p box theirs", "theirs", "already exists")
	r.want("-d keep", "keep", "the name fits 2 machines")
	r.wantInventory("keep server", "keep server", "keep volume", "theirs server")
	r.want("-d t2 theirs", "t2", "destroyed", "theirs", "destroyed")
	r.wantInventory("keep server", "keep volume")
	if machines := r.survey().GetMachines(); len(machines) != 1 || machines[0].GetPhase() != pb.Phase_PHASE_CREATED {
		t.Errorf("listed: %v", machines)
	}
}

func TestAgreedDestroyDoesNotTouchALaterMachineOfThatName(t *testing.T) {
	r := newRig(t, &stubcloud.Cloud{}, nil)
	r.want("-p box web1", "web1", "created")
	destroy := r.request("-d web1")
	destroy.Agreed = testenv.Must(r.Client.Plan(t.Context(), destroy))
	r.want("-d web1", "web1", "destroyed")
	r.want("-p box web1", "web1", "created")
	testenv.WantText(t, r.finish(testenv.Must(r.Client.Apply(t.Context(), destroy)))["web1"], "nothing was done")
	r.wantInventory("web1 server", "web1 volume")
}

func TestCredentialsForAnotherAccountDoNotPassForADeletedMachine(t *testing.T) {
	r := newRig(t, &stubcloud.Cloud{AccountName: "first"}, nil)
	r.want("-p box web1", "web1", "created")
	r.cloud = &stubcloud.Cloud{AccountName: "second"}
	r.restart()
	r.want("-d web1", "web1", "the machine is in account first")
}

func TestMapMakesAgainAServerThatWasDeletedElsewhereAndKeepsItsVolume(t *testing.T) {
	r := newRig(t, &stubcloud.Cloud{}, map[string]string{"fleet.map": "box: [web1]\n"})
	r.want("-m fleet.map", "web1", "created")
	before := r.survey().GetMachines()[0].GetResources()
	_ = r.cloud.Delete(t.Context(), before[1])
	if !r.survey().GetMachines()[0].GetGone() {
		t.Error("it is not listed as gone")
	}
	r.want("-m fleet.map", "web1", "created")
	if after := r.survey().GetMachines()[0].GetResources(); after[0].GetId() != before[0].GetId() || after[1].GetId() == before[1].GetId() {
		t.Errorf("before %v, after %v", before, after)
	}
}

func TestRecordHoldsNoSecretAndDropsSealedOnesWhenItsOperationEnds(t *testing.T) {
	release := make(chan struct{})
	stub := &stubcloud.Cloud{Before: func(context.Context, string, string) error { <-release; return nil }}
	r := newRig(t, stub, map[string]string{"fleet.map": "box:\n- web1: {sudo_password: map-secret, minion: {db: {password: nested-secret}}}\n"})
	plan := r.start("-m fleet.map")
	during := testenv.Must(r.Worker.Records.Load(t.Context(), "web1"))
	close(release)
	r.finish(plan)
	after := testenv.Must(r.Worker.Records.Load(t.Context(), "web1"))
	if text := fmt.Sprint(during, after, r.events()); strings.Contains(text, "-secret") || during.GetSpec().GetSealed() == nil || after.GetSpec().GetSealed() != nil {
		t.Errorf("stored: %s", text)
	}
}
