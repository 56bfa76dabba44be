package doctor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/digitalocean"
	"github.com/natron-fleet/natron/cloud/ec2"
	"github.com/natron-fleet/natron/cloud/saltify"
	"github.com/natron-fleet/natron/cloud/scaleway"
	"github.com/natron-fleet/natron/cloud/vsphere"
	"github.com/natron-fleet/natron/internal/doctor"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func askMaster(t *testing.T, m *mastertest.Master) (findings string) {
	exam := testenv.Must(doctor.Examine(t.Context(), m.Settings.Dir))
	exam.AddMasterReport(testenv.Must(m.Client.Doctor(t.Context(), &pb.DoctorRequest{ConfigDir: m.Settings.Dir})))
	for _, f := range exam.Findings() {
		findings += fmt.Sprintf("%s %s %s: %s\n", f.Level, f.Code, strings.TrimPrefix(f.Pos.String(), m.Settings.Dir), f.Message)
	}
	return findings
}

func TestAMasterTriesProvidersAndProfilesAndMakesNothing(t *testing.T) {
	t.Parallel()
	fake := fakedigitalocean.Start(t, fakecloud.Options{})
	provider := "%s: {driver: digitalocean, api_root: '" + fake.URL + "', personal_access_token: %s}\n"
	m := mastertest.Start(t, map[string]string{
		"cloud":           "deploy: False\n",
		"cloud.providers": fmt.Sprintf(provider, "good", fakedigitalocean.Token) + fmt.Sprintf(provider, "bad", "dop_v1_wrong") + "other: {driver: linode}\nmetal: {driver: saltify}\n",
		"cloud.profiles": "base: {provider: good, location: ams3}\nweb: {extends: base, size: s-1vcpu-1gb, image: debian-12-x64}\n" +
			"huge: {extends: base, size: s-900vcpu, image: debian-12-x64}\nlocked: {provider: bad}\nhost: {provider: metal, deploy: True}\n",
	}, digitalocean.Kind(), saltify.Kind())
	findings := askMaster(t, m)
	testenv.WantText(t, findings,
		"ok credentials /cloud.providers:1: the provider good reaches the account "+fakedigitalocean.Team,
		"ok proxy /cloud.providers:1: requests of the provider good go to 127.0.0.1 directly",
		"error credentials /cloud.providers:2: the provider bad",
		"ok profile /cloud.profiles:2: the profile web resolves: s-1vcpu-1gb",
		"the profile base cannot be used by itself", "error profile /cloud.profiles:3: the profile huge",
		"undecided skipped /cloud.profiles:4", "warning profile /cloud.profiles:5", "ok address")
	if strings.Contains(findings, "dop_v1") {
		t.Errorf("a token shows:\n%s", findings)
	}
	for _, request := range fake.Requests() {
		if request.Method != http.MethodGet {
			t.Errorf("the provider got %+v", request)
		}
	}
	_, err := m.Client.Doctor(t.Context(), &pb.DoctorRequest{ConfigDir: t.TempDir()})
	testenv.WantText(t, fmt.Sprint(err), "the running master reads "+m.Settings.Dir)
}

func TestEachDriverSaysWhereItsRequestsGo(t *testing.T) {
	t.Parallel()
	env := cloud.Environment{Getenv: func(string) (string, bool) { return "", false }, Accounts: &cloud.Accounts{}}
	for want, c := range map[string]struct {
		kind     cloud.Kind
		settings string
	}{
		"https://api.digitalocean.com/":           {digitalocean.Kind(), "token: x"},
		"https://api.scaleway.com":                {scaleway.Kind(), "token: 11111111-1111-4111-8111-111111111111"},
		"https://ec2.cn-north-1.amazonaws.com.cn": {ec2.Kind(), "{id: a, key: b, location: cn-north-1}"},
		"http://127.0.0.1:5000":                   {ec2.Kind(), "{id: a, key: b, endpoint: 'http://127.0.0.1:5000'}"},
		"https://vc.example.net/sdk":              {vsphere.Kind(), "{url: vc.example.net, user: a, vcenter_password: b}"},
	} {
		driver := testenv.Must(c.kind.Open(testenv.Must(value.ParseYAML("", []byte(c.settings))).(*value.Map), env))
		if got := testenv.Must(driver.(cloud.Remote).APIURL(context.Background())); got != want {
			t.Errorf("%s: got %s, want %s", c.kind.Name, got, want)
		}
	}
}

func TestOnAClusterTheWorkerWithTheCredentialsIsAsked(t *testing.T) {
	t.Parallel()
	holder := (&stubcloud.Cloud{AccountName: "far"}).Kind("digitalocean")
	lacking := holder
	lacking.Open = func(*value.Map, cloud.Environment) (cloud.Driver, error) { return nil, errors.New("no token here") }
	files := map[string]string{"cloud.providers": "ocean: {driver: digitalocean, deploy: False}\n", "cloud.profiles": "web: {provider: ocean}\n"}
	cluster := mastertest.StartCluster(t, "")
	m := cluster.Master(files, lacking)
	testenv.WantText(t, askMaster(t, m), "error credentials /cloud.providers:1: the provider ocean: no token here", "ok address", "this master answers at 127.0.0.1:")
	cluster.Worker(files, holder)
	testenv.Eventually(t, "the worker's answer", func() bool { return strings.Contains(askMaster(t, m), "the provider ocean reaches the account far") })
	testenv.WantText(t, askMaster(t, m), "ok profile /cloud.profiles:1")
}
