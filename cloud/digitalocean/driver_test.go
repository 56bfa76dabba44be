package digitalocean_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/digitalocean"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	small       = "size: s-1vcpu-1gb\nimage: ubuntu-24-04-x64\n"
	fullProfile = small + `
location: ams3
ipv6: True
volumes: [{size: 2GB, filesystem: ext4, name: data}, {size: 1GB, keep: True}]
firewall: {inbound: [22, icmp, {port: 80-90, from: 192.0.2.0/24}]}
`
	running = pb.InstanceState_INSTANCE_STATE_RUNNING
)

func start(t *testing.T, options fakecloud.Options) (*fakedigitalocean.Fake, *drivertest.Account) {
	t.Parallel()
	fake := fakedigitalocean.Start(t, options)
	return fake, drivertest.Open(t, digitalocean.Kind(), fake.Provider(), drivertest.Environment(t))
}

func droplet(id string) *pb.Resource {
	return &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Id: id}
}

// sent returns the bodies of the requests that succeeded.
func sent(fake *fakedigitalocean.Fake, method, path string) (bodies []string) {
	for _, request := range fake.Requests() {
		if request.Method == method && request.Path == path && request.Status < http.StatusBadRequest {
			bodies = append(bodies, strings.TrimSpace(string(request.Body)))
		}
	}
	return bodies
}

func expectSent(t *testing.T, fake *fakedigitalocean.Fake, path string, pieces ...string) {
	t.Helper()
	bodies := strings.Join(sent(fake, http.MethodPost, path), "\n")
	for _, piece := range pieces {
		if !strings.Contains(bodies, piece) {
			t.Errorf("%s is not in %s", piece, bodies)
		}
	}
}

func expectLeft(t *testing.T, fake *fakedigitalocean.Fake, kinds ...fakecloud.Kind) {
	t.Helper()
	if left := fake.Inventory(); !slices.EqualFunc(left, kinds, func(item fakecloud.Item, kind fakecloud.Kind) bool { return item.Kind == kind }) {
		t.Errorf("left: %v\nwant: %v", left, kinds)
	}
}

func TestPassesTheDriverSuite(t *testing.T) {
	for name, profile := range map[string]string{
		"small":   small,
		"full":    fullProfile,
		"private": small + "public_networking: False\nssh_interface: private\nvpc: default-fra1",
		"GPU":     "{size: gpu-4000adax1-20gb, image: debian-12-x64}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := fakedigitalocean.Start(t, fakecloud.Options{})
			t.Cleanup(func() { expectLeft(t, fake) })
			drivertest.Suite{Kind: digitalocean.Kind(), Provider: fake.Provider(), Profile: profile, Env: drivertest.Environment(t)}.Run(t)
		})
	}
}

func TestTheRequestsCarryWhatWasAsked(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	ops, dev := drivertest.Line(drivertest.NewKey(t)), drivertest.Line(drivertest.NewKey(t))
	for _, filler := range []string{"a", "b", "c"} {
		fake.AddKey(filler, drivertest.Line(drivertest.NewKey(t)))
	}
	fake.AddKey("ops.pub", ops)
	fake.AddKey("dev", dev)
	shared := fake.AddFirewall("office", "443")
	order := account.Order("1st.Web", strings.Replace(fullProfile, "firewall: {inbound: [22, icmp, {port: 80-90, from: 192.0.2.0/24}]}", `
firewalls: [office, 22, icmp, {port: 80-90, from: 192.0.2.0/24}]
ssh_key_names: ops.pub, dev
private_networking: True
backups_enabled: True
monitoring: True
tags: [web, {env: prod}]`, 1))
	order.UserData = []byte("#cloud-config\n{}\n")
	order = account.MakeAll(order)
	account.Start(order)
	instance := account.Await(order.Server(), running)

	expectSent(t, fake, "/v2/droplets", `"region":"ams3"`, `"size":"s-1vcpu-1gb"`, `"backups":true`, `"ipv6":true`, `"private_networking":true`,
		`"monitoring":true`, `"tags":["web","env:prod",`, `"user_data":"#cloud-config\n{}\n"`)
	expectSent(t, fake, "/v2/volumes", `"name":"v1st-web-data-1-`, `"size_gigabytes":2`, `"filesystem_type":"ext4"`)
	expectSent(t, fake, "/v2/firewalls", `{"protocol":"tcp","ports":"80-90","sources":{"addresses":["192.0.2.0/24"]}}`,
		`{"protocol":"icmp","ports":"0","sources"`, `{"protocol":"udp","ports":"0","destinations":{"addresses":["0.0.0.0/0","::/0"]}}`)
	spec, _ := fake.Inventory(fakecloud.Server)[0].Machine.Spec()
	if !slices.Equal(spec.Keys, []string{ops, dev, drivertest.Line(account.LoginKey)}) {
		t.Errorf("the keys are %q", spec.Keys)
	}
	if bound := fake.FirewallsOf(instance.GetId()); len(bound) != 2 || bound[0] != shared {
		t.Errorf("the firewalls are %v", bound)
	}
	public := instance.GetPublicIps()
	if len(public) != 2 || !strings.HasPrefix(public[0], fakecloud.PublicRange) || !strings.HasPrefix(instance.GetPrivateIps()[0], fakecloud.PrivateRange) {
		t.Errorf("the addresses are %v and %v", public, instance.GetPrivateIps())
	}
}

