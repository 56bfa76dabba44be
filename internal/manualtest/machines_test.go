package manualtest

import (
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/fakecloud/fakeec2"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/fakecloud/fakevsphere"
	"github.com/natron-fleet/natron/internal/testhost"
)

func (t terminal) wantEmpty(cloud *fakecloud.Cloud) {
	t.tb.Helper()
	if left := cloud.Inventory(); len(left) > 0 {
		t.tb.Errorf("the cloud has %v", left)
	}
}

func firstMachine(t terminal) {
	fake := t.scaleway(fakecloud.Hosts(testhost.OpenSSH))
	t.save("provider: scw")
	t.run("natron-master")
	t.await("natron key")
	t.run("natron doctor").says("ok [credentials]", "Errors: 0. Warnings: 0.")
	t.run("--list-sizes").says("DEV1-S")
	t.run("--plan").says("fr-par-1", "hourly price")
	t.wantEmpty(fake.Cloud)
	t.run("test.ping").says("web1: True")
	t.run("-Q").says("natron: created")
	t.save("/etc/motd")
	t.run("test=True").says("Result: None", "+web1 is a web server")
	t.run("state.apply").says("changed=1")
	t.sh("natron exec web1 cmd.run 'cat /etc/motd'").says("web1 is a web server")
	t.run("natron cloud -d").says("security group", "server", "volume", "key")
	t.wantEmpty(fake.Cloud)
}

func cloud(t terminal) {
	fake := t.scaleway(fakecloud.Hosts(testhost.OpenSSH))
	t.scalewayProfile("web")
	t.startMaster()
	t.run("web1 web2").says("web1: created", "web2: created")
	t.run("--plan").says("create web3", "DEV1-M")
	t.run("db1").says("db1: created")
	t.sh("echo 'web: [web1, web3]' >fleet.map")
	t.run("-P -y").says("web3: created").lacks("web1: creating")
	t.run("-Q").says("db1:", "web1:", "web2:", "web3:")
	t.run("-d web1").says("web1: destroyed")

	for _, name := range []string{"old1", "web1"} {
		fake.AddServer(fakescaleway.Foreign{Name: name, Keys: []string{t.keyFile()}})
	}
	t.write("cloud", "key_filename: ~/.ssh/id_ed25519\n")
	t.await("! natron cloud -Q | grep starting")
	t.sh("echo 'web: [old1]' >fleet.map")
	t.run("fleet.map --adopt").says("old1: adopted")
	t.run("--adopt -p web").says("web1: adopted")
}

// createAndDestroy uses the profile web that each provider's page has.
func (t terminal) createAndDestroy(settings string) outcome {
	t.tb.Helper()
	created := t.sh("natron cloud -p web web1 " + settings).says("web1: created").lacks("unknown setting")
	t.sh("natron cloud -d web1").says("web1: destroyed")
	return created
}

func scaleway(t terminal) {
	t.scaleway(fakecloud.Hosts(testhost.OpenSSH))
	t.save("provider: scw")
	t.startMaster()
	t.createAndDestroy("")
	t.write("cloud.profiles", "web:\n  provider: scw\n  size: DEV1-S\n  image: ubuntu_noble\n"+indented(t.take("outbound:").text))
	t.createAndDestroy("").says("SSH only from")
}

