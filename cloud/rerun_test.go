package cloud_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// backUp returns a function that takes the master back to now, and returns what the restore reports.
func (r *rig) backUp() (restore func() string) {
	path := filepath.Join(r.t.TempDir(), "backup")
	config := master.Config{Settings: r.Settings, Drivers: []cloud.Kind{r.cloud.Kind("stub")}, Log: zap.NewNop()}
	testenv.Must(0, master.Backup(r.t.Context(), config, path))
	return func() string {
		r.Close()
		restored := testenv.Must(master.Restore(r.t.Context(), config, path, master.RestoreOptions{Replace: true}))
		r.Master = mastertest.Resume(r.t, r.Settings.Dir, r.cloud.Kind("stub"))
		return restored.String()
	}
}

func TestRerunAfterARestoreTakesUpTheServersThatWereMadeSince(t *testing.T) {
	t.Parallel()
	stub := &stubcloud.Cloud{}
	var quota *atomic.Bool
	stub.Before, quota = failing("make server", "late", errors.New("over quota"))
	r := newRig(t, stub, map[string]string{"fleet.map": "box: [lost, late]\n"})
	r.want("-m fleet.map", "lost", "created", "late", "over quota")
	restore := r.backUp()
	quota.Store(false)
	testenv.Must(0, stub.Delete(t.Context(), r.survey().GetMachines()[1].GetResources()[1]))
	r.want("-m fleet.map", "lost", "created", "late", "created")
	live := fmt.Sprint(stub.List(t.Context(), cloud.Full))

	testenv.WantText(t, restore(), "lost has a newer server")
	if survey := r.survey(); len(survey.GetMachines()) != 2 || len(survey.GetLeftovers()) > 0 || survey.GetMachines()[1].GetGone() {
		t.Errorf("listed: %v", survey)
	}
	r.want("-m fleet.map", "lost", "created", "late", "created")
	r.want("-m fleet.map", "lost", "Already running.", "late", "Already running.")
	if now := fmt.Sprint(stub.List(t.Context(), cloud.Full)); now != live {
		t.Errorf("the servers were %s, and are %s", live, now)
	}
}

func TestRerunRefusesAKeepThatWouldHaveNoEffect(t *testing.T) {
	t.Parallel()
	stub := &stubcloud.Cloud{}
	stub.Before, _ = failing("boot", "web1", errors.New("no capacity"))
	r := newRig(t, stub, nil)
	r.want("-p box web1", "web1", "no capacity")
	r.want("-p box web1 keep_volume=True", "web1", "one that is marked to keep is asked for")
}

func TestHeldCreateIsConfirmedOnlyWithTheOneThatItWaitsFor(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r := newRig(t, &stubcloud.Cloud{Before: func(context.Context, string, string) error { <-release; return nil }}, nil)
	plan := r.start("-p box web db")
	restore := r.backUp()
	close(release)
	r.finish(plan)
	restore()
	testenv.WantText(t, fmt.Sprint(r.Client.DecideHeld(t.Context(), &pb.HeldDecision{Names: []string{"db"}})), "it waits for web")
	testenv.Must(r.Client.DecideHeld(t.Context(), &pb.HeldDecision{Names: []string{"*"}}))
	testenv.Eventually(t, "db is created", func() bool { return r.survey().GetMachines()[0].GetPhase() == pb.Phase_PHASE_CREATED })
	r.wantInventory("db server", "db volume", "web server", "web volume")
}