func makeKey(t *testing.T, account *drivertest.Account) (key *pb.Resource) {
	order := account.Order("web-1", small)
	order.Plan, _ = account.Resolve(t.Context(), order)
	for err := cloud.ErrBusy; err != nil; {
		if key, err = account.Make(t.Context(), order, order.Plan.GetResources()[0]); err != nil && !errors.Is(err, cloud.ErrBusy) {
			t.Error(err)
			return nil
		}
	}
	return key
}

func TestMachinesThatRegisterTheKeyAtOnceShareIt(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	keys := make([]*pb.Resource, 4)
	var arrived, machines sync.WaitGroup
	arrived.Add(len(keys))
	fake.SetHooks(fakecloud.Hooks{Before: func(r fakecloud.Request) fakecloud.Fault {
		if r.Method == http.MethodPost {
			arrived.Done()
			arrived.Wait()
		}
		return fakecloud.NoFault
	}})
	for i := range keys {
		machines.Go(func() { keys[i] = makeKey(t, account) })
	}
	machines.Wait()
	expectLeft(t, fake, fakecloud.Key)
	for _, key := range keys {
		if key.GetId() != keys[0].GetId() || key.GetCreateId() == "" || !key.GetShared() {
			t.Errorf("got %v beside %v", key, keys[0])
		}
	}
}

func TestAKeyThatSomeoneElseRegisteredIsNotOursToDelete(t *testing.T) {
	for _, name := range []string{"laptop", "natron-0123456789abcdef-0123456789abcdef-ssh-key"} {
		t.Run(name, func(t *testing.T) {
			fake, account := start(t, fakecloud.Options{})
			id := fake.AddKey(name, drivertest.Line(account.LoginKey)+" a comment")
			if key := makeKey(t, account); key.GetId() != id || key.GetCreateId() != "" {
				t.Errorf("got %v", key)
			}
			account.Sweep()
			expectLeft(t, fake, fakecloud.Key)
		})
	}
}

func TestAPendingEventIsWaitedOutAndOneDeleteGoesThrough(t *testing.T) {
	fake, account := start(t, fakecloud.Options{Manual: true})
	server := droplet(fake.AddServer(fakedigitalocean.Foreign{Name: "legacy", Volume: true, ReservedIP: true}))
	if instance := account.Await(server, running); len(instance.GetAttached()) != 2 || len(instance.GetParts()) != 0 {
		t.Errorf("got %v", instance)
	}
	account.Switch(server, pb.Power_POWER_REBOOT)
	if text := account.Await(server, pb.InstanceState_INSTANCE_STATE_CHANGING).GetStateText(); text != "active (reboot in-progress)" {
		t.Errorf("during the reboot it is %q", text)
	}
	fake.PendEvent(server.GetId(), 1)
	for _, want := range []error{cloud.ErrBusy, cloud.ErrBusy, nil, nil, cloud.ErrGone} {
		if err := account.Delete(t.Context(), server); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		fake.Advance(map[error]int{cloud.ErrBusy: 2, nil: 1}[want])
	}
	if deletes := sent(fake, http.MethodDelete, "/v2/droplets/"+server.GetId()); len(deletes) != 1 {
		t.Errorf("%d deletes went through", len(deletes))
	}
	expectLeft(t, fake, fakecloud.Volume, fakecloud.Address)
}

