package manualtest

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// hand copies a small file to the same path on another host.
func (t terminal) hand(file string, to terminal) {
	t.tb.Helper()
	to.sh("umask 077; echo " + t.sh("base64 -w0 "+file).text() + " | base64 -d >" + file)
}

// advertise gives this host the name that pages have for the master.
func (t terminal) advertise() {
	t.sh("echo " + t.host.Addr + " natron.example.net >>/etc/hosts")
	t.write("master.d/name.conf", "advertise: natron.example.net\n")
}

func (t terminal) withMinionProgram() terminal {
	t.copyIn(testbin.Minion(t.tb, arch.AMD64), "/usr/bin/natron-minion", 0o755)
	return t
}

func access(t terminal) {
	t.startMaster()
	t.minion("web1", testhost.OpenSSH)
	t.run("access list").says("alice", "billing")

	laptop := t.neighbour("laptop", testhost.OpenSSH)
	laptop.copyIn(testbin.CLI(t.tb), "/usr/bin/natron", 0o755)
	t.hand("alice.cred", laptop)
	laptop.run("test.ping").says("web1: True")
	t.write("cloud.profiles", "web: {provider: hosts, ssh_host: "+t.neighbour("web2", testhost.OpenSSH).host.Addr+"}\n")
	laptop.sh("echo 'web: [web2]' >fleet.map")
	laptop.run("fleet.map").says("web2: created")

	t.run("revoke")
	laptop.slip(1, "natron key").says("revoked")
}

func keys(t terminal) {
	t.startMaster()
	pi := t.neighbour("pi-1", testhost.OpenSSH).withMinionProgram()
	t.run("--token")
	t.hand("token", pi)
	pi.run("join")
	t.sh("natron exec pi-1 grains.get role").says("sensor")

	web1 := t.neighbour("web1", testhost.OpenSSH).withMinionProgram()
	web1.run(">/etc/natron/minion")
	log := web1.start("natron-minion")
	t.await("natron key -l un | grep web1")
	shown := strings.Fields(t.run("key -f web1").text())
	log.comesToSay(shown[len(shown)-1])
	t.run("key -a web1")
	t.await("natron exec web1 test.ping")
	web1.host.Close()
	t.sh("natron key -d web1")

	t.run("master-ca.pem")
	image := t.neighbour("image", testhost.OpenSSH).withMinionProgram()
	image.write("/var/lib/natron/minion/minion.key", t.sh("cat keys/web1.pem").text())
	image.write("/var/lib/natron/minion/master-ca.pem", t.sh("cat keys/master-ca.pem").text())
	image.write("minion", "id: web1\nmaster: natron.example.net\n")
	image.sh("natron-minion &")
	t.await("natron exec web1 test.ping")
}

func security(t terminal) {
	t.write("/srv/salt/for-others", "every minion reads this\n")
	t.write("/srv/pillar/top.sls", "base: {web1: [web]}\n")
	t.write("/srv/pillar/web.sls", "password: from-the-pillar\n")
	t.startMaster()
	web1 := t.minion("web1", testhost.OpenSSH)
	t.sh("cd /var/lib/natron; stat -c '%n %a' secrets admin.cred bus; cd").says("secrets 700 admin.cred 600 bus 700")
	web1.sh("ss -Hlntup").says("sshd").lacks("natron")
	web1.sh("natron-minion call cp.get_file_str salt://for-others").says("every minion reads this")
	web1.slip(1, "natron-minion call event.send salt/cloud/web2/created").says("the master's or another minion's")
	web1.sh("natron-minion call pillar.items").says("from-the-pillar")
	web1.slip(1, "grep -r from-the-pillar /var/lib/natron /etc/natron")
	t.slip(1, "grep -rF "+strings.TrimSpace(web1.sh("grep ^SU /var/lib/natron/minion/minion.key").text())+" /var/lib/natron")

	web1.sh("echo 'role: claimed' >/etc/natron/grains")
	t.sh("natron exec web1 saltutil.refresh_grains; natron access issue alice --role operate")
	t.await("natron --credential alice.cred exec -G role:claimed pillar.items").says("from-the-pillar")
	t.await("grep -rq from-the-pillar /var/lib/natron/bus")

	t.run("key -r")
	t.slip(2, "natron exec web1 test.ping")
	t.run("list_jobs").says("pillar.items ... User: alice")
	t.slip(1, "natron access revoke admin")
}

func backup(t terminal) {
	t.startMaster()
	// These creates wait for a port that nothing listens on, so the backup has them under way.
	t.write("cloud.providers", "hosts: {driver: saltify, ssh_host: localhost, ssh_port: 9, password: unused}\n")
	t.sh("natron cloud --provider hosts -P web1 web2 db1 &").comesToSay("waiting for ssh ... waiting for ssh ... waiting for ssh")
	t.run("backup")
	t.stopMaster()
	t.sh("rm -r /var/lib/natron")
	t.run("restore").says("db1", "web1", "web2")
	t.startMaster()
	t.sh("natron cloud -Q").says("held ... held ... held")
	t.run("drop")
	t.sh("natron cloud -Q").says("db1: ... failed ... web1:").lacks("held").lacks("web1: ... failed")
}

