package e2e

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakeec2"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

// likeUbuntu leaves ubuntu as the only user who can log in, and apt with only a repository that it does not trust.
const likeUbuntu = `
useradd --create-home ubuntu; usermod -p '*' ubuntu; echo 'ubuntu ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/ubuntu
cp -r /root/.ssh /home/ubuntu/; chown -R ubuntu: /home/ubuntu; rm -r /root/.ssh /home/admin/.ssh /home/ops/.ssh /home/plain/.ssh
mkdir -p /srv/unsigned; touch /srv/unsigned/Packages; rm -f /etc/apt/sources.list.d/*; echo 'deb file:/srv/unsigned ./' >/etc/apt/sources.list
`

// ubuntuHosts boots hosts whose first upgrade holds dpkg's locks for a time.
func ubuntuHosts(locked time.Duration) fakecloud.Options {
	return fakecloud.Options{Boot: func(spec fakecloud.Spec) (fakecloud.Guest, string, error) {
		guest, address, err := fakecloud.Hosts(testhost.Systemd)(spec)
		if err != nil {
			return nil, "", err
		}
		host := guest.(*testhost.Host)
		_, setupErr := host.Try(likeUbuntu)
		release, err := host.LockDpkg()
		if err == nil {
			time.AfterFunc(locked, release)
		}
		return host, address, errors.Join(setupErr, err)
	}}
}

func TestEC2MapOfUbuntuHostsInstallsAPackageAtStartUpWhileDpkgIsLocked(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakeec2.Start(t, ubuntuHosts(20*time.Second))
	key, authorized := newSSHKey()
	fake.AddKey("fleet", authorized)
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{
		"fleet.pem": key,
		"cloud.profiles": `app:
  provider: sky
  image: ami-ubuntu
  size: t3.small
  keyname: fleet
  private_key: $DIR/fleet.pem
  securitygroupid: [sg-ssh, sg-web]
  block_device_mappings: [{DeviceName: /dev/sda1, Ebs.VolumeSize: 30}]
  tag: {Team: shop}
  minion: {startup_states: highstate}
`,
		"fleet.map":           "app: [app1, app2, app3]\n",
		"master":              "file_roots: {base: [states]}\n",
		"states/top.sls":      "base: {'*': [tool]}\n",
		"states/tool.sls":     "tool: {pkg.installed: [sources: [tool: salt://tool.deb]]}\n/applied: {file.managed: [contents: done, require: [pkg: tool]]}\n",
		"tool/DEBIAN/control": "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: Test <test@example.com>\nDescription: test\n",
	}))
	testenv.Must(m, os.Chmod(m.Dir+"/tool/DEBIAN", 0o755))
	testenv.Must(exec.Command(testenv.NeedTool(t, "dpkg-deb"), "-Znone", "--build", m.Dir+"/tool", m.Dir+"/states/tool.deb").Output())

	created := m.Run("cloud", "-m", "fleet.map", "-P", "-y")
	ids := map[string]string{}
	for _, name := range []string{"app1", "app2", "app3"} {
		host := hostNamed(fake.Cloud, name)
		ids[name] = serverNamed(fake.Cloud, name).ID
		equal(t, "events", m.Phases(name), wholeCreate)
		equal(t, "the minion's user", shell(m, name, "id -un"), "root")
		testenv.Eventually(t, name+" has applied its states", func() bool { return hasFile(host, "/applied") })
		equal(t, "the package", host.Run(t, "dpkg-query -W -f '${Status}' tool"), "install ok installed")
	}
	if strings.Contains(created.Err, "unknown setting") {
		t.Errorf("a setting of Salt's is not known:\n%s", created.Err)
	}

	m.Run("cloud", "-m", "fleet.map", "-d", "-P", "-y")
	equal(t, "what is left", stock(fake.Cloud), "1 key")
	for _, phase := range []string{"created", "destroyed"} {
		event := m.Run("events", "salt/cloud/app1/"+phase, "--since=1h", "--no-follow", "--out=json")
		equal(t, "instance_id when "+phase, value.Text(event.Field("data", "instance_id")), ids["app1"])
	}
	wantHidden(t, m, fakeec2.Key, created)
}

func TestEC2InstanceThatSaltMadeIsAdoptedAndAGravitonOneGetsItsOwnMinion(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakeec2.Start(t, realHosts(testhost.OpenSSH))
	key, authorized := newSSHKey()
	id := fake.AddServer("real-salt", authorized)
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{"id": key}))
	equal(t, "the listed id", vendor{driver: "ec2"}.listed(m.Run("cloud", "-Q", "--out=json"), "real-salt", "id"), id)
	m.Run("cloud", "--adopt", "real-salt", "private_key=id", "ssh_username=admin", "-y")
	equal(t, "the minion's user", shell(m, "real-salt", "id -un"), "root")

	m.Run("cloud", "--provider", "sky", "real-arm", "size=t4g.micro", "image=ubuntu/*", "firewall=[22]", "ssh_username=root")
	equal(t, "GOARCH", value.Text(grain(m, "real-arm", "natron", "goarch")), "arm64")

	m.Run("cloud", "-d", "-y", "real-salt", "real-arm")
	equal(t, "what is left", stock(fake.Cloud), "1 volume")
}
