package scaleway_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	pb "github.com/natron-fleet/natron/proto"
)

const recordedProject = "project_id: " + fakescaleway.Project + "\napi_rate_limit: 10000"

func answerWith(w http.ResponseWriter, exchange fakescaleway.Exchange) {
	for _, name := range []string{"Content-Type", "X-Total-Count"} {
		w.Header()[name] = exchange.Response.Headers[name]
	}
	w.WriteHeader(exchange.Response.Code)
	fmt.Fprint(w, exchange.Response.Body)
}

// recorded answers from some recordings, by path, page and image. What they lack is an empty listing.
func recorded(t *testing.T, patterns ...string) *drivertest.Account {
	key := func(u *url.URL) string {
		return fmt.Sprint(u.Path, cmp.Or(u.Query().Get("page"), "1"), u.Query().Get("image_label"), u.Query().Get("type"))
	}
	answers := map[string]fakescaleway.Exchange{}
	for _, pattern := range patterns {
		for _, exchanges := range fakescaleway.Recordings(t, pattern) {
			for _, exchange := range exchanges {
				if u, err := url.Parse(exchange.Request.URL); err == nil && exchange.Request.Method == http.MethodGet {
					answers[key(u)] = exchange
				}
			}
		}
	}
	return stub(t, recordedProject, func(w http.ResponseWriter, r *http.Request) {
		if exchange, ok := answers[key(r.URL)]; ok {
			answerWith(w, exchange)
		} else {
			fakecloud.Reply(w, http.StatusOK, fakecloud.Object{})
		}
	})
}

func TestRecordedCataloguesResolve(t *testing.T) {
	t.Parallel()
	account := recorded(t, "cli/test-marketplace-image-list-simple", "cli/test-create-server-simple-default",
		"cli/test-create-server-volumes-valid-single-local-volume", "cli/test-create-server-errors-error-invalid-image-uuid", "cli/test-server-type-list-on-fr-par1")
	for profile, want := range map[string]string{
		"{size: DEV1-S, image: ubuntu_jammy}":                        "x86_64 6d3c053e",
		"{size: BASIC2-A2C-4G, image: Ubuntu 22.04 Jammy Jellyfish}": "arm64 65ce6135",
	} {
		if plan, err := account.Plan(profile); err != nil || !strings.HasPrefix(plan.GetArch()+" "+plan.GetImage(), want) || plan.GetHourlyPrice() == 0 {
			t.Errorf("%s gave %v, %v", profile, plan, err)
		}
	}
	account.Refuses("{size: VC1S, image: ubuntu_jammy}", "retired", "try DEV1-S")
	account.Refuses("{size: ARM64-4GB, image: ubuntu_jammy}", "try BASIC2-A2C-4G")
	account.Refuses("{size: DEV1-S, image: Ubuntu Xenial (16.04 latest)}", "ubuntu_noble")
	account.Refuses("{size: DEV1-S, image: 7a892c1a-bbdc-491f-9974-4008e3708664}", "no current image")
	account.Refuses("{size: DEV1-M, image: ubuntu_jammy, volumes: 'local:41GB'}", "DEV1-M has 40 GB")
}

func TestARecordedListingIsRead(t *testing.T) {
	t.Parallel()
	instances, err := recorded(t, "cli/test-list-server-simple").List(t.Context(), cloud.Full)
	if err != nil || len(instances) != 3 || instances[0].GetName() != "cli-srv-priceless-black" || instances[0].GetImage() != "Ubuntu 22.04 Jammy Jellyfish" {
		t.Errorf("got %v, %v", instances, err)
	}
}

var resourcePath = regexp.MustCompile(`^/(instance|block)/v1/zones/([a-z0-9-]+)/(servers|volumes|ips|security_groups)/([0-9a-f-]{36})$`)

