package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

// vendor is a fake cloud with what a test needs to treat it like the other.
type vendor struct {
	*fakecloud.Cloud
	driver, provider, token string
	// tokenEnv is the vendor's own variable for the token.
	tokenEnv string
	// size, image and zone are not the driver's defaults. location is how people say the zone.
	size, image, zone, location string
	// addStranger adds a running server with a data volume, neither of them Natron's.
	addStranger func(name string, keys ...string) (id string)
}

func onEachCloud(t *testing.T, options fakecloud.Options, test func(*testing.T, vendor)) {
	t.Parallel()
	testhost.Need(t)
	t.Run("scaleway", func(t *testing.T) {
		t.Parallel()
		fake := fakescaleway.Start(t, options)
		test(t, vendor{
			Cloud: fake.Cloud, driver: "scaleway", provider: fake.Provider(), token: fakescaleway.Token, tokenEnv: "SCW_SECRET_KEY",
			size: "DEV1-M", image: "debian_trixie", zone: "nl-ams-1", location: "Amsterdam",
			addStranger: func(name string, keys ...string) string {
				return fake.AddServer(fakescaleway.Foreign{Name: name, Keys: keys, BlockVolume: true})
			},
		})
	})
	t.Run("digitalocean", func(t *testing.T) {
		t.Parallel()
		fake := fakedigitalocean.Start(t, options)
		test(t, vendor{
			Cloud: fake.Cloud, driver: "digitalocean", provider: fake.Provider(), token: fakedigitalocean.Token, tokenEnv: "DIGITALOCEAN_TOKEN",
			size: "s-1vcpu-2gb", image: "debian-13-x64", zone: "nyc1", location: "New York 1",
			addStranger: func(name string, keys ...string) string {
				return fake.AddServer(fakedigitalocean.Foreign{Name: name, Keys: keys, Volume: true})
			},
		})
	})
}

// cloudFiles returns files with the provider `sky`, and waits that suit the pace of a fake.
func cloudFiles(provider string, more map[string]string) map[string]string {
	files := map[string]string{"cloud.providers": "sky: " + provider + "\n", "cloud.conf.d/pace.conf": "wait_for_ip_interval: 0.2\nlisting_lag: 1\n"}
	maps.Copy(files, more)
	return files
}

// files adds the profiles `live`, which gets a minion, and `bare`, which does not.
func (v vendor) files(more map[string]string) map[string]string {
	files := cloudFiles(v.provider, more)
	files["cloud.profiles"] = fmt.Sprintf("live:\n  provider: sky\n  size: %s\n  image: %s\n  location: %s\nbare: {extends: live, deploy: False}\n%s",
		v.size, v.image, v.location, more["cloud.profiles"])
	return files
}

// listed returns a field of a machine in the output of a query.
func (v vendor) listed(r Result, path ...string) string {
	return value.Text(r.Field(append([]string{"sky", v.driver}, path...)...))
}

// realHosts boots the servers whose names start with "real". The others exist only in the API.
func realHosts(kind testhost.Kind) fakecloud.Options {
	return fakecloud.Options{Boot: func(spec fakecloud.Spec) (fakecloud.Guest, string, error) {
		if !strings.HasPrefix(spec.Name, "real") {
			return nil, "", nil
		}
		return fakecloud.Hosts(kind)(spec)
	}}
}

// serverNamed returns the newest server of a name, or an empty item.
func serverNamed(cloud *fakecloud.Cloud, name string) (found fakecloud.Item) {
	for _, server := range cloud.Inventory(fakecloud.Server) {
		if server.Name == name {
			found = server
		}
	}
	return found
}

// hostNamed returns the real host behind a server, or nil while there is none.
func hostNamed(cloud *fakecloud.Cloud, name string) *testhost.Host {
	server := serverNamed(cloud, name)
	if server.Machine == nil {
		return nil
	}
	host, _ := server.Machine.Guest().(*testhost.Host)
	return host
}

func hasFile(host *testhost.Host, path string) bool {
	if host == nil {
		return false
	}
	_, err := host.Try("test -e " + path)
	return err == nil
}

// stock counts what a cloud holds, as "1 server, 2 volume".
func stock(cloud *fakecloud.Cloud) string {
	counts := map[fakecloud.Kind]int{}
	for _, item := range cloud.Inventory() {
		counts[item.Kind]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
	}
	return strings.Join(parts, ", ")
}

func writes(cloud *fakecloud.Cloud) int {
	return len(slices.DeleteFunc(cloud.Requests(), func(r fakecloud.Request) bool { return r.Method == http.MethodGet }))
}

func newSSHKey() (private, authorized string) {
	key := ed25519.NewKeyFromSeed([]byte(strings.Repeat("k", ed25519.SeedSize)))
	return string(pem.EncodeToMemory(testenv.Must(ssh.MarshalPrivateKey(key, "")))),
		strings.TrimSpace(string(ssh.MarshalAuthorizedKey(testenv.Must(ssh.NewPublicKey(key.Public())))))
}

// wantHidden looks for a secret in what commands printed, the events, the log and the data folder.
func wantHidden(t *testing.T, m *Master, secret string, printed ...Result) {
	t.Helper()
	places := map[string]string{"the output": fmt.Sprint(printed), "the log": m.Log(), "the events": m.Run("events", "--since=1h", "--no-follow").Out}
	err := filepath.WalkDir(m.Dir+"/var", func(path string, _ fs.DirEntry, err error) error {
		stored, _ := os.ReadFile(path)
		places[path] = string(stored)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for place, text := range places {
		if strings.Contains(text, secret) {
			t.Errorf("%s shows in %s", secret, place)
		}
	}
}

func inBackground(m *Master, args ...string) <-chan Result {
	done := make(chan Result, 1)
	go func() { done <- m.Try(args...) }()
	return done
}
