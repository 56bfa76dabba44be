package fakecloud_test

import (
	"crypto/ed25519"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/cloud/digitalocean"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/scaleway"
	"github.com/natron-fleet/natron/cloud/userdata"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	pb "github.com/natron-fleet/natron/proto"
)

func TestMain(m *testing.M) { os.Exit(testhost.Main(m)) }

const running = pb.InstanceState_INSTANCE_STATE_RUNNING

func login(address string, key ssh.Signer, hostKey ssh.PublicKey, command string) (string, error) {
	client, err := ssh.Dial("tcp", net.JoinHostPort(address, "22"), &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, Timeout: 10 * time.Second,
		HostKeyCallback: ssh.FixedHostKey(hostKey), HostKeyAlgorithms: []string{hostKey.Type()},
	})
	if err != nil {
		return "", err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	output, err := session.Output(command)
	return strings.TrimSpace(string(output)), err
}

func TestServersAreRealHostsThatHonourTheKeysAndUserData(t *testing.T) {
	testhost.Need(t)
	onScaleway := func(t *testing.T, o fakecloud.Options) (*fakecloud.Cloud, *drivertest.Account) {
		fake := fakescaleway.Start(t, o)
		return fake.Cloud, drivertest.Open(t, scaleway.Kind(), fake.Provider(), drivertest.Environment(t))
	}
	onDigitalOcean := func(t *testing.T, o fakecloud.Options) (*fakecloud.Cloud, *drivertest.Account) {
		fake := fakedigitalocean.Start(t, o)
		return fake.Cloud, drivertest.Open(t, digitalocean.Kind(), fake.Provider(), drivertest.Environment(t))
	}
	for name, c := range map[string]struct {
		start        func(*testing.T, fakecloud.Options) (*fakecloud.Cloud, *drivertest.Account)
		kind         testhost.Kind
		profile, cpu string
	}{
		"ARM":        {onScaleway, testhost.OpenSSH, "{size: BASIC2-A2C-4G, image: ubuntu_noble, ipv4: flexible}", "aarch64"},
		"cloud-init": {onScaleway, testhost.CloudInit, "{size: DEV1-S, image: ubuntu_noble}", "x86_64"},
		"droplet":    {onDigitalOcean, testhost.OpenSSH, "{size: s-1vcpu-1gb, image: debian-12-x64}", "x86_64"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake, account := c.start(t, fakecloud.Options{Boot: fakecloud.Hosts(c.kind)})
			account.Patience = 5 * time.Minute
			public, private, _ := ed25519.GenerateKey(nil)
			hostKey, _ := ssh.NewPublicKey(public)
			users, seeded := drivertest.NewKey(t), drivertest.NewKey(t)
			order := account.Order("web-1", c.profile)
			var err error
			order.UserData, err = userdata.Merge(userdata.Own{Text: []byte("#cloud-config\nssh_authorized_keys: [" + drivertest.Line(users) + "]")}, private, seeded.PublicKey())
			if err != nil {
				t.Fatal(err)
			}
			order = account.MakeAll(order)
			account.Start(order)
			address := account.Await(order.Server(), running).GetPublicIps()[0]
			for _, key := range []ssh.Signer{account.LoginKey, users, seeded} {
				if cpu, err := login(address, key, hostKey, "uname -m | tee /cpu"); cpu != c.cpu {
					t.Fatalf("got %q, %v", cpu, err)
				}
			}
			host := fake.Inventory(fakecloud.Server)[0].Machine.Guest().(*testhost.Host)
			if _, err := login(address, host.Signer, hostKey, "true"); err == nil {
				t.Error("a key that was never sent logs in")
			}

			account.Switch(order.Server(), pb.Power_POWER_STOP)
			account.Await(order.Server(), pb.InstanceState_INSTANCE_STATE_STOPPED)
			account.Switch(order.Server(), pb.Power_POWER_START)
			if again := account.Await(order.Server(), running).GetPublicIps()[0]; again != address {
				t.Fatalf("the address went from %s to %s", address, again)
			}
			if cpu, err := login(address, account.LoginKey, hostKey, "cat /cpu"); cpu != c.cpu {
				t.Errorf("after a restart: %q, %v", cpu, err)
			}

			account.Destroy(order.Made...)
			testenv.Eventually(t, "the host is closed", func() bool {
				_, err := os.Stat(host.KeyFile)
				return err != nil
			})
		})
	}
}

func TestAServerThatNeverAnswersHasAHostThatIsOff(t *testing.T) {
	testhost.Need(t)
	fake := fakescaleway.Start(t, fakecloud.Options{Boot: fakecloud.Hosts(testhost.Busybox)})
	fake.SetFate("web-1", fakecloud.NeverAnswers)
	_, instance := drivertest.Open(t, scaleway.Kind(), fake.Provider(), drivertest.Environment(t)).Create("web-1", "{size: DEV1-S, image: ubuntu_noble}")
	host := fake.Inventory(fakecloud.Server)[0].Machine.Guest().(*testhost.Host)
	if _, err := host.Try("true"); err == nil || instance.GetPublicIps()[0] != host.Addr {
		t.Errorf("the server is at %v, and its host at %s says %v", instance.GetPublicIps(), host.Addr, err)
	}
}

func TestOneSeedGivesOneSequenceOfFaults(t *testing.T) {
	run := func() (faults []fakecloud.Fault) {
		fake := fakescaleway.Start(t, fakecloud.Options{})
		fake.SetFaults(fakecloud.Faults{Seed: 7, Throttled: 0.2, ServerError: 0.2, LateError: 0.2, LostReply: 0.2})
		var after int
		fake.SetHooks(fakecloud.Hooks{After: func(fakecloud.Request) { fake.Locked(func() { after++ }) }})
		applied := 0
		for range 40 {
			request, _ := http.NewRequest(http.MethodPost, fake.URL+"/instance/v1/zones/fr-par-1/ips", strings.NewReader(`{"project": "p"}`))
			request.Header.Set("X-Auth-Token", fakescaleway.Token)
			status := 0
			if response, err := http.DefaultClient.Do(request); err == nil {
				status = response.StatusCode
				response.Body.Close()
				if date, _ := http.ParseTime(response.Header.Get("Date")); time.Since(date) < fakecloud.ClockSkew {
					t.Errorf("the date %v is not skewed", date)
				}
			}
			fault := fake.Requests()[len(faults)].Fault
			if faults = append(faults, fault); status != []int{201, 429, 503, 500, 0}[fault] {
				t.Errorf("fault %d gave status %d", fault, status)
			}
			if fault != fakecloud.Throttled && fault != fakecloud.ServerError {
				applied++
			}
		}
		if made := len(fake.Inventory()); made != applied || after != 40 {
			t.Errorf("%d addresses were made by %d applied requests, with %d calls of the hook", made, applied, after)
		}
		return faults
	}
	if first := run(); !slices.Equal(first, run()) || len(slices.Compact(slices.Sorted(slices.Values(first)))) != 5 {
		t.Errorf("the faults differ, or some never came: %v", first)
	}
}