func indented(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

func digitalOcean(t terminal) {
	t.offer("DIGITALOCEAN_API_URL", fakedigitalocean.Start(t.tb, fakecloud.Options{Boot: fakecloud.Hosts(testhost.OpenSSH), PageSize: 100}))
	t.standIn("dop_v1_...", fakedigitalocean.Token)
	t.save("provider: do")
	t.startMaster()
	t.createAndDestroy("")
}

func ec2(t terminal) {
	t.offer("AWS_ENDPOINT_URL", fakeec2.Start(t.tb, fakecloud.Options{Boot: fakecloud.Hosts(testhost.OpenSSH), PageSize: 100}))
	t.sh("export AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=" + fakeec2.KeyID + " AWS_SECRET_ACCESS_KEY=" + fakeec2.Key)
	t.save("provider: aws")
	t.startMaster()
	// The size has an ARM CPU, and the test host for that has only root.
	t.createAndDestroy("ssh_username=root")
}

func local(t terminal) {
	t = t.as("plain")
	t.startMaster()
	t.run("-p local").says("size: isolated")
	t.run("ls /").says("etc", "usr")
	t.run("-d web1").says("web1: destroyed")
	t.save("online:")
	t.sh("natron cloud -p scratch box1").says("size: isolated")
	t.sh("natron cloud -p online box2").says("size: host-network")
}

func configuration(t terminal) {
	t.write("master", "\n\nbus_prot: 4222\n")
	t.slip(1, "natron-master").shows("bus_prot")
	t.write("master", "")

	t.offer("DIGITALOCEAN_API_URL", fakedigitalocean.Start(t.tb, fakecloud.Options{PageSize: 100}))
	t.sh("export DO_TOKEN=" + fakedigitalocean.Token)
	t.route("192.0.2.10", t.neighbour("db1", testhost.OpenSSH))
	t.route("192.0.2.11", t.neighbour("web1", testhost.OpenSSH))
	t.copyIn(t.host.KeyFile, "/etc/natron/keys/metal", 0o600)
	t.startMaster()
	t.save("requires: [db1]")
	t.sh("natron cloud -m /etc/natron/fleet.map -P").says("db1: created ... web1: created")
	t.sh("natron exec web1 grains.item env role").says("env: prod", "role: web")

	t.save("sdb://env")
	t.sh("natron cloud --list-sizes ocean").says("s-1vcpu-2gb")
}

func deploy(t terminal) {
	t.startMaster()
	web1 := t.minion("web1", testhost.Systemd)
	web1.run("uninstall")
	web1.sh("! pgrep natron-minion && ! ls -d /usr/local/bin/natron-minion && ! ls -d /etc/natron/minion && ! ls -d /var/lib/natron/minion")
}

func network(t terminal) {
	squid := t.neighbour("squid", testhost.OpenSSH)
	proxy, proxyLog := squid.host.StartProxy(t.tb, "BasicAuth ann secret")
	t.standIn("squid.example.net:3128", proxy.Host)
	// The proxy sees this machine's own names, so it is given the address.
	t.standIn("master: natron.example.net", "master: "+t.host.Addr)
	t.write("cloud", t.take("master_proxy").text)
	t.offer("HTTPS_PROXY", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.standIn("http://squid:3128", "http://...")
	t.startMaster()
	t.minion("web1", testhost.OpenSSH)
	if log := proxyLog(); !strings.Contains(log, "CONNECT "+t.host.Addr+":4222") {
		t.tb.Errorf("the minion did not go through the proxy:\n%s", log)
	}

	web2 := t.neighbour("web2", testhost.OpenSSH)
	web2.host.Filter(t.tb, "tcp dport 4222 drop")
	t.write("cloud", "wait_for_network_timeout: 1\n")
	t.standIn("192.0.2.1:", t.host.Addr+":")
	create := t.sh("natron cloud --provider hosts web2 ssh_host=" + web2.host.Addr + " &").comesToSay("deploying")
	t.write("cloud.providers", "vc: {driver: vmware, url: vc.example.net, user: ann, password: unused}\n")
	t.slip(1, "natron cloud --list-images vc").shows("the proxy answered")
	create.comesToSay("1 of 1 failed").shows("[firewall]")
}

// relay passes connections at one of this host's ports on to an address of the test's.
func (t terminal) relay(port int, to string) {
	listener := t.host.Listen(t.tb, port)
	t.tb.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", to); err == nil {
				go pass(near, far)
				go pass(far, near)
			}
		}
	}()
}

func vSphere(t terminal) {
	fake := fakevsphere.Start(t.tb, nil)
	for _, names := range [][2]string{{"ubuntu-24.04", "ubuntu"}, {"Production", "DC0_C0"}, {"folder: web", "folder: DC0/vm"}, {"Servers", "DC0_DVPG0"}} {
		t.standIn(names[0], names[1])
	}
	t.relay(443, fake.Host)
	t.sh("echo " + t.host.Addr + " vcenter.example.com >>/etc/hosts; export VCENTER_PASSWORD='" + fakevsphere.Password + "'")
	t.write("vcenter-ca.pem", fake.CA)
	t.write("cloud.conf.d/pace.conf", "wait_for_ip_interval: 0.1\n")
	t.save("provider: vc")
	t.startMaster()
	// No guest is behind the address that the profile sets.
	t.createAndDestroy("deploy=False").says("2 vCPU, 4096 MB")
}
