package scaleway_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/scaleway"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	small       = "size: DEV1-S\nimage: ubuntu_noble\n"
	fullProfile = `
size: DEV1-M
image: ubuntu_noble
ipv4: flexible
ipv6: True
tags: [web]
root_volume: 15GB
volumes: [{size: 10GB, type: local}, 5GB, {size: 5GB, keep: True}]
firewall: {inbound: [22, {port: 80-90, from: 192.0.2.0/24}]}
`
	running = pb.InstanceState_INSTANCE_STATE_RUNNING
	stopped = pb.InstanceState_INSTANCE_STATE_STOPPED
)

func start(t *testing.T, options fakecloud.Options) (*fakescaleway.Fake, *drivertest.Account) {
	t.Parallel()
	fake := fakescaleway.Start(t, options)
	return fake, drivertest.Open(t, scaleway.Kind(), fake.Provider(), drivertest.Environment(t))
}

func serverIn(zone, id string) *pb.Resource {
	return &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Zone: zone, Id: id}
}

// sent returns the body of the last request whose method and path end as given.
func sent(t *testing.T, fake *fakescaleway.Fake, method, pathEnd string) (body map[string]json.RawMessage) {
	t.Helper()
	for _, request := range slices.Backward(fake.Requests()) {
		if request.Method == method && strings.HasSuffix(request.Path, pathEnd) && json.Unmarshal(request.Body, &body) == nil {
			return body
		}
	}
	t.Fatalf("no %s went to %s", method, pathEnd)
	return nil
}

func expectLeft(t *testing.T, fake *fakescaleway.Fake, names ...string) {
	t.Helper()
	var left []string
	for _, item := range fake.Inventory() {
		left = append(left, strings.TrimSpace(string(item.Kind)+" "+item.Name))
	}
	if slices.Sort(left); !slices.Equal(left, names) {
		t.Errorf("left: %q\nwant: %q", left, names)
	}
}

func specOf(fake *fakescaleway.Fake) fakecloud.Spec {
	spec, _ := fake.Inventory(fakecloud.Server)[0].Machine.Spec()
	return spec
}

func TestPassesTheDriverSuite(t *testing.T) {
	for name, profile := range map[string]string{
		"small":      small,
		"full":       fullProfile,
		"arm":        "{size: BASIC2-A2C-4G, image: ubuntu_noble, location: Amsterdam}",
		"kept local": small + "root_volume: {type: local, keep: True}\nvolumes: [{type: local, size: 5, keep: True}, 'local:2G']",
		"IPv6 only":  small + "ipv4: False\nipv6: True",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := fakescaleway.Start(t, fakecloud.Options{})
			t.Cleanup(func() { expectLeft(t, fake) })
			drivertest.Suite{Kind: scaleway.Kind(), Provider: fake.Provider(), Profile: profile, Env: drivertest.Environment(t)}.Run(t)
		})
	}
}

func TestASizedRootAndAnExtraLocalVolumeBoot(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	_, instance := account.Create("web-1", fullProfile)
	var volumes map[string]map[string]any
	if err := json.Unmarshal(sent(t, fake, "POST", "/servers")["volumes"], &volumes); err != nil {
		t.Fatal(err)
	}
	if root := volumes["0"]; len(root) != 2 || root["size"] != 15e9 || root["volume_type"] != "sbs_volume" {
		t.Errorf("the root volume may have only a size and a type: %v", root)
	}
	if extra := volumes["1"]; extra["size"] != 10e9 || extra["volume_type"] != "l_ssd" || len(volumes) != 4 {
		t.Errorf("the volumes are %v", volumes)
	}
	if specOf(fake).Dead {
		t.Error("the server runs, but would never answer")
	}
	if ips := instance.GetPublicIps(); len(ips) != 2 || strings.Contains(ips[0], ":") || !strings.Contains(ips[1], ":") {
		t.Errorf("want IPv4 and then IPv6, got %v", ips)
	}
	group := sent(t, fake, "POST", "/security_groups")
	if got := string(group["inbound_default_policy"]) + string(group["outbound_default_policy"]) + string(group["stateful"]); got != `"drop""accept"true` {
		t.Errorf("the group is %s", got)
	}
	var rules []fakescaleway.Rule
	if err := json.Unmarshal(sent(t, fake, "PUT", "/rules")["rules"], &rules); err != nil {
		t.Fatal(err)
	}
	if len(rules) != 3 || rules[1].Range != "::/0" || rules[2].Range != "192.0.2.0/24" || *rules[2].From != 80 || *rules[2].To != 90 {
		t.Errorf("the rules are %+v", rules)
	}
}

func TestTheLoginKeyAndUserDataReachOnlyThisServer(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	if account.LoginKey, err = ssh.NewSignerFromKey(private); err != nil {
		t.Fatal(err)
	}
	order := account.MakeAll(account.Order("web-1", small))
	order.UserData = []byte("#cloud-config\npackages: [curl]\n")
	account.Start(order)
	if spec := specOf(fake); !slices.Equal(spec.Keys, []string{drivertest.Line(account.LoginKey)}) || string(spec.UserData) != string(order.UserData) {
		t.Errorf("the server started with %q and %q", spec.Keys, spec.UserData)
	}
	for _, request := range fake.Requests() {
		if strings.HasPrefix(request.Path, "/iam/") || request.Path == "/metadata" {
			t.Errorf("unexpected %s %s", request.Method, request.Path)
		}
	}
}

