package master_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func restore(t *testing.T, dir, path string, options master.RestoreOptions, drivers ...cloud.Kind) *master.Restored {
	t.Helper()
	restored, err := master.Restore(t.Context(), configIn(dir, drivers...), path, options)
	if err != nil {
		t.Fatal(err)
	}
	return restored
}

func wantNoRestore(t *testing.T, dir, path string, options master.RestoreOptions, cause string) {
	t.Helper()
	_, err := master.Restore(t.Context(), configIn(dir), path, options)
	testenv.WantText(t, fmt.Sprint(err), cause)
}

func wantNoStart(t *testing.T, dir, cause string) {
	t.Helper()
	m, err := mastertest.Open(dir)
	if err == nil {
		m.Close()
	}
	testenv.WantText(t, fmt.Sprint(err), cause)
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func acceptedIDs(t *testing.T, m *mastertest.Master) (ids []string) {
	for _, key := range testenv.Must(m.Client.Keys(t.Context(), "")) {
		ids = append(ids, key.GetId())
	}
	return ids
}

func TestRestoreStartsANewEpochAndReactsToItsEvents(t *testing.T) {
	t.Parallel()
	files := map[string]string{"master": "reactor: [{'hello': echo.sls}]", "echo.sls": "echo: {local.test.echo: [tgt: web1, arg: [reacted]]}"}
	m, web := mastertest.Start(t, files), newIdentity("web1")
	web.join(t, m)
	path, address := backUp(t, m.Settings.Dir), m.Address()
	var cursors, jids []string
	// The same events fall on the same sequences each time.
	for range 3 {
		testenv.Must(0, m.Worker.Fleet.Await(t.Context(), web.Key))
		for _, cursor := range cursors {
			for _, err := range m.Client.Events(t.Context(), client.EventQuery{Cursor: cursor, StoredOnly: true}) {
				testenv.WantText(t, fmt.Sprint(err), "from before a restore")
			}
		}
		cursor := testenv.Must(m.Client.Cursor(t.Context()))
		job := startJob(t, m.Client, "web1", "event.send", "hello")
		outcomesOf(t, job)
		testenv.Eventually(t, "the reaction has run", func() bool {
			return slices.ContainsFunc(storedEvents(t, m.Client, client.EventQuery{Cursor: cursor}), func(e client.Event) bool {
				return value.FromProto(e.GetReturn().GetReturn()) == value.String("reacted")
			})
		})
		cursors, jids = append(cursors, cursor), append(jids, job.JID)
		m.Close()
		dir := configFolder(t, files)
		listenAt(dir, address)
		restore(t, dir, path, master.RestoreOptions{})
		m = mastertest.Resume(t, dir)
	}
	epochs := map[string]bool{}
	for i, cursor := range cursors {
		epochs[cursor[:8]], epochs[jids[i][20:]] = true, true
	}
	if len(epochs) != 6 {
		t.Errorf("cursors %q, jobs %q", cursors, jids)
	}
}

func TestRestoreChecksTheFileFirstAndReplacesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	path, cut := formatOne+"natron.backup", filepath.Join(t.TempDir(), "cut")
	whole := testenv.Must(os.ReadFile(path))
	testenv.Must(0, os.WriteFile(cut, whole[:len(whole)-1], 0o600))
	empty := configFolder(t, nil)
	wantNoRestore(t, empty, cut, master.RestoreOptions{}, "checksum")
	wantNoRestore(t, empty, path, master.RestoreOptions{SecretsOnly: true}, "set bus_urls")
	if _, err := os.Stat(filepath.Join(empty, "var")); err == nil {
		t.Error("a refused restore wrote something")
	}

	m := mastertest.Start(t, map[string]string{"var/lib/natron/minion/key": "a minion's on the same host"})
	newIdentity("earlier").enrol(t, m)
	dir, replace := m.Settings.Dir, master.RestoreOptions{Replace: true}
	wantNoRestore(t, dir, path, replace, "another master is using")
	m.Close()
	wantNoRestore(t, dir, path, master.RestoreOptions{}, "--replace")
	aside := restore(t, dir, path, replace).Replaced
	wantList(t, acceptedIDs(t, mastertest.Resume(t, dir)), "db1", "web1.example.com")
	testenv.Must(os.Stat(filepath.Join(m.Settings.DataDir(), "minion/key")))

	testenv.Must(0, os.CopyFS(filepath.Join(empty, "var/lib/natron"), os.DirFS(aside)))
	wantList(t, acceptedIDs(t, mastertest.Resume(t, empty)), "earlier")
}

