package master_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/cloud/saltify"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func startWithCloud(t *testing.T, cloud *stubcloud.Cloud) *mastertest.Master {
	return mastertest.Start(t, map[string]string{
		"cloud.providers": "p: {driver: stub, deploy: False, wait_for_ip_interval: 0.01}\nq: {driver: stub}\nlocal: {driver: stub}\nhosts: {driver: saltify}",
		"cloud.profiles": `web: {provider: p}
templated: {provider: p, userdata_template: jinja}
any-host: {provider: hosts, password: secret}
one-host: {provider: hosts, password: secret, ssh_host: 127.0.0.1}`,
	}, cloud.Kind("stub"), saltify.Kind())
}

func settingsOf(words ...string) *value.Map {
	_, settings := value.ParseArguments(words, nil)
	return settings
}

func creating(profile string, overrides ...string) *pb.CloudRequest {
	return &pb.CloudRequest{Goal: pb.Goal_GOAL_CREATE, Profile: profile, Names: []string{"m1"}, Overrides: value.MapToProto(settingsOf(overrides...))}
}

func mapping(text string) *pb.CloudRequest {
	return &pb.CloudRequest{Goal: pb.Goal_GOAL_CREATE, Map: &pb.MapFile{Name: "cloud.profiles", Text: []byte(text)}}
}

func TestOnlyAnAdminSetsAnEndpointOrAPath(t *testing.T) {
	t.Parallel()
	cloud := &stubcloud.Cloud{}
	m := startWithCloud(t, cloud)
	ops, boss := issue(t, m, operator("ops")).connect(), issue(t, m, client.Access{Name: "boss", Role: pb.Role_ROLE_ADMIN}).connect()
	requests := []*pb.CloudRequest{
		creating("web", "minion={master: 127.0.0.1}"), creating("web", "grains={a: [sdb://env/TOKEN]}"), creating("web", "provider=q"),
		creating("web", "volumes=[{size: 10, snapshot: snap-1}]"), creating("templated", "userdata=x"), creating("any-host"), mapping("any-host: [m1]"),
		mapping("web: [{m1: {{ {'api' ~ '_root': 'x'} | tojson }} }]"),
		{Goal: pb.Goal_GOAL_CREATE, Profile: "web", Provider: "q", Names: []string{"m1"}},
		{Goal: pb.Goal_GOAL_CREATE, Provider: "hosts", Names: []string{"m1"}},
		{Goal: pb.Goal_GOAL_CREATE, Provider: "local", Names: []string{"m1"}},
		{Goal: pb.Goal_GOAL_ADOPT, Profile: "web", Names: []string{"m1"}},
	}
	for name := range strings.FieldsSeq(`api_root endpoint url token script file_map key_filename private_key known_hosts_file userdata_file
		userdata_template ssh_host ssh_port ssh_interface ssh_gateway ssh_agent ssh_host_key_check isolate network driver yet_to_come`) {
		lowest := creating("web")
		lowest.Defaults = value.MapToProto(settingsOf(name + "=x"))
		requests = append(requests, creating("one-host", name+"=x"), lowest, mapping("web: [{m1: {"+name+": x}}]"))
		_, err := ops.Catalogue(t.Context(), &pb.CatalogueRequest{Provider: "p", Catalogue: pb.Catalogue_CATALOGUE_SIZES, Overrides: lowest.GetDefaults()})
		testenv.WantText(t, fmt.Sprint(err), "needs the admin role")
	}
	for _, request := range requests {
		_, planning := ops.Plan(t.Context(), request)
		if !strings.Contains(fmt.Sprint(planning), "needs the admin role") {
			t.Fatalf("an operator's %v: %v", request, planning)
		}
		if _, err := ops.Apply(t.Context(), request); fmt.Sprint(err) != planning.Error() {
			t.Fatalf("applying %v: %v", request, err)
		}
		if _, err := boss.Plan(t.Context(), request); err != nil {
			t.Errorf("an admin's %v: %v", request, err)
		}
	}
	for _, override := range []string{"location=a.example/", "minion=None"} {
		_, err := ops.Plan(t.Context(), creating("web", override))
		testenv.WantText(t, fmt.Sprint(err), "must be a")
	}
	for _, request := range []*pb.CloudRequest{creating("one-host"), mapping("web: [{m1: {size: big, provider: p, minion: {grains: {role: web}}}}]")} {
		if _, err := ops.Plan(t.Context(), request); err != nil {
			t.Errorf("an operator's %v: %v", request, err)
		}
	}
	if made := cloud.Inventory(); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestOperatorCreatesStopsAndDestroys(t *testing.T) {
	t.Parallel()
	cloud := &stubcloud.Cloud{}
	ops := issue(t, startWithCloud(t, cloud), operator("ops")).connect()
	testenv.Must(ops.Create(t.Context(), "web", settingsOf("size=big", "location=fr-par-1"), "m1"))
	created, err := ops.Create(t.Context(), "web", nil, "m1", "m2")
	if refusal, ok := errors.AsType[*client.MachineError](err); !ok || refusal.Name != "m1" || len(created) != 1 || created[0].GetName() != "m2" {
		t.Fatalf("with one name in use: %v, %v", created, err)
	}
	machine := testenv.Must(ops.Survey(t.Context(), &pb.SurveyRequest{Provider: "p"})).GetMachines()[0]
	// What the caller says of the machine's resources is not used.
	machine.Resources = nil
	if stopped := testenv.Must(ops.Power(t.Context(), machine, pb.Power_POWER_STOP)); stopped.GetState() != pb.InstanceState_INSTANCE_STATE_STOPPED {
		t.Errorf("stopping: %v", stopped)
	}
	if destroyed := testenv.Must(ops.Destroy(t.Context(), "m1", "m2", "m3")); len(destroyed) != 2 || len(cloud.Inventory()) > 0 {
		t.Errorf("destroyed %v, and left %v", destroyed, cloud.Inventory())
	}
}
