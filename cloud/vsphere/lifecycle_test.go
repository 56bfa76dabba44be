package vsphere_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud/vsphere"
	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakevsphere"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	pb "github.com/natron-fleet/natron/proto"
)

// rig is a master with a vCenter, and the profile `bare`, whose machines get no minion.
type rig struct {
	*mastertest.Master
	*fakevsphere.Fake
	t *testing.T
}

func rigFiles(fake *fakevsphere.Fake) map[string]string {
	return map[string]string{
		"cloud":           "wait_for_ip_interval: 0.05\nlisting_lag: 0.2\n",
		"cloud.providers": "vc: " + fake.Provider() + "\n",
		"cloud.profiles":  "live: {provider: vc, clonefrom: ubuntu, cluster: DC0_C0}\nbare: {extends: live, deploy: False}\n",
	}
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	fake := fakevsphere.Start(t, nil)
	return &rig{mastertest.Start(t, rigFiles(fake), vsphere.Kind()), fake, t}
}

func (r *rig) begin(command string) *pb.CloudPlan {
	return testenv.Must(r.Client.Apply(r.t.Context(), testenv.Must(cli.CloudRequest(strings.Fields(command)))))
}

// wantEnd checks how the one machine of a plan ends: its phase, and any cause.
func (r *rig) wantEnd(plan *pb.CloudPlan, words ...string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	var ending string
	for progress, err := range r.Client.Follow(ctx, plan) {
		if err != nil {
			r.t.Fatal(err)
		}
		ending = bus.PhaseName(progress.Phase) + ": " + progress.GetFailure().GetCause()
	}
	testenv.WantText(r.t, ending, words...)
}

// beginHeldClone returns once the vCenter is cloning, which it goes on doing until told otherwise.
func (r *rig) beginHeldClone(clones fakevsphere.Clones, more string) *pb.CloudPlan {
	clones.Hold = true
	r.SetClones(clones)
	plan := r.begin("-p bare web1 " + more)
	testenv.Eventually(r.t, "the clone's start", func() bool { return len(r.CloneRequests()) > 0 })
	return plan
}

// awaitPolls returns once the worker has asked after its clone several more times.
func (r *rig) awaitPolls() {
	before := r.Calls("RetrievePropertiesEx")
	testenv.Eventually(r.t, "more polls", func() bool { return r.Calls("RetrievePropertiesEx") > before+8 })
}

func (r *rig) wantVMsAndClones(vms, clones int) {
	r.t.Helper()
	equal(r.t, "VMs and clones", [2]int{r.Count(), len(r.CloneRequests())}, [2]int{vms, clones})
}

func TestALoginThatExpiresDuringALongCloneIsRenewed(t *testing.T) {
	r := newRig(t)
	plan := r.beginHeldClone(fakevsphere.Clones{}, "")
	r.EndSessions()
	r.awaitPolls()
	r.SetClones(fakevsphere.Clones{})
	r.wantEnd(plan, "created:")
	r.wantVMsAndClones(1, 1)
	equal(t, "logins", r.Calls("Login"), 2)
}

func TestALostAnswerToTheCloneMakesOneMachine(t *testing.T) {
	// A vCenter that does not tell whose task is whose is asked again, and refuses the name.
	for name, anonymous := range map[string]bool{"labelled tasks": false, "anonymous tasks": true} {
		t.Run(name, func(t *testing.T) {
			r, clones := newRig(t), 1
			r.SetHook(once("CloneVM_Task", fakecloud.LostReply))
			plan := r.beginHeldClone(fakevsphere.Clones{Anonymous: anonymous}, "")
			if anonymous {
				clones = 2
				testenv.Eventually(t, "the second request", func() bool { return len(r.CloneRequests()) == clones })
			}
			r.awaitPolls()
			r.SetClones(fakevsphere.Clones{})
			r.wantEnd(plan, "created:")
			r.wantVMsAndClones(1, clones)
		})
	}
}

func TestAWorkerThatDiesDuringALongCloneMakesOneMachine(t *testing.T) {
	r := newRig(t)
	plan := r.beginHeldClone(fakevsphere.Clones{}, "")
	r.Close()
	r.Master = mastertest.Resume(t, r.Settings.Dir, vsphere.Kind())
	r.awaitPolls()
	r.SetClones(fakevsphere.Clones{})
	r.wantEnd(plan, "created:")
	r.wantVMsAndClones(1, 1)
}

func TestADestroyCancelsTheClone(t *testing.T) {
	r := newRig(t)
	r.beginHeldClone(fakevsphere.Clones{}, "")
	r.wantEnd(r.begin("-d web1"), "destroyed:")
	r.wantVMsAndClones(0, 1)
	equal(t, "cancellations", r.Calls("CancelTask"), 1)
}

func TestAFailedCloneGivesTheVCentersReasonAndCanBeRerun(t *testing.T) {
	r := newRig(t)
	r.SetClones(fakevsphere.Clones{Fault: new(types.NoDiskSpace)})
	r.wantEnd(r.begin("-p bare web1"), "failed:", "cloning the VM", "NoDiskSpace")
	r.SetClones(fakevsphere.Clones{})
	r.wantEnd(r.begin("-p bare web1"), "created:")
	r.wantVMsAndClones(1, 2)
}

func TestOnlyACloneThatStallsRunsOutOfTime(t *testing.T) {
	r := newRig(t)
	plan := r.beginHeldClone(fakevsphere.Clones{}, "wait_for_ip_timeout=2")
	for percent := range int32(31) { // in all, longer than the limit
		r.SetClones(fakevsphere.Clones{Hold: true, Percent: percent})
		time.Sleep(100 * time.Millisecond)
	}
	r.wantEnd(plan, "failed:", "cloning the VM (30%)", "wait_for_ip_timeout")
	testenv.WantText(t, testenv.Must(r.Worker.Records.Load(t.Context(), "web1")).GetFailure().String(), "perhaps a server")

	rerun := r.begin("-p bare web1")
	r.awaitPolls()
	r.SetClones(fakevsphere.Clones{})
	r.wantEnd(rerun, "created:")
	r.wantVMsAndClones(1, 1)
}

func TestACloneGetsAMinionAndIsDestroyed(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	minion := arch.Pack(arch.AMD64, testenv.Must(os.ReadFile(testbin.Minion(t, arch.AMD64))))
	fake, dir := fakevsphere.Start(t, fakecloud.Hosts(testhost.CloudInit)), t.TempDir()
	files := rigFiles(fake)
	files["master.d/zz-test.conf"] = "root_dir: .\nbus_port: 0\ninterface: 0.0.0.0\n"
	if err := mastertest.WriteFiles(dir, files); err != nil {
		t.Fatal(err)
	}
	r := &rig{testenv.Must(mastertest.Open(dir, vsphere.Kind())), fake, t}
	defer r.Close()
	r.Worker.Minion = func(arch.Arch) (arch.Binary, error) { return minion, nil }
	r.Work()

	r.wantEnd(r.begin("-p live web1"), "created:")
	seed, guest := fake.Guest("web1")
	testenv.WantText(t, string(seed.UserData), "ed25519_private")
	testenv.WantText(t, guest.(*testhost.Host).Run(t, "cat /proc/[0-9]*/comm"), "natron-minion")
	_, vm := fake.VM("web1")
	equal(t, "the user data afterwards", object.OptionValueList(vm.Config.ExtraConfig).StringMap()["guestinfo.userdata"], "")
	r.wantEnd(r.begin("-d web1"), "destroyed:")
	r.wantVMsAndClones(0, 1)
}