// interruptedRestore ends a restore when it has loaded everything, and turns to the providers.
func interruptedRestore(t *testing.T, dir, path string, options master.RestoreOptions) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	kind := cloud.Kind{Name: "stub", Open: func(*value.Map, cloud.Environment) (cloud.Driver, error) {
		cancel()
		return nil, ctx.Err()
	}}
	if _, err := master.Restore(ctx, configIn(dir, kind), path, options); !errors.Is(err, context.Canceled) {
		t.Fatalf("the restore ended with %v", err)
	}
}

func TestNoMasterStartsOnAnInterruptedRestoreUntilItIsRunAgain(t *testing.T) {
	t.Parallel()
	dir, path := configFolder(t, acmeFiles()), formatOne+"natron.backup"
	interruptedRestore(t, dir, path, master.RestoreOptions{})
	wantNoStart(t, dir, "has not ended")
	restore(t, dir, path, master.RestoreOptions{})
	m := mastertest.Resume(t, dir)
	newIdentity("later").enrol(t, m)
	m.Close()

	// One that is given up leaves the installation as it was.
	interruptedRestore(t, dir, path, master.RestoreOptions{Replace: true})
	wantNoStart(t, dir, "has not ended")
	testenv.Must(0, os.RemoveAll(filepath.Join(m.Settings.DataDir(), "restoring")))
	wantList(t, acceptedIDs(t, mastertest.Resume(t, dir)), "db1", "later", "web1.example.com")
}

func TestRestoreListsDifferencesAndHoldsWorkWhichThenMakesNothingTwice(t *testing.T) {
	t.Parallel()
	var changes atomic.Int32
	ctx, reached, release := t.Context(), make(chan string, 10), make(chan struct{})
	account := &stubcloud.Cloud{Before: func(_ context.Context, call, machine string) error {
		if changes.Add(1); call == "make volume" && strings.HasPrefix(machine, "slow") || call == "delete server" && machine == "leaving" {
			reached <- machine
			<-release
		}
		return nil
	}}
	kind := account.Kind("stub")
	m := mastertest.Start(t, acmeFiles(), kind)
	testenv.Must(m.Client.Create(ctx, "small", nil, "kept", "gone", "leaving"))
	var plans []*pb.CloudPlan
	// The second of each pair waits for the first, and so has no plan yet.
	for _, request := range []*pb.CloudRequest{
		{Goal: pb.Goal_GOAL_CREATE, Profile: "small", Names: []string{"slow1", "next1"}},
		{Goal: pb.Goal_GOAL_CREATE, Profile: "small", Names: []string{"slow2", "next2"}},
		{Goal: pb.Goal_GOAL_DESTROY, Names: []string{"leaving"}},
	} {
		plans = append(plans, testenv.Must(m.Client.Apply(ctx, request)))
		<-reached
	}
	path := backUp(t, m.Settings.Dir)
	close(release)
	for _, plan := range plans {
		for _, err := range m.Client.Follow(ctx, plan) {
			testenv.Must(0, err)
		}
	}
	testenv.Must(m.Client.Destroy(ctx, "gone", "next2"))
	testenv.Must(m.Client.Create(ctx, "small", nil, "newer"))
	account.AddStranger("stranger", "77")
	m.Close()
	inventory, before := account.Inventory(), changes.Load()

	dir := configFolder(t, acmeFiles())
	restored := restore(t, dir, path, master.RestoreOptions{}, kind)
	wantList(t, restored.Held, "leaving (destroying)", "next1 (creating)", "next2 (creating)", "slow1 (requesting)", "slow2 (requesting)")
	testenv.WantText(t, restored.String(), "gone is on record, and gone from acme", "newer (", "natron cloud --adopt", "on no machine's record", "natron-master confirm")
	if len(restored.Differences) != 3 {
		t.Errorf("differences: %q", restored.Differences)
	}
	core, logged := observer.New(zap.WarnLevel)
	config := configIn(dir, kind)
	config.Log = zap.New(core)
	testenv.Must(master.Start(ctx, config)).Stop()
	testenv.WantText(t, fmt.Sprint(logged.All()), "natron-master confirm", "natron-master drop", "slow1")

	m = mastertest.Resume(t, dir, kind)
	standings := func() (all []string) {
		for _, machine := range testenv.Must(m.Client.Survey(ctx, &pb.SurveyRequest{})).GetMachines() {
			if machine.GetCreateId() != "" && machine.GetName() != "gone" && machine.GetName() != "kept" {
				all = append(all, fmt.Sprint(machine.GetName(), " ", bus.PhaseName(machine.GetPhase()), " ", bus.Held(machine.GetFailure())))
			}
		}
		return all
	}
	_, err := m.Client.DecideHeld(ctx, &pb.HeldDecision{Names: []string{"slow1", "kept"}})
	testenv.WantText(t, fmt.Sprint(err), `no held machine is named "kept"`)
	operator := testenv.Must(client.Connect(testenv.Must(m.Client.Issue(ctx, client.Access{Name: "ci", Role: pb.Role_ROLE_OPERATE}))))
	defer operator.Close()
	_, err = operator.DecideHeld(ctx, &pb.HeldDecision{Names: []string{"*"}})
	testenv.WantText(t, fmt.Sprint(err), "needs the role admin")
	testenv.Must(0, mastertest.WriteFiles(dir, map[string]string{"cloud.providers": "acme: {driver: absent}"}))
	testenv.WantText(t, fmt.Sprint(m.Client.DecideHeld(ctx, &pb.HeldDecision{Names: []string{"slow1"}})), "refusal")
	testenv.Must(0, mastertest.WriteFiles(dir, acmeFiles()))
	testenv.WantText(t, fmt.Sprint(m.Client.Destroy(ctx, "leaving")), "natron-master confirm leaving")
	testenv.WantText(t, fmt.Sprint(m.Client.Create(ctx, "small", nil, "slow1")), "natron-master confirm slow1")
	wantList(t, standings(), "leaving destroying true", "next1 creating true", "next2 creating true", "slow1 requesting true", "slow2 requesting true")
	if changes.Load() != before {
		t.Error("the cloud was changed before anything was confirmed")
	}

	testenv.Must(m.Client.DecideHeld(ctx, &pb.HeldDecision{Names: []string{"*2"}, Drop: true}))
	testenv.Must(m.Client.DecideHeld(ctx, &pb.HeldDecision{Names: []string{"*"}}))
	testenv.Eventually(t, "the confirmed operations have ended", func() bool {
		return slices.Equal(standings(), []string{"next1 created false", "slow1 created false", "slow2 failed false"})
	})
	testenv.Must(m.Client.Create(ctx, "small", nil, "slow2"))
	for _, err := range m.Client.Follow(ctx, testenv.Must(m.Client.Apply(ctx, &pb.CloudRequest{Goal: pb.Goal_GOAL_ADOPT, Names: []string{"newer"}}))) {
		testenv.Must(0, err)
	}
	wantList(t, standings(), "newer adopted false", "next1 created false", "slow1 created false", "slow2 created false")
	wantList(t, account.Inventory(), inventory...)
}