func TestEveryRecordedResourceIsRead(t *testing.T) {
	t.Parallel()
	var current atomic.Pointer[fakescaleway.Exchange]
	account := stub(t, recordedProject, func(w http.ResponseWriter, r *http.Request) {
		if exchange := current.Load(); r.URL.Path == exchange.Request.URL {
			answerWith(w, *exchange)
		} else {
			t.Errorf("asked for %s, and not %s", r.URL, exchange.Request.URL)
		}
	})
	states := map[string]pb.InstanceState{}
	for _, exchanges := range fakescaleway.Recordings(t, "*/*") {
		for _, exchange := range exchanges {
			path := resourcePath.FindStringSubmatch(exchange.Request.URL)
			if path == nil || exchange.Request.Method != http.MethodGet {
				continue
			}
			current.Store(&exchange)
			resource := &pb.Resource{Zone: path[2], Id: path[4], Variant: strings.Replace(path[1], "instance", "local", 1), Kind: map[string]pb.ResourceKind{
				"servers": pb.ResourceKind_RESOURCE_KIND_SERVER, "volumes": pb.ResourceKind_RESOURCE_KIND_VOLUME,
				"ips": pb.ResourceKind_RESOURCE_KIND_ADDRESS, "security_groups": pb.ResourceKind_RESOURCE_KIND_FIREWALL,
			}[path[3]]}
			exists, err := account.Exists(t.Context(), resource)
			if err != nil || exists != (exchange.Response.Code == http.StatusOK) {
				t.Errorf("%s, answered with %d: Exists gave %v, %v", exchange.Request.URL, exchange.Response.Code, exists, err)
			}
			if path[3] != "servers" {
				continue
			}
			if instance, err := account.Inspect(t.Context(), resource); err == nil {
				states[instance.GetStateText()] = instance.GetState()
				checkAgainstRecording(t, instance, exchange.Response.Body)
			} else if exists || !errors.Is(err, cloud.ErrGone) {
				t.Error(err)
			}
		}
	}
	for text, want := range map[string]pb.InstanceState{
		"running (booting kernel)": running, "stopped": stopped, "stopped in place": stopped,
		"stopping (terminating)":     pb.InstanceState_INSTANCE_STATE_TERMINATING,
		"starting (allocating node)": pb.InstanceState_INSTANCE_STATE_CHANGING, "stopping (rebooting)": pb.InstanceState_INSTANCE_STATE_CHANGING,
	} {
		if got, seen := states[text]; !seen || got != want {
			t.Errorf("%q is %v (seen: %v), want %v", text, got, seen, want)
		}
	}
}

func checkAgainstRecording(t *testing.T, instance *pb.Instance, body string) {
	var answer struct {
		Server struct {
			Volumes map[string]struct{ ID string }
			IPs     []struct{ Address string } `json:"public_ips"`
		}
	}
	if err := json.Unmarshal([]byte(body), &answer); err != nil {
		t.Fatal(err)
	}
	if parts := instance.GetParts(); len(parts) != 1 || parts[0].GetId() != answer.Server.Volumes["0"].ID {
		t.Errorf("only the root volume goes with a server that Natron did not make: %v", parts)
	}
	ips := instance.GetPublicIps()
	for _, ip := range answer.Server.IPs {
		if !slices.Contains(ips, ip.Address) || (!strings.Contains(ip.Address, ":") && ips[0] != ip.Address) {
			t.Errorf("%s is missing from %v, or is IPv4 and not first", ip.Address, ips)
		}
	}
}

func TestTheVolumeLayoutIsOneThatWasRecordedToWork(t *testing.T) {
	for name, profile := range map[string]string{
		"test-create-server-simple-default":                     "",
		"test-create-server-volumes-create-sbs-root-volume":     "root_volume: 20GB",
		"test-create-server-volumes-sbs-additional-volumes":     "volumes: 20GB",
		"test-create-server-volumes-valid-single-local-volume":  "root_volume: {type: local}",
		"test-create-server-volumes-valid-double-local-volumes": "root_volume: {type: local}\nvolumes: 'local:10GB'",
	} {
		t.Run(name, func(t *testing.T) {
			exchanges := fakescaleway.Recordings(t, "cli/"+name)[name]
			create := exchanges[slices.IndexFunc(exchanges, func(e fakescaleway.Exchange) bool { return strings.HasSuffix(e.Request.URL, "1/servers") })]
			var want map[string]json.RawMessage
			if err := json.Unmarshal([]byte(create.Request.Body), &want); err != nil {
				t.Fatal(err)
			}
			fake, account := start(t, fakecloud.Options{})
			account.MakeAll(account.Order("web-1", small+profile))
			unique := regexp.MustCompile(`"(id|name)":"[^"]*"`)
			layout := func(body map[string]json.RawMessage) string {
				return unique.ReplaceAllString(string(body["volumes"]), "$1")
			}
			if got := sent(t, fake, http.MethodPost, "/servers"); layout(got) != layout(want) {
				t.Errorf("sent     %s\nrecorded %s", layout(got), layout(want))
			}
		})
	}
}