func TestPowerIsCutOnlyIfAShutdownIsIgnored(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	polite, stubborn := fake.AddServer(fakedigitalocean.Foreign{Name: "polite"}), fake.AddServer(fakedigitalocean.Foreign{Name: "stubborn"})
	fake.IgnoreShutdown(stubborn)
	for id, want := range map[string][]string{polite: {`{"type":"shutdown"}`}, stubborn: {`{"type":"shutdown"}`, `{"type":"power_off"}`}} {
		account.Switch(droplet(id), pb.Power_POWER_STOP)
		account.Await(droplet(id), pb.InstanceState_INSTANCE_STATE_STOPPED)
		if got := sent(fake, http.MethodPost, "/v2/droplets/"+id+"/actions"); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	drivertest.Says(t, account.Driver.(cloud.Vendor).Power(t.Context(), droplet(polite), pb.Power_POWER_REBOOT), "start it")
}

func TestListHasEveryPageAndGPUDroplets(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	for range 7 {
		fake.AddServer(fakedigitalocean.Foreign{Name: "web-1"})
	}
	fake.AddServer(fakedigitalocean.Foreign{Name: "web-1", Terminating: true})
	fake.AddServer(fakedigitalocean.Foreign{Name: "trainer", GPU: true})
	instances, err := account.List(t.Context(), cloud.Full)
	if err != nil || len(instances) != 9 {
		t.Fatalf("got %d, %v", len(instances), err)
	}
	if instances[7].GetState() != pb.InstanceState_INSTANCE_STATE_TERMINATING || instances[8].GetName() != "trainer" || instances[0].GetImage() != "Ubuntu 24.04 (LTS) x64" {
		t.Errorf("got %v", instances)
	}
}

func TestALostReplyIsUnsureAndTheResourceCanBeFound(t *testing.T) {
	for _, fault := range []fakecloud.Fault{fakecloud.LostReply, fakecloud.LateError} {
		t.Run("", func(t *testing.T) {
			fake, account := start(t, fakecloud.Options{})
			fake.SetHooks(fakecloud.Hooks{Before: func(r fakecloud.Request) fakecloud.Fault {
				return map[string]fakecloud.Fault{http.MethodPost: fault}[r.Method]
			}})
			order := account.Order("web-1", fullProfile)
			order.Plan, _ = account.Resolve(t.Context(), order)
			for _, planned := range order.Plan.GetResources() {
				want := map[bool]error{true: cloud.ErrBusy, false: cloud.ErrUnsure}[planned.GetShared()]
				if _, err := account.Make(t.Context(), order, planned); !errors.Is(err, want) {
					t.Fatalf("Make %s: %v", planned.GetRole(), err)
				}
				testenv.Eventually(t, planned.GetRole()+" is listed", func() bool {
					order.Made, _ = account.Owned(t.Context(), order.Owner, "ams3")
					return slices.ContainsFunc(order.Made, func(r *pb.Resource) bool { return r.GetRole() == planned.GetRole() })
				})
			}
			account.Start(order)
			if bound := fake.FirewallsOf(account.Await(order.Server(), running).GetId()); len(order.Made) != 5 || len(bound) != 1 {
				t.Errorf("made %v, bound to %v", order.Made, bound)
			}
			account.Destroy(order.Made...)
			expectLeft(t, fake, fakecloud.Volume)
		})
	}
}

func TestDropletsThatDoNotStartSaySoAndCanBeDeleted(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.SetFate("stuck", fakecloud.StaysStarting)
	fake.SetFate("failed", fakecloud.FallsBack)
	for name, want := range map[string]struct {
		state pb.InstanceState
		text  string
	}{"stuck": {pb.InstanceState_INSTANCE_STATE_CHANGING, "new (locked)"}, "failed": {pb.InstanceState_INSTANCE_STATE_BROKEN, "new (create errored)"}} {
		order := account.MakeAll(account.Order(name, small))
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
	order.Made = append(order.Made, makeKey(t, account))
	_, err := account.Make(t.Context(), order, order.Plan.GetResources()[1])
	if drivertest.Says(t, err, "droplet limit", "higher limit"); errors.Is(err, cloud.ErrUnsure) || errors.Is(err, cloud.ErrBusy) {
		t.Errorf("%v is not final", err)
	}
}

func TestATokenWithNarrowScopesIsEnoughForAPlainDroplet(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	env := drivertest.Environment(t, "DIGITALOCEAN_ACCESS_TOKEN="+fakedigitalocean.ScopedToken, "DIGITALOCEAN_API_URL="+fake.URL)
	drivertest.Suite{Kind: digitalocean.Kind(), Provider: "api_rate_limit: 10000", Profile: small + "tags: web", Env: env}.Run(t)
	for want, vendor := range map[string]cloud.Driver{fakedigitalocean.Team: account.Driver, "": drivertest.Open(t, digitalocean.Kind(), "{}", env).Driver} {
		if got, err := vendor.(cloud.Vendor).Account(t.Context()); got != want || err != nil {
			t.Errorf("the account is %q, %v; want %q", got, err, want)
		}
	}
}

func TestEveryWriteSurvivesBeingThrottledOnce(t *testing.T) {
	t.Parallel()
	fake := fakedigitalocean.Start(t, fakecloud.Options{})
	var writes atomic.Int32
	fake.SetHooks(fakecloud.Hooks{Before: func(r fakecloud.Request) fakecloud.Fault {
		if r.Method != http.MethodGet && writes.Add(1)%2 == 1 {
			return fakecloud.Throttled
		}
		return fakecloud.NoFault
	}})
	t.Cleanup(func() { expectLeft(t, fake) })
	drivertest.Suite{Kind: digitalocean.Kind(), Provider: fake.Provider(), Profile: fullProfile, Env: drivertest.Environment(t)}.Run(t)
}
