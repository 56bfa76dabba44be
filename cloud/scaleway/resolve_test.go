package scaleway_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/scaleway"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	pb "github.com/natron-fleet/natron/proto"
)

func TestSaltsKeysAndOldSpellingsAreHonoured(t *testing.T) {
	_, account := start(t, fakecloud.Options{})
	for profile, want := range map[string]string{
		small: "fr-par-1 DEV1-S x86_64 Ubuntu 24.04 Noble Numbat 0.01",
		"{commercial_type: basic2-a2c-4g, image: ubuntu_noble, location: Amsterdam}": "nl-ams-1 BASIC2-A2C-4G arm64 Ubuntu 24.04 Noble Numbat 0.025",
		"{size: PRO2-S, image: Debian Bookworm, location: ams1}":                     "nl-ams-1 PRO2-S x86_64 Debian Bookworm 0.2",
		"{size: DEV1-M, image: ubuntu-jammy, zone: Paris 2}":                         "fr-par-2 DEV1-M x86_64 Ubuntu 22.04 Jammy Jellyfish 0.02",
		"{size: DEV1-M, image: ubuntu 22.04 jammy jellyfish, region: pl-waw}":        "pl-waw-1 DEV1-M x86_64 Ubuntu 22.04 Jammy Jellyfish 0.02",
	} {
		plan, err := account.Plan(profile)
		if got := fmt.Sprintln(plan.GetZone(), plan.GetSize(), plan.GetArch(), plan.GetImageName(), plan.GetHourlyPrice()); err != nil || got != want+"\n" {
			t.Errorf("%s\ngave %s%v", profile, got, err)
		}
	}
}

func TestMistakesAreRefusedBeforeAnythingIsMade(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.AddGroup("fr-par-1", "web-only", fakescaleway.Rule{Action: "accept", Protocol: "TCP", Direction: "inbound", Range: "0.0.0.0/0", From: new(80), To: new(443)})
	fake.CloseDefaultGroup("fr-par-3")
	const image, arm = "image: ubuntu_noble\n", "size: BASIC2-A2C-4G\n"

	account.Refuses(image, "size is not set", "try DEV1-S")
	account.Refuses(image+"commercial_type: VC1S", "profile:2", "retired", "try DEV1-S (x86_64, 2 vCPU, 2 GB)")
	account.Refuses(image+"size: ARM64-2GB", "profile:2", "try BASIC2-A2C-4G (arm64")
	account.Refuses(image+"size: C1", "try BASIC2-A2C-4G (arm64")
	account.Refuses(image+"size: DEV1-Z", "try DEV1-M")
	account.Refuses(image+arm+"location: Warsaw", "profile:2", "only in fr-par-1, fr-par-2, nl-ams-1")
	account.Refuses(small+"location: Berlin", "profile:3", `"Berlin"`, "nl-ams-1")

	account.Refuses(arm, "image is not set", "ubuntu_noble")
	account.Refuses(arm+"image: Ubuntu Xenial (16.04 latest)", "profile:2", "ubuntu_jammy", "ubuntu_noble")
	account.Refuses(arm+"image: almalinux_9", "profile:2", "no build for BASIC2-A2C-4G (arm64)")
	account.Refuses(arm+"image: 7a892c1a-0000-4000-8000-000000000000", "profile:2", "no current image")

	account.Refuses(small+"volumes:\n- 5GB\n- {size: 30GB, type: local}", "profile:5", "30 GB, but DEV1-S has 20 GB")
	account.Refuses(small+"root_volume: 'local:15GB'\nvolumes: 'local:10GB'", "profile:4", "25 GB")
	account.Refuses(image+arm+"root_volume: {type: local}", "profile:3", "no local disk")
	account.Refuses(small+"volumes: {size: 5, type: b_ssd}", "profile:3", "retired")
	account.Refuses(small+"volumes: {size: 5, type: gp2}", "block or local")
	account.Refuses(small+"volumes: {size: 5, filesystem: ext4}", "does not format")
	account.Refuses(small+"volumes: {size: 5, iops: 7}", "5000")
	account.Refuses(small+"volumes: ["+strings.Repeat("1, ", 16)+"]", "at most 16")

	account.Refuses(small+"security_group: {inbound_default_policy: drop, inbound: [80]}", "profile:3", "shut out SSH", "port 22")
	account.Refuses(small+"firewall: [22]\nssh_port: 2222", "port 2222")
	account.Refuses(small+"firewall: [{port: 22, from: '::/0'}]", "shut out SSH")
	account.Refuses(small+"security_group: web-only", "profile:3", `"web-only" would shut out SSH`)
	account.Refuses(small+"location: fr-par-3", `"Default security group" would shut out SSH`)
	account.Refuses(small+"security_group: web-olny", "profile:3", "try web-only")
	account.Refuses(small+"security_groups: [web-only, 22]", "one security group")

	account.Refuses(small+"ipv4: False", "profile:3", "no public address")
	account.Refuses(small+"ipv4: 192.0.2.1", "profile:3", "flexible addresses")
	account.Refuses(small+"ssh_interface: private", "private_networks")
	account.Refuses(small+"private_networks: [backend]", "profile:3", "no private network in fr-par")

	for _, request := range fake.Requests() {
		if request.Method != http.MethodGet {
			t.Errorf("Resolve sent %s %s", request.Method, request.Path)
		}
	}
}