func TestPrivateNetworksGiveAddresses(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.AddNetwork("fr-par", "backend")
	profile := small + "private_network: backend\nipv4: False\nssh_interface: private\nfirewall: [443]"
	account.Create("db-1", profile)
	_, instance := account.Create("db-2", profile)
	if len(instance.GetPublicIps()) != 0 || len(instance.GetPrivateIps()) != 1 {
		t.Errorf("the addresses are %v and %v", instance.GetPublicIps(), instance.GetPrivateIps())
	}
	listed, err := account.List(t.Context(), cloud.Full)
	if err != nil || len(listed) != 2 || !slices.Equal(listed[1].GetPrivateIps(), instance.GetPrivateIps()) || slices.Equal(listed[0].GetPrivateIps(), instance.GetPrivateIps()) {
		t.Errorf("listed %v, %v", listed, err)
	}
}

func TestTheUsersOwnAddressAndGroupAreUsedAndSurvive(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	holder := fake.AddServer(fakescaleway.Foreign{Name: "old", FlexibleIP: true, LocalRoot: true})
	group := fake.AddGroup("fr-par-1", "edge", fakescaleway.Rule{Action: "accept", Protocol: "TCP", Direction: "inbound", Range: "0.0.0.0/0", From: new(22)})
	address := account.Await(serverIn("fr-par-1", holder), running).GetPublicIps()[0]
	profile := small + "security_group: edge\npublic_ip: " + address
	account.Refuses(profile, "profile:4", "in use by the server old")
	fake.Vanish(holder)

	order, instance := account.Create("web-1", profile)
	if got := string(sent(t, fake, "POST", "/servers")["security_group"]); got != `"`+group+`"` || instance.GetPublicIps()[0] != address {
		t.Errorf("the server has group %s and addresses %v", got, instance.GetPublicIps())
	}
	account.Destroy(order.Made...)
	expectLeft(t, fake, "address", "firewall edge")
}

func TestAForeignServerLosesOnlyItsRootVolume(t *testing.T) {
	for name, foreign := range map[string]fakescaleway.Foreign{"running": {}, "stopped": {Stopped: true}, "local root": {LocalRoot: true}} {
		t.Run(name, func(t *testing.T) {
			fake, account := start(t, fakecloud.Options{})
			foreign.Name, foreign.Zone, foreign.LocalVolume, foreign.BlockVolume, foreign.FlexibleIP = "legacy", "nl-ams-1", true, true, true
			server := serverIn("nl-ams-1", fake.AddServer(foreign))
			instance, err := account.Inspect(t.Context(), server)
			if err != nil || len(instance.GetParts()) != 1 || len(instance.GetAttached()) != 3 || instance.GetCreateId() != "" {
				t.Fatalf("got %v, %v", instance, err)
			}
			account.Destroy(server)
			expectLeft(t, fake, "address", "volume block-data", "volume local-data")
		})
	}
}

func TestAProtectedServerIsLeftRunning(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	server := serverIn("fr-par-1", fake.AddServer(fakescaleway.Foreign{Name: "precious", Protected: true, LocalVolume: true}))
	drivertest.Says(t, account.Delete(t.Context(), server), "protected")
	if state := fake.Inventory(fakecloud.Server)[0].State; state != "running" {
		t.Errorf("the server is %s", state)
	}
}

func TestListCoversEveryZoneAndPageAndTellsNamesakesApart(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	old := fake.AddServer(fakescaleway.Foreign{Name: "web-1", Terminating: true})
	fake.AddServer(fakescaleway.Foreign{Name: "elsewhere", Project: "0a9a0000-0000-4000-8000-000000000009"})
	for range 7 {
		fake.AddServer(fakescaleway.Foreign{Name: "web-10", Zone: "pl-waw-2"})
	}
	order, _ := account.Create("web-1", small)
	instances, err := account.List(t.Context(), cloud.Full)
	states := map[string]pb.InstanceState{}
	for _, instance := range instances {
		states[instance.GetId()] = instance.GetState()
		if strings.Contains(string(value.EncodeJSON(value.MapFromProto(instance.GetDetails()), -1)), fakescaleway.Token) {
			t.Error("the details hold the token")
		}
	}
	if err != nil || len(states) != 9 || states[old] != pb.InstanceState_INSTANCE_STATE_TERMINATING || states[order.Server().GetId()] != running {
		t.Errorf("got %v, %v", states, err)
	}
}

