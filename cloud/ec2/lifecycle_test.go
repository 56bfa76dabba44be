package ec2_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/ec2"
	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakeec2"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// rig is a master on the fake, whose machines get no minion.
type rig struct {
	*mastertest.Master
	t    *testing.T
	fake *fakeec2.Fake
}

func newRig(t *testing.T, machines int) *rig {
	t.Parallel()
	fake, fleet := fakeec2.Start(t, fakecloud.Options{PageSize: 20}), "box:\n"
	for n := range machines {
		fleet += fmt.Sprintf("- web%d\n", n)
	}
	return &rig{mastertest.Start(t, map[string]string{
		"cloud":           "{deploy: False, pool_size: 20, wait_for_ip_interval: 0.1, listing_lag: 3}",
		"cloud.providers": "aws: " + fake.Provider(),
		"cloud.profiles": "box: {provider: aws, size: t3.micro, image: ami-ubuntu, rename_on_destroy: True}\n" +
			"far: {extends: box, location: us-west-2, subnetid: subnet-other}\n",
		"fleet.map": fleet,
	}, ec2.Kind()), t, fake}
}

func (r *rig) start(command string) *pb.CloudPlan {
	request := testenv.Must(cli.CloudRequest(strings.Fields(strings.ReplaceAll(command, "-m ", "-m "+r.Settings.Dir+"/"))))
	return testenv.Must(r.Client.Apply(r.t.Context(), request))
}

// want checks that each of a plan's machines ends with a text: a phase, a cause, or a reason for doing nothing.
func (r *rig) want(plan *pb.CloudPlan, machines int, text string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 3*time.Minute)
	defer cancel()
	endings := map[string]string{}
	for _, step := range plan.GetSteps() {
		endings[step.GetName()] = step.GetReason()
	}
	for progress, err := range r.Client.Follow(ctx, plan) {
		if bus.Final(testenv.Must(progress, err).Phase) {
			endings[progress.Step.GetName()] = bus.PhaseName(progress.Phase) + progress.GetFailure().GetCause()
		}
	}
	for _, ending := range endings {
		testenv.WantText(r.t, ending, text)
	}
	if len(endings) != machines {
		r.t.Errorf("want %d machines: %v", machines, endings)
	}
}

func TestMapOfFiftyOutlastsThrottlingAndServerErrors(t *testing.T) {
	r := newRig(t, 50)
	r.fake.SetFaults(fakecloud.Faults{Seed: 1, Throttled: 0.05, ServerError: 0.03, LateError: 0.02, LostReply: 0.02})
	r.want(r.start("-m fleet.map -P"), 50, "created")
	if servers, keys := len(r.fake.Inventory(fakecloud.Server)), len(r.fake.Inventory(fakecloud.Key)); servers != 50 || keys != 1 {
		t.Errorf("there are %d instances and %d key pairs", servers, keys)
	}
	r.want(r.start("-m fleet.map -d -P"), 50, "destroyed")
	wantLeft(t, r.fake, "")
	met := map[fakecloud.Fault]bool{}
	for _, request := range r.fake.Requests() {
		met[request.Fault] = true
	}
	if len(met) != 5 {
		t.Errorf("not every fault was met: %v", met)
	}
}

func TestFailedListingIsNotTakenForNoMachines(t *testing.T) {
	r := newRig(t, 30)
	for n := range 30 {
		r.fake.AddServer(fmt.Sprint("web", n))
	}
	r.fake.SetHooks(fakecloud.Hooks{Before: func(request fakecloud.Request) fakecloud.Fault {
		if fakeec2.FormOf(request).Has("NextToken") {
			return fakecloud.ServerError
		}
		return fakecloud.NoFault
	}})
	r.want(r.start("-m fleet.map -P"), 30, "listing the instances")
	if launches := sent(r.fake, "RunInstances"); len(launches) > 0 {
		t.Errorf("launched %q", launches)
	}
}

