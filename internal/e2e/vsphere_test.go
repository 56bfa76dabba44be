package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakevsphere"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

// vCenterFiles has a provider as Salt's users write it, with the vCenter's password as `password`.
func vCenterFiles(fake *fakevsphere.Fake, trust string) map[string]string {
	provider := fmt.Sprintf("{driver: vmware, url: %q, user: %q, password: %q, %s}", fake.Host, fakevsphere.User, fakevsphere.Password, trust)
	return cloudFiles(provider, map[string]string{"ca.pem": fake.CA, "cloud.profiles": `
web: {provider: sky, clonefrom: ubuntu, cluster: DC0_C0, num_cpus: 2, memory: 2GB}
legacy: {extends: web, cloud_init: False, ssh_host_key_check: first-use, ssh_username: ops, password: ` + testhost.Password + "}\n"})
}

func TestAVSphereMachineFromAnUntrustedCertificateToItsDestroy(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakevsphere.Start(t, fakecloud.Hosts(testhost.CloudInit))
	m := Start(t, vCenterFiles(fake, "verify_ssl: True"))
	refused := m.Expect(1, "cloud", "-p", "web", "web1")
	testenv.WantText(t, fmt.Sprint(refused), "not trusted", "ca_file", "ssl_thumbprint: "+fake.Thumbprint)
	equal(t, "logins", fake.Calls("Login"), 0)

	m.Write(vCenterFiles(fake, "ca_file: ca.pem"))
	created := m.Run("cloud", "-p", "web", "web1")
	equal(t, "the minion's answer", shell(m, "web1", "echo here"), "here")
	listed := m.Run("cloud", "-F", "--out=json")
	equal(t, "size", value.Text(listed.Field("sky", "vmware", "web1", "size")), "2 vCPU, 2048 MB")
	if strings.Contains(listed.Out, "guestinfo") || strings.Contains(fmt.Sprint(created), "password") {
		t.Errorf("guestinfo is listed, or the vCenter's password was taken for the machine's:\n%v\n%v", listed, created)
	}

	// How a vCenter is trusted may change while its machines live.
	files := vCenterFiles(fake, "ssl_thumbprint: "+fake.Thumbprint)
	files["ca.pem"] = "expired"
	m.Write(files)
	wantHidden(t, m, fakevsphere.Password, created, listed, m.Run("cloud", "-d", "-y", "web1"))
	equal(t, "VMs left", fake.Count(), 0)
}

func TestAVSphereProfilesPasswordIsForSSHAlone(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakevsphere.Start(t, func(fakecloud.Spec) (fakecloud.Guest, string, error) {
		host, err := testhost.Launch(testhost.Options{})
		if err != nil {
			return nil, "", err
		}
		return host, host.Addr, nil
	})
	m := Start(t, vCenterFiles(fake, "ca_file: ca.pem"))
	m.Run("cloud", "-p", "legacy", "old1")
	equal(t, "the minion's answer", shell(m, "old1", "id -un"), "root")
	equal(t, "logins at the vCenter", fake.Calls("Login"), 1)
}
