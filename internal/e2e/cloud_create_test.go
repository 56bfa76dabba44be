package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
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

func TestScalewayARMMachineWithNoProfileAnswersFromAmsterdamBesideATerminatingNamesake(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakescaleway.Start(t, realHosts(testhost.OpenSSH))
	older := fake.AddServer(fakescaleway.Foreign{Name: "real1", Zone: "nl-ams-1", Terminating: true})
	key, _ := newSSHKey()
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{
		"id":                        key,
		"cloud.deploy.d/wrapper.sh": "#!/bin/sh\ntouch /wrapper-ran\ncurl -L https://bootstrap.saltproject.io | sh -s -- -P\n",
	}))
	created := m.Run("cloud", "--provider", "sky", "real1", "size=BASIC2-A2C-4G", "image=ubuntu_noble", "location=Amsterdam",
		"key_filename="+m.Dir+"/id", "script=wrapper", "--out=json")
	server := serverNamed(fake.Cloud, "real1")
	equal(t, "the id", value.Text(created.Field("real1", "id")), server.ID)
	equal(t, "the zone", server.Zone, "nl-ams-1")
	equal(t, "GOARCH", value.Text(grain(m, "real1", "natron", "goarch")), "arm64")
	equal(t, "events", m.Phases("real1"), wholeCreate)
	testenv.WantText(t, created.Err, "skipped the script wrapper", "the SSH server is not OpenSSH")
	equal(t, "the wrapper ran", hasFile(hostNamed(fake.Cloud, "real1"), "/wrapper-ran"), false)

	m.Run("cloud", "-d", "-y", "real1")
	equal(t, "the server that is left", serverNamed(fake.Cloud, "real1").ID, older)
}

func TestScalewayServerWithVolumesAndAClosedGroupBootsAndHopelessOnesFail(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakescaleway.Start(t, realHosts(testhost.OpenSSH))
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{"cloud.profiles": `web:
  provider: sky
  commercial_type: DEV1-M
  image: ubuntu_noble
  root_volume: {size: 20GB, type: local}
  volumes: [{size: 20GB, type: local}]
  firewall: {inbound_default: drop, inbound: [22, 443]}
`}))
	shut := m.Expect(1, "cloud", "-p", "web", "shut", "firewall={inbound: [443]}")
	testenv.WantText(t, shut.Err, "shut: failed while creating", "22")
	equal(t, "writes before the refusal", writes(fake.Cloud), 0)

	m.Run("cloud", "-p", "web", "real1")
	equal(t, "the ping", m.Exec("real1", "test.ping"), value.Value(value.Bool(true)))
	equal(t, "what exists", stock(fake.Cloud), "1 firewall, 1 server, 2 volume")

	fake.SetFate("stuck", fakecloud.StaysStarting)
	fake.SetFate("real-silent", fakecloud.NeverAnswers)
	for name, c := range map[string]struct{ limit, state, phases string }{
		"stuck":       {"wait_for_ip_timeout=1", `"starting (allocating node)"`, "creating requesting failed"},
		"real-silent": {"ssh_connect_timeout=1", `"running (booting kernel)"`, "creating requesting waiting_for_ssh failed"},
	} {
		failed := m.Expect(1, "cloud", "-p", "web", name, c.limit)
		testenv.WantText(t, failed.Err, c.state, serverNamed(fake.Cloud, name).ID, "billed", "natron cloud -d "+name)
		equal(t, "events", m.Phases(name), c.phases)
	}
	m.Run("cloud", "-d", "-y", "real1", "stuck", "real-silent")
	equal(t, "what is left", stock(fake.Cloud), "")
}