func cluster(t terminal) {
	t.write("master", t.take("bus_urls").text)
	t.run("bus-config")
	t.copyIn(testbin.NATSServer(t.tb), "/usr/bin/nats-server", 0o755)
	t.sh("nats-server -t -c bus1.conf").says("is valid")
}

func upgrading(t terminal) {
	t.startMaster()
	web1 := t.minion("web1", testhost.OpenSSH)
	// A byte more makes it another binary, of the same version.
	web1.sh("cd /usr/local/bin; cp natron-minion other; echo >>other; mv other natron-minion")
	t.sh("natron exec web1 minion.restart")
	t.standIn("Upgraded from v1.0.0 to v1.1.0", "...")
	t.standIn("v1.0.0", "...")
	t.standIn("v1.1.0", "...")
	t.run("test=True")
	t.run("--failhard").shows("changed: true")
}

func dashboard(t terminal) {
	t.write("master", "http_port: 8000\n")
	t.startMaster()
	link := t.run("natron dashboard").says("http://127.0.0.1:8000/dashboard/...#")
	t.sh("curl -f $(grep -o 'http://[^ ]*' " + link.file + ")").says("<html")
}

func httpAPI(t terminal) {
	t.save("http_port")
	t.startMaster()
	t.run("/login").says(`"user": "alice"`)
	stream := t.sh("curl -sN -b cookies http://127.0.0.1:8000/events &").comesToSay("id:")
	t.minion("web1", testhost.OpenSSH)
	t.run("client=local").says(`{"web1": true}`)
	t.sh("ln -s salt-pepper /usr/bin/pepper")
	t.run("pepper").says(`"web1": true`)
	t.standIn("CURSOR", "...")
	stream.comesToSay(`"tag": "salt/cloud/web1/created"`).shows("tag: salt")
}

func metrics(t terminal) {
	t.advertise()
	t.write("master", "http_port: 8000\nhttp_interface: 0.0.0.0\n")
	t.startMaster()
	t.run("access issue")
	var prometheus struct {
		Jobs []struct {
			Scheme  string
			TLS     map[string]string            `yaml:"tls_config"`
			Login   map[string]string            `yaml:"basic_auth"`
			Targets []struct{ Targets []string } `yaml:"static_configs"`
		} `yaml:"scrape_configs"`
	}
	testenv.Must(0, yaml.Unmarshal([]byte(t.take("scrape_configs").text), &prometheus))
	job := prometheus.Jobs[0]
	t.sh(fmt.Sprintf("curl -f --cacert %s -u %s:$(cat %s) %s://%s/metrics",
		job.TLS["ca_file"], job.Login["username"], job.Login["password_file"], job.Scheme, job.Targets[0].Targets[0])).says("natron_minions_connected 0")
}

func events(t terminal) {
	t.advertise()
	t.copyIn(testenv.NeedTool(t.tb, "nats"), "/usr/bin/nats", 0o755)
	for _, file := range testenv.Must(filepath.Glob(repository + "/proto/*.proto")) {
		t.copyIn(file, "/root/proto/"+filepath.Base(file), 0o644)
	}
	t.startMaster()
	t.run("access issue")
	subscriber := t.start("nats --server").comesToSay("Subscribing")
	t.minion("web1", testhost.OpenSSH)
	cursor := strings.TrimSpace(t.sh("natron events --since 1h --count 1 --out json | jq -r .cursor").text())
	t.standIn("CURSOR", cursor)

	follower := t.start("natron events 'salt")
	t.run("--no-follow").says("salt/cloud/web1/created")
	t.start("--since CURSOR").comesToSay(`"tag": "salt/cloud/web1/created"`)
	t.minion("web2", testhost.OpenSSH)
	follower.comesToSay("salt/cloud/web2/created").lacks("web1")
	subscriber.comesToSay(`tag: "salt/cloud/web2/created"`)

	credential := filepath.Join(t.tb.TempDir(), "billing.cred")
	testenv.Must(0, os.WriteFile(credential, []byte(strings.ReplaceAll(t.sh("cat billing.cred").text(), "natron.example.net", t.host.Addr)), 0o600))
	ctx, stop := context.WithTimeout(t.tb.Context(), time.Minute)
	defer stop()
	var names []string
	reached, err := followCreated(ctx, credential, cursor, func(name string) {
		if names = append(names, name); len(names) == 2 {
			stop()
		}
	})
	if fmt.Sprint(names) != "[web1 web2]" || reached == cursor {
		t.tb.Errorf("the Go example saw %v, and ended at %s with %v", names, reached, err)
	}
}

// followCreated returns the cursor from which a later call goes on.
func followCreated(ctx context.Context, credential, cursor string, created func(name string)) (string, error) {
	master, err := client.Remote(credential) // or client.Local("") on the master's host
	if err != nil {
		return cursor, err
	}
	defer master.Close()
	for event, err := range master.Events(ctx, client.EventQuery{Pattern: "salt/cloud/*/created", Cursor: cursor}) {
		if err != nil {
			return cursor, err
		}
		if event.Event == nil {
			log.Print("some events have expired unread")
			continue
		}
		created(event.GetCloud().GetName())
		cursor = event.Cursor
	}
	return cursor, nil
}