func TestOneFailingZoneFailsTheListing(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.AddServer(fakescaleway.Foreign{Name: "web-1"})
	if _, err := account.Plan(small); err != nil {
		t.Fatal(err)
	}
	fake.SetHooks(fakecloud.Hooks{Before: func(r fakecloud.Request) fakecloud.Fault {
		if strings.Contains(r.Path, "/pl-waw-3/") {
			return fakecloud.ServerError
		}
		return fakecloud.NoFault
	}})
	instances, err := account.List(t.Context(), cloud.Full)
	if drivertest.Says(t, err, "pl-waw-3", "503"); instances != nil {
		t.Errorf("got a partial listing: %v", instances)
	}
}

func TestALostReplyIsUnsureAndTheResourceCanBeFound(t *testing.T) {
	for _, fault := range []fakecloud.Fault{fakecloud.LostReply, fakecloud.LateError} {
		t.Run("", func(t *testing.T) {
			fake, account := start(t, fakecloud.Options{})
			order := account.Order("web-1", fullProfile)
			var err error
			if order.Plan, err = account.Resolve(t.Context(), order); err != nil {
				t.Fatal(err)
			}
			fake.SetHooks(fakecloud.Hooks{Before: func(r fakecloud.Request) fakecloud.Fault {
				return map[string]fakecloud.Fault{http.MethodPost: fault}[r.Method]
			}})
			for _, planned := range slices.DeleteFunc(slices.Clone(order.Plan.GetResources()), (*pb.Resource).GetWithServer) {
				if _, err := account.Make(t.Context(), order, planned); !errors.Is(err, cloud.ErrUnsure) {
					t.Fatalf("Make %s: %v", planned.GetRole(), err)
				}
				testenv.Eventually(t, planned.GetRole()+" is listed", func() bool {
					order.Made, _ = account.Owned(t.Context(), order.Owner, "fr-par-1")
					return slices.ContainsFunc(order.Made, func(r *pb.Resource) bool { return r.GetRole() == planned.GetRole() })
				})
			}
			account.Start(order)
			account.Await(order.Server(), running)
			if len(order.Made) != 6 || specOf(fake).Dead {
				t.Errorf("made %v", order.Made)
			}
			account.Destroy(order.Made...)
			expectLeft(t, fake, "volume web-1-volume-3")
		})
	}
}

func TestTheDisksOfAServerThatNeverStartedAreFoundAfterIt(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	order := account.MakeAll(account.Order("web-1", small+"volumes: 'local:5GB'"))
	if err := account.Delete(t.Context(), order.Server()); err != nil {
		t.Fatal(err)
	}
	account.Sweep()
	expectLeft(t, fake)
}

func TestServersThatDoNotStartSaySoAndCanBeDeleted(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.SetFate("stuck", fakecloud.StaysStarting)
	fake.SetFate("fallen", fakecloud.FallsBack)
	for name, want := range map[string]struct {
		state pb.InstanceState
		text  string
	}{"stuck": {pb.InstanceState_INSTANCE_STATE_CHANGING, "starting (allocating node)"}, "fallen": {stopped, "stopped"}} {
		order := account.MakeAll(account.Order(name, small))
		account.Start(order)
		fake.Advance(100)
		if got := account.Await(order.Server(), want.state).GetStateText(); got != want.text {
			t.Errorf("%s is %q", name, got)
		}
		account.Destroy(order.Made...)
	}
	expectLeft(t, fake)
}

func TestAQuotaIsFinalAndSaysWhatToDo(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.SetFate("web-1", fakecloud.OverQuota)
	order := account.Order("web-1", small)
	order.Plan, _ = account.Resolve(t.Context(), order)
	_, err := account.Make(t.Context(), order, order.Plan.GetResources()[1])
	if drivertest.Says(t, err, "10/10", "higher quota"); errors.Is(err, cloud.ErrUnsure) || errors.Is(err, cloud.ErrBusy) {
		t.Errorf("%v is not final", err)
	}
}

func TestAVolumeThatIsStillInUseIsWaitedFor(t *testing.T) {
	fake, account := start(t, fakecloud.Options{Manual: true})
	order := account.MakeAll(account.Order("web-1", small+"volumes: 5GB"))
	if err := account.Delete(t.Context(), order.Server()); err != nil {
		t.Fatal(err)
	}
	if err := account.Delete(t.Context(), order.Made[0]); !errors.Is(err, cloud.ErrBusy) {
		t.Errorf("deleting at once: %v", err)
	}
	fake.Advance(2)
	if err := account.Delete(t.Context(), order.Made[0]); err != nil {
		t.Errorf("deleting later: %v", err)
	}
}

func TestEveryWriteSurvivesBeingThrottledOnce(t *testing.T) {
	t.Parallel()
	fake := fakescaleway.Start(t, fakecloud.Options{})
	var writes atomic.Int32
	fake.SetHooks(fakecloud.Hooks{Before: func(r fakecloud.Request) fakecloud.Fault {
		if r.Method != http.MethodGet && writes.Add(1)%2 == 1 {
			return fakecloud.Throttled
		}
		return fakecloud.NoFault
	}})
	t.Cleanup(func() { expectLeft(t, fake) })
	drivertest.Suite{Kind: scaleway.Kind(), Provider: fake.Provider(), Profile: fullProfile, Env: drivertest.Environment(t)}.Run(t)
}