func TestDoubtsBecomeNotices(t *testing.T) {
	_, account := start(t, fakecloud.Options{})
	for profile, want := range map[string]string{
		"{size: GP1-XL, image: ubuntu_noble}":                "out of stock",
		small + "firewall: [{port: 22, from: 192.0.2.7}]":    "only from 192.0.2.7/32",
		small + "firewall: {inbound: [22], outbound: [443]}": "reach the master",
	} {
		if plan, err := account.Plan(profile); err != nil || !strings.Contains(strings.Join(plan.GetNotices(), "\n"), want) {
			t.Errorf("%s\ngave %v, %v", profile, plan.GetNotices(), err)
		}
	}
	if _, err := account.Plan(small + "firewall: [80]\ndeploy: False"); err != nil {
		t.Errorf("without a deploy, SSH is not needed: %v", err)
	}
}

func TestPrivateImagesAndSnapshotsGoByNameOrID(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	forARM, forX86 := fake.AddImage("fr-par-1", "golden", "arm64"), fake.AddImage("fr-par-1", "golden", "x86_64")
	first, second := fake.AddImage("fr-par-1", "twin", "x86_64"), fake.AddImage("fr-par-1", "twin", "x86_64")
	snapshot := fake.AddSnapshot("fr-par-1", "nightly")
	for name, want := range map[string]string{"golden": forX86, second: second, "nightly": snapshot, snapshot: snapshot} {
		if plan, err := account.Plan("size: DEV1-S\nimage: " + name); err != nil || plan.GetImage() != want {
			t.Errorf("%s gave %s, %v; want %s", name, plan.GetImage(), err, want)
		}
	}
	account.Refuses("size: DEV1-S\nimage: twin", "profile:2", first, second)
	account.Refuses("size: DEV1-S\nimage: "+forARM, "is for arm64, but the size DEV1-S is x86_64")
	account.Refuses("size: DEV1-S\nimage: golden\nlocation: ams", "no current image")
	account.Refuses("size: DEV1-S\nimage: nightly\nroot_volume: 10GB", "profile:3", "at least 15 GB")

	order, _ := account.Create("web-1", "size: DEV1-S\nimage: nightly")
	if specOf(fake).Dead {
		t.Error("a server from a snapshot would never answer")
	}
	account.Destroy(order.Made...)
	expectLeft(t, fake)
}

func TestAMapSharesItsLookUps(t *testing.T) {
	fake, _ := start(t, fakecloud.Options{})
	kind, env := scaleway.Kind(), drivertest.Environment(t)
	var machines sync.WaitGroup
	for range 50 {
		account := drivertest.Open(t, kind, fake.Provider(), env)
		machines.Go(func() {
			if _, err := account.Plan(fullProfile); err != nil {
				t.Error(err)
			}
		})
	}
	machines.Wait()
	if requests := len(fake.Requests()); requests > 75 {
		t.Errorf("50 machines took %d requests to resolve", requests)
	}
}

func TestTheProjectComesFromTheFirstSourceThatHasOne(t *testing.T) {
	fake, _ := start(t, fakecloud.Options{})
	const other = "0a9a0000-0000-4000-8000-000000000009"
	fake.AddServer(fakescaleway.Foreign{Name: "elsewhere", Zone: "nl-ams-2", Project: other})
	for _, c := range []struct{ provider, variable, want string }{
		{"{}", "", fakescaleway.Project},
		{"{}", "SCW_DEFAULT_PROJECT_ID=" + other, other},
		{"{}", "SCW_DEFAULT_ORGANIZATION_ID=" + other, other},
		{"access_key: " + other, "SCW_DEFAULT_PROJECT_ID=" + fakescaleway.Project, other},
		{"access_key: " + fakescaleway.AccessKey, "SCW_DEFAULT_ORGANIZATION_ID=" + other, fakescaleway.Project},
		{"{project_id: " + other + ", access_key: " + fakescaleway.Project + "}", "", other},
	} {
		env := drivertest.Environment(t, "SCW_SECRET_KEY="+fakescaleway.Token+"\n", "SCW_API_URL="+fake.URL, c.variable)
		if got, err := drivertest.Open(t, scaleway.Kind(), c.provider, env).Driver.(cloud.Vendor).Account(t.Context()); got != c.want || err != nil {
			t.Errorf("%v gave %s, %v", c, got, err)
		}
	}
}

