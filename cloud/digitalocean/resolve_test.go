package digitalocean_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/digitalocean"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
)

func TestSaltsNamesAreHonoured(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	fake.AddSnapshot("golden", "fra1")
	inAmsterdam := fake.AddSnapshot("golden", "ams3")
	const size = "size: s-1vcpu-1gb\n"
	for profile, want := range map[string]string{
		small: "nyc3 105",
		size + "image: Ubuntu 24.04 (LTS) x64\nlocation: New York 1": "nyc1 105",
		size + "image: 22.04 (LTS) x64\nlocation: Amsterdam":         "ams3 104",
		size + "image: 102\nregion: FRA1":                            "fra1 102",
		size + "image: " + fakedigitalocean.SupersededImage:          "nyc3 " + fakedigitalocean.SupersededImage,
		size + "image: golden\nlocation: ams":                        "ams3 " + inAmsterdam,
		size + "image: " + inAmsterdam:                               "ams3 " + inAmsterdam,
		"{size: s-1vcpu-512mb-10gb, image: 105, location: nyc}":      "nyc1 105",
		small + "vpc_uuid: " + fakedigitalocean.VPC("fra1"):          "fra1 105",
		small + "create_dns_record: False\ndns_domain: example.org":  "nyc3 105",
	} {
		if plan, err := account.Plan(profile); err != nil || plan.GetZone()+" "+plan.GetImage() != want || plan.GetHourlyPrice() == 0 {
			t.Errorf("%s\ngave %v, %v", profile, plan, err)
		}
	}
}

func TestMistakesAreRefusedBeforeAnythingIsMade(t *testing.T) {
	fake, account := start(t, fakecloud.Options{})
	first, second := fake.AddSnapshot("twin", "ams3"), fake.AddSnapshot("twin", "ams3")
	fake.AddKey("ops.pub", drivertest.Line(drivertest.NewKey(t)))
	fake.AddFirewall("web-only", "80-443", "Web")
	const image, size = "image: ubuntu-24-04-x64\n", "size: s-1vcpu-1gb\n"

	account.Refuses(image, "size is not set", "try s-1vcpu-512mb-10gb")
	account.Refuses(image+"size: 2GB", "profile:2", "try s-1vcpu-2gb (")
	account.Refuses(image+"size: 512MB\nlocation: fra1", "try s-1vcpu-1gb (")
	account.Refuses(image+"size: s-1vcpu-3gb", "profile:2", "no longer offers", "s-2vcpu-4gb")
	account.Refuses(image+"size: s-1vcpu-512mb-10gb\nlocation: fra1", "only in ams3, nyc1")
	account.Refuses(small+"location: Amsterdam 2", "profile:3", "try Amsterdam 3")

	account.Refuses(size, "image is not set", "ubuntu-24-04-x64")
	account.Refuses(size+"image: ubuntu-14-04-x64", "profile:2", "try ubuntu-24-04-x64")
	account.Refuses(size+"image: 14.04 x64", `"Ubuntu 24.04 (LTS) x64"`)
	account.Refuses(size+"image: 999", "profile:2", "no current image")
	account.Refuses(size+"image: twin", "profile:2", first, second)
	account.Refuses(size+"image: twin\nlocation: nyc1", "only in ams3")
	account.Refuses("size: s-1vcpu-512mb-10gb\nimage: "+first, "profile:1", "25 GB")

	account.Refuses(small+"ssh_key_name: ops", "profile:3", "try ops.pub")
	account.Refuses(small+"create_dns_record: True", "profile:3", "not supported")
	account.Refuses(small+"tags:\n- web\n- env=prod", "profile:5", `"env=prod"`)
	account.Refuses(small+"ipv4: False\nipv6: True", "profile:3", "only IPv6")
	account.Refuses(small+"public_networking: False", "ssh_interface: private")
	account.Refuses(small+"vpc: default-fra1\nlocation: ams3", "profile:3", "is in fra1")

	account.Refuses(small+"root_volume: 50GB", "profile:3", "25 GB for s-1vcpu-1gb")
	account.Refuses(small+"volumes: 'local:5'", "only block")
	account.Refuses(small+"volumes: 20TB", "at most")
	account.Refuses(small+"volumes: {size: 5, filesystem: zfs}", "ext4 or xfs")
	account.Refuses(small+"volumes: {size: 5, name: My Data}", "lower-case")

	account.Refuses(small+"firewall: [80]", "profile:3", "shut out SSH")
	account.Refuses(small+"firewall: web-only", "profile:3", `"web-only" would shut out SSH`)
	account.Refuses(small+"tags: web", "profile:3", `"web-only" would shut out SSH`)
	account.Refuses(small+"firewall:\n- 22\n- {port: 23, action: drop}", "profile:5", "only rules that accept")
	if _, err := account.Plan(small + "tags: web\nfirewall: [22]"); err != nil {
		t.Errorf("one firewall that admits SSH is enough: %v", err)
	}

	_, err := account.Resolve(t.Context(), account.Order("web_1", small))
	drivertest.Says(t, err, `"web_1"`)
	for _, request := range fake.Requests() {
		if request.Method != http.MethodGet {
			t.Errorf("Resolve sent %s %s", request.Method, request.Path)
		}
	}
}

