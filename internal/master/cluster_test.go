package master_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestMastersOnAClusterShareJobsAndKeysAndOutliveEachOtherAndANode(t *testing.T) {
	t.Parallel()
	cluster := mastertest.StartCluster(t, "")
	first, second := cluster.Master(nil), cluster.Master(nil)
	const size = 6
	var minions []identity
	for i := range size {
		minions = append(minions, newIdentity(fmt.Sprint("web", i)))
		minions[i].join(t, first)
	}
	call, runs := counted(t, "kernel:Linux")
	call.TargetType, call.QueueFor = "grain", time.Minute
	runEverywhere := func(patience time.Duration) {
		t.Helper()
		before := runs()
		for outcome, err := range second.Client.Run(t.Context(), call, client.Rollout{Patience: patience}) {
			if err != nil || !outcome.Succeeded() {
				t.Fatalf("%+v, %v", outcome, err)
			}
		}
		if runs() != before+size {
			t.Fatalf("%d runs on %d minions", runs()-before, size)
		}
	}
	// With this patience, a return reaches the caller only if the master that got it passes it on.
	for range 5 {
		runEverywhere(time.Hour)
	}
	for _, node := range []int{0, 1} {
		cluster.AwaitHealthy()
		cluster.StopNode(node)
		testenv.Eventually(t, "the client has another node", func() bool { _, err := second.Client.Keys(t.Context(), ""); return err == nil })
		runEverywhere(time.Second)
		cluster.StartNode(node)
		first.Close()
	}
	testenv.Must(second.Client.DeleteKeys(t.Context(), []*pb.MinionKey{minions[0].Key}))
	if left := testenv.Must(cluster.Master(nil).Client.Keys(t.Context(), "")); len(left) != size-1 {
		t.Errorf("a new master has %d keys", len(left))
	}
}

// needingToken counts how often a driver is opened, which it refuses without a token.
func needingToken(account *stubcloud.Cloud, opened *atomic.Int32) cloud.Kind {
	kind := account.Kind("stub")
	open := kind.Open
	kind.Settings = append(kind.Settings, "token")
	kind.Open = func(provider *value.Map, env cloud.Environment) (cloud.Driver, error) {
		if token, _ := provider.Get("token"); token == nil {
			return nil, errors.New("there is no token")
		}
		opened.Add(1)
		return open(provider, env)
	}
	return kind
}

func TestWorkerTakesOnlyProvidersThatItHasCredentialsFor(t *testing.T) {
	t.Parallel()
	cluster := mastertest.StartCluster(t, "")
	files := func(provider, settings string) map[string]string {
		return map[string]string{"cloud.providers": "acme: " + provider, "cloud.profiles": "small: {provider: acme, deploy: False}", "master": settings}
	}
	var (
		account        stubcloud.Cloud
		barred, useful atomic.Int32
	)
	m := cluster.Master(files("{driver: stub}", ""), needingToken(&account, &barred))
	cluster.Worker(files("{driver: stub, token: t}", "worker_providers: []"), needingToken(&account, &barred))
	_, err := m.Client.Create(t.Context(), "small", nil, "early")
	testenv.WantText(t, fmt.Sprint(err), "there is no token")

	cluster.Worker(files("{driver: stub, token: t}", ""), needingToken(&account, &useful))
	names := []string{"a", "b", "c", "d", "e", "f"}
	if made := testenv.Must(m.Client.Create(t.Context(), "small", nil, names...)); len(made) != len(names) {
		t.Fatalf("%d made", len(made))
	}
	listed := testenv.Must(m.Client.Survey(t.Context(), &pb.SurveyRequest{Provider: "acme"})).GetMachines()
	if len(listed) != len(names) || len(listed[0].GetSeenBy()) != 1 {
		t.Fatalf("listed: %v", listed)
	}
	if reply := testenv.Must(m.Client.Catalogue(t.Context(), &pb.CatalogueRequest{Provider: "acme", Catalogue: pb.Catalogue_CATALOGUE_SIZES})); len(reply.GetErrors()) > 0 {
		t.Error(reply.GetErrors())
	}
	testenv.Must(m.Client.Power(t.Context(), listed[0], pb.Power_POWER_START))
	testenv.Must(m.Client.Destroy(t.Context(), names...))
	if left := account.Inventory(); len(left) > 0 || barred.Load() > 0 || useful.Load() == 0 {
		t.Errorf("%v are left; the driver was opened %d times where it should not be", left, barred.Load())
	}
}

func TestMasterNeverStartsAfreshOnAnEmptyOrForeignCluster(t *testing.T) {
	t.Parallel()
	alone := mastertest.Start(t, nil)
	alone.Close()
	cluster := mastertest.StartCluster(t, alone.Settings.Dir)
	refused := func(dir string, want ...string) {
		t.Helper()
		_, err := mastertest.Open(dir)
		testenv.WantText(t, fmt.Sprint(err), want...)
	}
	testenv.Must(0, mastertest.WriteFiles(alone.Settings.Dir, map[string]string{"master.d/zz-test.conf": cluster.Settings()}))
	refused(alone.Settings.Dir, "the cluster is empty", "backup")
	refused(cluster.Folder(map[string]string{"var/lib/natron/cluster-joined": ""}), "has lost this installation's data")

	bare := cluster.Folder(nil)
	testenv.Must(0, os.RemoveAll(filepath.Join(bare, "var")))
	refused(bare, "copy it from another master")

	joined := cluster.Master(nil)
	joined.Close()
	testenv.Must(0, mastertest.WriteFiles(joined.Settings.Dir, map[string]string{"master.d/zz-test.conf": "root_dir: .\n"}))
	refused(joined.Settings.Dir, "is on a cluster")
}