func TestDropletSeenByTwoProvidersIsListedOnceAndDeletedOnceAfterAPendingEvent(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakedigitalocean.Start(t, realHosts(testhost.OpenSSH))
	m := Start(t, cloudFiles(fake.Provider()+"\nsea: {extends: 'sky:digitalocean', location: Amsterdam 3}", nil))
	created := m.Run("cloud", "--provider", "sea", "real1", "size=s-1vcpu-1gb", "image=debian-13-x64", "password=unused")
	testenv.WantText(t, created.Err, "the password is not used")
	droplet := serverNamed(fake.Cloud, "real1")
	equal(t, "the region", droplet.Zone, "ams3")
	equal(t, "keys", m.Keys(), "real1")
	equal(t, "times listed", strings.Count(m.Run("cloud", "-Q", "--out=json").Out, `"real1": {`), 1)
	equal(t, "times planned", strings.Count(m.Run("cloud", "-d", "real1", "--plan").Out, "destroy real1"), 1)

	fake.PendEvent(droplet.ID, 3)
	m.Run("cloud", "-d", "-y", "real1")
	var answers []int
	for _, request := range fake.Requests() {
		if request.Method == http.MethodDelete && request.Path == "/v2/droplets/"+droplet.ID {
			answers = append(answers, request.Status)
		}
	}
	equal(t, "the answers to deletes", fmt.Sprint(answers), "[422 422 422 204]")
	equal(t, "events", m.Phases("real1"), wholeCreate+" destroying destroyed")
	equal(t, "keys", m.Keys(), "")
	equal(t, "what is left", stock(fake.Cloud), "")
}

func TestUsersCloudConfigWorksBesideTheSeededHostKeyWhichIsVerifiedThenReplaced(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakedigitalocean.Start(t, realHosts(testhost.CloudInit))
	_, own := newSSHKey()
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{
		"user-data": "#cloud-config\nssh_authorized_keys: [" + own + "]\nwrite_files: [{path: /greeting, content: grüß dich}]\nruncmd: [touch /ran]\n",
	}))
	created := m.Run("cloud", "--provider", "sky", "real1", "size=s-1vcpu-1gb", "image=debian-12-x64", "userdata_file="+m.Dir+"/user-data")
	host := hostNamed(fake.Cloud, "real1")
	testenv.WantText(t, shell(m, "real1", "cat /greeting /ran /root/.ssh/authorized_keys"), "grüß dich", own)
	if strings.Contains(created.Err, "seen for the first time") {
		t.Errorf("the host key was taken on trust:\n%s", created.Err)
	}
	spec, _ := serverNamed(fake.Cloud, "real1").Machine.Spec()
	word := func(key ssh.PublicKey) string { return strings.Fields(string(ssh.MarshalAuthorizedKey(key)))[1] }
	testenv.WantText(t, string(spec.UserData), word(host.HostKey))
	var served ssh.PublicKey
	_, _ = ssh.Dial("tcp", host.Addr+":22", &ssh.ClientConfig{HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
		served = key
		return io.EOF
	}})
	if served == nil || word(served) == word(host.HostKey) {
		t.Errorf("the host serves %v, and should have a key other than the seeded one", served)
	}
}

func TestImageThatIgnoresTheSeededHostKeyIsRefusedUntilFirstUseIsAskedFor(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakescaleway.Start(t, fakecloud.Options{Boot: func(spec fakecloud.Spec) (fakecloud.Guest, string, error) {
		spec.UserData = nil
		return fakecloud.Hosts(testhost.OpenSSH)(spec)
	}})
	m := Start(t, cloudFiles(fake.Provider(), nil))
	create := []string{"cloud", "--provider", "sky", "web1", "size=DEV1-S", "image=debian_trixie"}
	failed := m.Expect(1, append(create, "wait_for_passwd_timeout=0.3")...)
	server := serverNamed(fake.Cloud, "web1")
	testenv.WantText(t, failed.Err, "ssh_host_key_check: first-use", server.ID, "billed")
	equal(t, "logins", strings.Count(hostNamed(fake.Cloud, "web1").Console(), "Accepted "), 0)
	equal(t, "keys", m.Keys(), "")
	listed := m.Run("cloud", "-Q", "--out=json")
	equal(t, "listed as", value.Text(listed.Field("sky", "scaleway", "web1", "natron")), "failed")
	testenv.WantText(t, value.Text(listed.Field("sky", "scaleway", "web1", "error")), server.ID, "billed")

	testenv.WantText(t, m.Run(append(create, "ssh_host_key_check=first-use")...).Err, "seen for the first time")
	equal(t, "the server after the rerun", serverNamed(fake.Cloud, "web1").ID, server.ID)
	equal(t, "keys", m.Keys(), "web1")
}

