package e2e

import (
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

func createBareDroplet(m *Master) {
	m.Run("cloud", "--provider", "sky", "web1", "size=s-1vcpu-1gb", "image=debian-13-x64", "--no-deploy")
}

func TestSharedKeyThatIsDeletedDuringACreateIsRegisteredAgain(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakedigitalocean.Start(t, fakecloud.Options{})
	deleteKey := sync.OnceFunc(func() {
		request := testenv.Must(http.NewRequest(http.MethodDelete, fake.URL+"/v2/account/keys/"+fake.Inventory(fakecloud.Key)[0].ID, nil))
		request.Header.Set("Authorization", "Bearer "+fakedigitalocean.Token)
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Error(err)
			return
		}
		answer.Body.Close()
		equal(t, "deleting the key", answer.StatusCode, http.StatusNoContent)
	})
	fake.SetHooks(fakecloud.Hooks{Before: func(request fakecloud.Request) fakecloud.Fault {
		if request.Method == http.MethodPost && request.Path == "/v2/droplets" {
			deleteKey()
		}
		return fakecloud.NoFault
	}})
	createBareDroplet(Start(t, cloudFiles(fake.Provider(), nil)))
	equal(t, "what exists", stock(fake.Cloud), "1 key, 1 server")
}

func TestCreateOutlastsAnOutageOfTheAPIWhileItWaits(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakedigitalocean.Start(t, fakecloud.Options{})
	oneDroplet := regexp.MustCompile(`^/v2/droplets/\d+$`)
	var looks atomic.Int32
	fake.SetHooks(fakecloud.Hooks{Before: func(request fakecloud.Request) fakecloud.Fault {
		if oneDroplet.MatchString(request.Path) && looks.Add(1) <= 9 {
			return fakecloud.ServerError
		}
		return fakecloud.NoFault
	}})
	m := Start(t, cloudFiles(fake.Provider(), nil))
	createBareDroplet(m)
	equal(t, "events", m.Phases("web1"), "creating requesting created")
}

func TestServerThatSurvivesItsDestroyKeepsItsKey(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakescaleway.Start(t, realHosts(testhost.OpenSSH))
	key, authorized := newSSHKey()
	id := fake.AddServer(fakescaleway.Foreign{Name: "real1", Keys: []string{authorized}, Protected: true})
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{"id": key}))
	m.Run("cloud", "--adopt", id, "key_filename=id", "-y")
	testenv.WantText(t, m.Expect(1, "cloud", "-dy", "real1").Err, "failed while destroying", "protected", id, "billed")
	equal(t, "events", m.Phases("real1"), "adopting adopted destroying failed")
	equal(t, "the ping", m.Exec("real1", "test.ping"), value.Value(value.Bool(true)))
}

func TestMachineWithNoPublicAddressIsReachedOnTheConfiguredInterface(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakedigitalocean.Start(t, realHosts(testhost.OpenSSH))
	m := Start(t, cloudFiles(fake.Provider(), nil))
	create := []string{"cloud", "--provider", "sky", "real1", "size=s-1vcpu-1gb", "image=debian-13-x64", "public_networking=False"}
	testenv.WantText(t, m.Expect(1, create...).Err, "ssh_interface")
	equal(t, "writes", writes(fake.Cloud), 0)
	testenv.WantText(t, m.Run(append(create, "ssh_interface=private")...).Err, "waiting for ssh at "+hostNamed(fake.Cloud, "real1").Addr)
}

func TestRaisingTheTimeoutInTheFilesMendsADestroyThatRanOutOfTime(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakedigitalocean.Start(t, fakecloud.Options{})
	m := Start(t, cloudFiles(fake.Provider(), nil))
	createBareDroplet(m)
	fake.PendEvent(serverNamed(fake.Cloud, "web1").ID, 2)
	m.Write(map[string]string{"cloud": "wait_for_ip_timeout: 0\n"})
	testenv.WantText(t, m.Expect(1, "cloud", "-dy", "web1").Err, "pending event", "raise wait_for_ip_timeout")
	m.Write(map[string]string{"cloud": "wait_for_ip_timeout: 60\n"})
	m.Run("cloud", "-dy", "web1")
	equal(t, "what is left", stock(fake.Cloud), "")
}