func TestTheZoneMayComeFromTheEnvironmentOrAPIRoot(t *testing.T) {
	fake, _ := start(t, fakecloud.Options{})
	env := drivertest.Environment(t, "SCW_TOKEN="+fakescaleway.Token, "SCW_DEFAULT_ZONE=pl-waw-2")
	for provider, want := range map[string]string{
		"api_root: " + fake.URL + "/": "pl-waw-2",
		"api_root: " + fake.URL + "/instance/v1/zones/nl-ams-1\nmarketplace_root: https://api-marketplace.scaleway.com": "nl-ams-1",
		"api_root: " + fake.URL + "\nlocation: par1\nmarketplace_root: " + fake.URL + "/marketplace/v1":                 "fr-par-1",
	} {
		if plan, err := drivertest.Open(t, scaleway.Kind(), provider, env).Plan(small); err != nil || plan.GetZone() != want {
			t.Errorf("%s gave %s, %v", provider, plan.GetZone(), err)
		}
	}
}

func TestBadProviderSettingsAreRefusedWithoutQuotingTheToken(t *testing.T) {
	fake, _ := start(t, fakecloud.Options{})
	const token = "token: very-secret-marker\n"
	for provider, want := range map[string]string{
		"{}":                                     "SCW_SECRET_KEY",
		"token: " + fakescaleway.AccessKey:       "needs the secret key",
		token + "access_key: very-secret-marker": "profile:2",
		token + "project_id: default":            "profile:2",
		token + "api_root: api.example":          "profile:2",
		token + "api_rate_limit: 0":              "profile:2",
		token + "api_root: " + fake.URL:          "check token",
		token + "project_id: " + fakescaleway.Project + "\napi_root: " + fake.URL: "check token",
	} {
		driver, err := scaleway.Kind().Open(drivertest.Settings(t, provider), drivertest.Environment(t))
		if err == nil && strings.Contains(provider, fake.URL) {
			_, err = driver.Resolve(t.Context(), cloud.Order{Settings: drivertest.Settings(t, small)})
		}
		if drivertest.Says(t, err, want); err != nil && strings.Contains(err.Error(), "very-secret") {
			t.Errorf("%v quotes the token", err)
		}
	}
}

// stub opens the driver on a server that is not Scaleway's API, or a broken one.
func stub(t *testing.T, settings string, handler http.HandlerFunc) *drivertest.Account {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return drivertest.Open(t, scaleway.Kind(), fmt.Sprintf("token: %s\napi_root: %s\n%s", fakescaleway.Token, server.URL, settings), drivertest.Environment(t))
}

func TestAWrongEndpointIsNeverTakenForAServerBeingGone(t *testing.T) {
	for _, handler := range []http.HandlerFunc{http.NotFound, func(http.ResponseWriter, *http.Request) {}} {
		_, err := stub(t, "", handler).Exists(t.Context(), serverIn("fr-par-1", "some-id"))
		drivertest.Says(t, err, "api_root")
	}
}

func TestPagesThatRepeatAreAnError(t *testing.T) {
	account := stub(t, "project_id: "+fakescaleway.Project, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Total-Count", "2")
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"servers": []fakecloud.Object{{"id": "the-same"}}})
	})
	_, err := account.List(t.Context(), cloud.Full)
	drivertest.Says(t, err, "loop")
}

func TestAnAnswerThatBreaksOffIsUnsure(t *testing.T) {
	account := stub(t, "", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, `{"ip": {`)
	})
	order := account.Order("web-1", small)
	order.Plan = &pb.Plan{Zone: "fr-par-1"}
	if _, err := account.Make(t.Context(), order, &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_ADDRESS}); !errors.Is(err, cloud.ErrUnsure) {
		t.Errorf("got %v", err)
	}
}

func TestANewAccountIsFoundByItsSSHKeyOrElseAsksForTheProject(t *testing.T) {
	for _, keys := range [][]fakecloud.Object{{{"id": "1", "project_id": "new-project", "organization_id": "new-project"}}, nil} {
		account := stub(t, "", func(w http.ResponseWriter, _ *http.Request) {
			fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"ssh_keys": keys})
		})
		if project, err := account.Driver.(cloud.Vendor).Account(t.Context()); keys == nil {
			drivertest.Says(t, err, "set project_id")
		} else if project != "new-project" {
			t.Errorf("got %q, %v", project, err)
		}
	}
}
