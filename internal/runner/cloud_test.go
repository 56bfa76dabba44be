package runner_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func (r *rig) servers() string {
	var names []string
	for _, resource := range r.cloud.Inventory() {
		if name, isServer := strings.CutSuffix(resource, " server"); isServer {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func TestCloudRunnersCreateListActAndDestroy(t *testing.T) {
	r := newRig(t, map[string]string{"fleet.map": "box: [m1]\n", "salt/served.map": "box: [m2]\n"})
	r.run(0, "cloud.profile", "box", "a,b", "vm_overrides={size: huge}").want("b/provider", "stub:stub")
	r.run(0, "cloud.profile", "profile=box", "names=[c]", "parallel=True")
	testenv.WantText(t, r.run(1, "cloud.profile", "box", "a").at("a/Error"), "already exists")
	r.run(0, "cloud.map_run", r.dir+"/fleet.map")
	r.run(0, "cloud.map_run", "path="+r.dir+"/fleet.map").want("m1/Message", "Already running.")
	r.run(0, "cloud.map_run", "salt://served.map")
	r.run(0, "cloud.map_run", "map_data={box: [{m3: {grains: {note: '{{ 1/0 }} {% x'}}}]}")
	r.run(0, "cloud.action", "stop", "instances=a").want("stub/stub/a/state", "off")
	testenv.WantText(t, r.run(1, "cloud.action", "stop", "instance=absent").at("Error"), "No such machine")
	r.run(0, "cloud.destroy", "b,c").want("stub/stub/b/destroyed", "True")
	r.run(0, "cloud.query").want("stub/stub/m1/state", "on")
	r.run(0, "cloud.list_sizes").want("", "{'stub': {'stub': {}}}")
	equal(t, "servers", r.servers(), "a m1 m2 m3")
}

func TestAnOperatorCannotHaveTheMasterReadAFileAsAMap(t *testing.T) {
	r := newRig(t, map[string]string{"fleet.map": "box: [m1]\n", "salt/served.map": "box: [m2]\n"})
	operator := r.operator()
	testenv.WantText(t, r.runAs(t.Context(), operator, 1, call("cloud.map_run", r.dir+"/fleet.map")).at(""), "only an admin")
	r.runAs(t.Context(), operator, 1, call("cloud.map_run", "salt://../fleet.map"))
	r.runAs(t.Context(), operator, 0, call("cloud.map_run", "salt://served.map"))
	equal(t, "servers", r.servers(), "m2")
}

func TestAResumedCreateMakesNoSecondMachine(t *testing.T) {
	r := newRig(t, nil)
	var reached atomic.Bool
	r.cloud.Before = func(ctx context.Context, call, _ string) error {
		if call == "boot" && !reached.Swap(true) {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	create := once(call("cloud.profile", "box", "web1"))
	jid := r.start(create)
	testenv.Eventually(t, "the machine is booting", reached.Load)
	r.restart()
	resumed := r.runAs(t.Context(), r.Client, 0, create)
	equal(t, "jid", resumed.JID, jid)
	resumed.want("web1/state", "on")
	equal(t, "servers", r.servers(), "web1")
	equal(t, "creates", len(r.events("salt/cloud/web1/creating")), 1)
}

// cutBeforeApply restarts the master when a run has stored its plan, and not yet what became of it.
func (r *rig) cutBeforeApply(call client.MasterCall) {
	r.stallIn.Store(2)
	r.start(call)
	testenv.Eventually(r.t, "the plan is being applied", func() bool { return r.stallIn.Load() == 0 })
	r.restart()
}

func TestARunCutShortWhileApplyingTakesUpTheCreatesThatHadStarted(t *testing.T) {
	r := newRig(t, nil)
	create := once(call("cloud.profile", "box", "web1,web2"))
	r.cutBeforeApply(create)
	r.run(0, "cloud.profile", "box", "web1")
	r.runAs(t.Context(), r.Client, 0, create).want("web1/state", "on")
	equal(t, "servers", r.servers(), "web1 web2")
}

func TestAResumedDestroySparesALaterMachineOfTheSameName(t *testing.T) {
	r := newRig(t, nil)
	r.run(0, "cloud.profile", "box", "web1")
	destroy := once(call("cloud.destroy", "web1"))
	r.cutBeforeApply(destroy)
	r.run(0, "cloud.destroy", "web1")
	r.run(0, "cloud.profile", "box", "web1")
	r.runAs(t.Context(), r.Client, 1, destroy)
	equal(t, "servers", r.servers(), "web1")
}

func TestARunThatReplacesItsOwnMachineIsThenAboutTheNewOne(t *testing.T) {
	r := newRig(t, map[string]string{"salt/replace.sls": `
cloud.destroy: {salt.runner: [instances: web1]}
cloud.profile: {salt.runner: [prof: box, instances: web1]}
replaced: event.send
`})
	r.run(0, "cloud.profile", "box", "web1")
	origin := &pb.Origin{Depth: 1, Machine: "web1", CreateId: r.events("salt/cloud/web1/created")[0].GetCloud().GetCreateId()}
	r.runAs(bus.WithOrigin(t.Context(), origin), r.Client, 0, call("state.orch", "replace"))
	after := r.events("replaced")[0].GetOrigin()
	equal(t, "the create", after.GetCreateId(), r.events("salt/cloud/web1/created")[1].GetCloud().GetCreateId())
	equal(t, "depth", after.GetDepth(), 1)
}