func TestMasterThatDiesDuringALaunchResumesToOneInstance(t *testing.T) {
	r := newRig(t, 0)
	launched, died := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(launched)
		<-died
	})
	r.fake.SetHooks(fakecloud.Hooks{After: func(request fakecloud.Request) {
		if fakeec2.ActionOf(request) == "RunInstances" {
			hold()
		}
	}})
	plan := r.start("-p box web1")
	select {
	case <-launched:
	case <-time.After(time.Minute):
		t.Fatal("nothing was launched")
	}
	r.Close()
	close(died)
	r.Master = mastertest.Resume(t, r.Settings.Dir, ec2.Kind())
	r.want(plan, 1, "created")
	wantLeft(t, r.fake, "server web1, volume /dev/sda1, key")
}

func TestDestroyLeavesTheDisksThatEC2WouldKeep(t *testing.T) {
	r := newRig(t, 0)
	r.want(r.start("-p box web1 volumes=[1,2,3]"), 1, "created")
	volumes := r.fake.Inventory(fakecloud.Volume)
	r.fake.Reattach(volumes[2].ID, r.fake.Inventory(fakecloud.Server)[0].ID)
	r.fake.Reattach(volumes[3].ID, r.fake.AddServer("salt1"))
	r.fake.Advance(10)
	r.want(r.start("-d web1"), 1, "destroyed")
	r.want(r.start("-d salt1"), 1, "destroyed")
	wantLeft(t, r.fake, "volume /dev/sdg, volume /dev/sdh, volume /dev/sdf")
}

func TestProfileInAnotherRegionIsCreatedAndDestroyedThere(t *testing.T) {
	r := newRig(t, 0)
	r.want(r.start("-p far web1"), 1, "created")
	if region := r.fake.Inventory(fakecloud.Server)[0].Zone; region != fakeec2.OtherRegion {
		t.Errorf("the instance is in %s", region)
	}
	r.want(r.start("-d web1"), 1, "destroyed")
	wantLeft(t, r.fake, "")
}

func TestDestroyLeavesADetachedVolumeAndItsPromptNamesOneAttachedSince(t *testing.T) {
	r := newRig(t, 0)
	r.want(r.start("-p box web1 volumes=[1]"), 1, "created")
	r.fake.AddServer("salt1")
	volumes := r.fake.Inventory(fakecloud.Volume)
	r.fake.Detach(volumes[1].ID)
	r.fake.Reattach(volumes[3].ID, r.fake.Inventory(fakecloud.Server)[0].ID)
	r.fake.DeleteOnTermination(volumes[3].ID)
	r.fake.Advance(10)
	plan := r.start("-d web1")
	testenv.WantText(t, fmt.Sprint(plan.GetSteps()[0].GetExisting().GetResources()), volumes[3].ID)
	r.want(plan, 1, "destroyed")
	r.fake.Advance(10)
	wantLeft(t, r.fake, "server salt1, volume /dev/sdf, volume /dev/sda1")
}

func TestConfirmAfterARestoreLooksInTheMachinesOwnRegion(t *testing.T) {
	r := newRig(t, 0)
	testenv.Must(0, mastertest.WriteFiles(r.Settings.Dir, map[string]string{"cloud.profiles": "box: {provider: aws, size: t3.micro, image: ami-ubuntu}"}))
	release := make(chan struct{})
	r.fake.SetHooks(fakecloud.Hooks{Before: func(request fakecloud.Request) fakecloud.Fault {
		if fakeec2.ActionOf(request) == "DescribeImages" {
			<-release
		}
		return fakecloud.NoFault
	}})
	plan, path := r.start("-p box web1 location=us-west-2 subnetid=subnet-other"), filepath.Join(t.TempDir(), "backup")
	config := master.Config{Settings: r.Settings, Drivers: []cloud.Kind{ec2.Kind()}, Log: zap.NewNop()}
	testenv.Must(0, master.Backup(t.Context(), config, path))
	close(release)
	r.want(plan, 1, "created")
	r.Close()
	r.fake.Advance(10)
	testenv.Must(master.Restore(t.Context(), config, path, master.RestoreOptions{Replace: true}))
	r.Master = mastertest.Resume(t, r.Settings.Dir, ec2.Kind())
	// A drop shows what was found without going on.
	testenv.Must(r.Client.DecideHeld(t.Context(), &pb.HeldDecision{Names: []string{"web1"}, Drop: true}))
	testenv.WantText(t, fmt.Sprint(testenv.Must(r.Worker.Records.Load(t.Context(), "web1")).GetResources()), r.fake.Inventory(fakecloud.Server)[0].ID)
}