func TestAMapSharesItsLookUps(t *testing.T) {
	fake, _ := start(t, fakecloud.Options{})
	kind, env := digitalocean.Kind(), drivertest.Environment(t)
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
	if requests := len(fake.Requests()); requests >= 50 {
		t.Errorf("50 machines took %d requests to resolve", requests)
	}
	wrong := drivertest.Open(t, kind, "{token: wrong, api_root: '"+fake.URL+"'}", env)
	wrong.Refuses(small, "check personal_access_token")
}

func TestAMissingTokenNamesBothWaysToGiveOne(t *testing.T) {
	_, err := digitalocean.Kind().Open(drivertest.Settings(t, "personal_access_token:"), drivertest.Environment(t))
	drivertest.Says(t, err, "personal_access_token", "DIGITALOCEAN_TOKEN")
}

// stub opens the driver on a server that is not DigitalOcean's API, or a broken one.
func stub(t *testing.T, handler http.HandlerFunc) *drivertest.Account {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return drivertest.Open(t, digitalocean.Kind(), fmt.Sprintf("token: very-secret-marker\napi_root: %s/v2/", server.URL), drivertest.Environment(t))
}

func TestAWrongEndpointIsNeverTakenForADropletBeingGone(t *testing.T) {
	for _, handler := range []http.HandlerFunc{http.NotFound, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }} {
		_, err := stub(t, handler).Exists(t.Context(), droplet("1"))
		drivertest.Says(t, err, "api_root")
	}
}

func TestATokenThatTheProviderQuotesIsHidden(t *testing.T) {
	_, err := stub(t, func(w http.ResponseWriter, r *http.Request) {
		fakecloud.Reply(w, http.StatusUnauthorized, fakecloud.Object{"message": "bad " + r.Header.Get("Authorization")})
	}).List(t.Context(), cloud.Full)
	if drivertest.Says(t, err, "bad Bearer [token]"); strings.Contains(fmt.Sprintf("%+v", err), "very-secret") {
		t.Errorf("%v quotes the token", err)
	}
}

func TestAPagingLinkThatLoopsIsAnError(t *testing.T) {
	for _, next := range []string{"?page=2", "?cursor=again"} {
		_, err := stub(t, func(w http.ResponseWriter, r *http.Request) {
			fakecloud.Reply(w, http.StatusOK, fakecloud.Object{
				"droplets": []fakecloud.Object{{"id": 1}}, "links": fakecloud.Object{"pages": fakecloud.Object{"next": "http://" + r.Host + r.URL.Path + next}},
			})
		}).List(t.Context(), cloud.Full)
		drivertest.Says(t, err, "loop")
	}
}