func TestRebootInMidDeployStartsTheDeployAgain(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakescaleway.Start(t, realHosts(testhost.OpenSSH))
	m := Start(t, cloudFiles(fake.Provider(), nil))
	done := inBackground(m, "cloud", "--provider", "sky", "real1", "size=DEV1-S", "image=debian_trixie",
		"preflight_cmds=['test -e /paused || { touch /paused; sleep 600; }']")
	testenv.Eventually(t, "the deploy is under way", func() bool { return hasFile(hostNamed(fake.Cloud, "real1"), "/paused") })
	hostNamed(fake.Cloud, "real1").Reboot(t)
	result := <-done
	equal(t, result.Err, result.Code, 0)
	testenv.WantText(t, result.Err, "starting the deploy again")
	equal(t, "events", m.Phases("real1"), wholeCreate)
}

func TestQuotaFailsOneMachineOfAMapAndARerunMakesOnlyWhatIsMissing(t *testing.T) {
	onEachCloud(t, fakecloud.Options{}, func(t *testing.T, v vendor) {
		m := Start(t, v.files(map[string]string{"fleet.map": "bare:\n- db: {volumes: [10GB]}\n- web: {requires: [db]}\n- mail\n"}))
		v.SetFate("db", fakecloud.OverQuota)
		first := m.Expect(1, "cloud", "-m", "fleet.map", "-Py", "--out=json")
		testenv.WantText(t, first.Err, "2 of 3 failed", "web: failed while creating: skipped, because it requires db", "10 GB block volume")
		mail := value.Text(first.Field("mail", "id"))
		equal(t, "the zone", serverNamed(v.Cloud, "mail").Zone, v.zone)
		listed := m.Run("cloud", "-m", "fleet.map", "-Q", "--out=json")
		equal(t, "web, db and mail", v.listed(listed, "web")+" "+v.listed(listed, "db", "state")+" "+v.listed(listed, "mail", "size"), "Absent failed "+v.size)

		v.SetFate("db", fakecloud.Healthy)
		again := m.Run("cloud", "-m", "fleet.map", "-Py", "--out=json")
		equal(t, "mail", value.Text(again.Field("mail", "Message")), "Already running.")
		equal(t, "mail's server", serverNamed(v.Cloud, "mail").ID, mail)
		equal(t, "servers", len(v.Inventory(fakecloud.Server)), 3)
		m.Run("cloud", "-m", "fleet.map", "-dy")
		equal(t, "what is left", stock(v.Cloud), "")
	})
}

func TestAdoptionInstallsTheMinionBesideSaltsWithNoCreateEvent(t *testing.T) {
	onEachCloud(t, realHosts(testhost.OpenSSH), func(t *testing.T, v vendor) {
		key, authorized := newSSHKey()
		names := []string{"real1", "real2"}
		for _, name := range names {
			v.addStranger(name, authorized)
		}
		m := Start(t, v.files(map[string]string{
			"id": key, "fleet.map": "old: [real1]\n",
			"cloud.profiles": "old: {extends: live, ssh_key_file: $DIR/id, grains: {role: web}, inline_script: [touch /again], minion: {startup_states: highstate}}\n",
		}))
		for _, name := range names {
			testenv.Eventually(t, name+" is up", func() bool { return hostNamed(v.Cloud, name) != nil })
			hostNamed(v.Cloud, name).Run(t, "mkdir /etc/salt; echo 'master: salt' >/etc/salt/minion")
		}
		m.Run("cloud", "--adopt", "-m", "fleet.map", "-y")
		m.Run("cloud", "--adopt", "-p", "old", "real2", "-y")
		for _, pattern := range []string{"salt/minion/*/start", "salt/job/*/new"} {
			equal(t, pattern, m.Run("events", pattern, "--since=1h", "--no-follow").Out, "")
		}
		for _, name := range names {
			equal(t, "events", m.Phases(name), "adopting adopted")
			equal(t, "the profile's grain", value.Text(grain(m, name, "role")), "web")
			equal(t, "Salt's files", shell(m, name, "cat /etc/salt/*"), "master: salt")
			equal(t, "inline_script ran", hasFile(hostNamed(v.Cloud, name), "/again"), false)
		}
		equal(t, "writes", writes(v.Cloud), 0)
		for _, again := range []string{"real1", serverNamed(v.Cloud, "real1").ID} {
			testenv.WantText(t, m.Run("cloud", "--adopt", again, "-y").Out, "Already managed.")
		}
		m.Expect(1, "cloud", "--adopt", "nobody", "-y")

		m.Run(slices.Concat([]string{"cloud", "-dy"}, names)...)
		equal(t, "keys", m.Keys(), "")
		equal(t, "what is left", stock(v.Cloud), "2 volume")
	})
}