func TestMasterMovesOntoAClusterAndBackWhileItsMinionIsLeftAlone(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, acmeFiles())
	m.Close()
	dir := m.Settings.Dir
	cluster := mastertest.StartCluster(t, dir)
	address := cluster.Nodes[0]
	cluster.StopNode(0)
	listenAt(dir, address)
	m, web := mastertest.Resume(t, dir), newIdentity("web1")
	web.join(t, m)
	answers := func(m *mastertest.Master) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		testenv.Must(0, m.Worker.Fleet.Await(ctx, web.Key))
	}

	configure(dir, cluster.Settings())
	path := backUp(t, dir)
	m.Close()
	cluster.StartNode(0)
	interruptedRestore(t, dir, path, master.RestoreOptions{})
	wantNoStart(t, cluster.Folder(nil), "has not ended")
	restore(t, dir, path, master.RestoreOptions{})
	m = mastertest.Resume(t, dir)
	answers(m)

	second := t.TempDir()
	configure(second, cluster.Settings())
	wantNoRestore(t, second, path, master.RestoreOptions{}, "the cluster holds an installation")
	wantNoRestore(t, second, path, master.RestoreOptions{Replace: true}, "stop them all first")
	restore(t, second, path, master.RestoreOptions{SecretsOnly: true})
	other := mastertest.Resume(t, second)
	newIdentity("web2").enrol(t, other)
	later := backUp(t, dir)
	m.Close()
	other.Close()
	wantList(t, restore(t, second, path, master.RestoreOptions{Replace: true}).Keys, "web1")

	cluster.StopNode(0)
	listenAt(dir, address)
	restore(t, dir, later, master.RestoreOptions{Replace: true})
	m = mastertest.Resume(t, dir)
	answers(m)
	wantList(t, acceptedIDs(t, m), "web1", "web2")
}
