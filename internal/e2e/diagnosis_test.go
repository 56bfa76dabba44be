package e2e

import (
	"cmp"
	"net"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// neverTimesOut is longer than a command may take, so only a diagnosis can end the create.
const neverTimesOut = "wait_for_minion_timeout=900"

// serveZeroMQ sends the signature with which a Salt master's sockets greet.
func serveZeroMQ(t *testing.T, listener net.Listener) string {
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte("\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f"))
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestMinionThatDoesNotRegisterIsDiagnosedInTheErrorAndTheEvent(t *testing.T) {
	t.Parallel()
	m, other := Start(t, Saltify(nil)), Start(t, nil)
	port, salt := busPort(m), serveZeroMQ(t, testenv.Must(net.Listen("tcp", testhost.Gateway+":0")))
	// The names ending in .test resolve on the host at most, so the check before the create cannot judge them.
	cases := []struct {
		name, minion, filter, patience string
		meanwhile                      func(*testhost.Host)
		says                           []string
	}{
		{name: "name", minion: "master: nowhere.test", says: []string{"[name]", "nowhere.test does not resolve"}},
		{name: "route", minion: "master: 192.0.2.1", says: []string{"[route]", "network is unreachable"}},
		{name: "port", filter: "tcp dport " + port + " reject with tcp reset", says: []string{"[port]", "connection refused"}},
		{name: "firewall", minion: "proxy_host: squid.test", filter: "tcp dport " + port + " drop",
			says: []string{"[firewall]", "a firewall drops", "open TCP port " + port, "although proxy_host is set", "master_proxy"}},
		{name: "proxy", minion: "master_proxy: '" + testhost.Gateway + ":2'", says: []string{"[proxy]", "http://" + testhost.Gateway + ":2 cannot be reached"}},
		{name: "tls", minion: "master: 'master.test:" + busPort(other) + "'", says: []string{"[tls]", "another Natron master"}},
		{name: "salt", minion: "master: '" + strings.Replace(salt, testhost.Gateway, "master.test", 1) + "'", says: []string{"[stranger]", "Salt master"}},
		{name: "key", patience: "600", minion: "master: [late.test]", says: []string{"[key]", "deleted or replaced on the master"},
			meanwhile: func(*testhost.Host) { m.Run("key", "-d", "key", "-y") }},
		{name: "stopped", patience: "10", minion: "master: [late.test]", says: []string{"[stopped]", "not running"}, meanwhile: func(host *testhost.Host) {
			host.Run(t, "kill $(grep -sl '^natron-minion' /proc/[0-9]*/comm | cut -d/ -f3) || true; echo '"+testhost.Gateway+" late.test' >>/etc/hosts")
		}},
	}
	var checks []func()
	for _, c := range cases {
		host := testhost.Start(t, testhost.Options{Setup: "echo '" + testhost.Gateway + " master.test' >>/etc/hosts"})
		host.Filter(t, c.filter)
		done := inBackground(m, deployTo(c.name, host, "minion={"+c.minion+"}", neverTimesOut, "wait_for_network_timeout="+cmp.Or(c.patience, "1"))...)
		if c.meanwhile != nil {
			awaitFirstFailure(t, host)
			c.meanwhile(host)
		}
		checks = append(checks, func() {
			failed := <-done
			equal(t, c.name+": exit code", failed.Code, 1)
			testenv.WantText(t, failed.Err, c.says...)
			testenv.WantText(t, m.Run("events", "salt/cloud/"+c.name+"/failed", "--since=1h", "--no-follow", "--out=json").Out, c.says...)
		})
	}
	for _, check := range checks {
		check()
	}
}

func awaitFirstFailure(t *testing.T, host *testhost.Host) {
	testenv.Eventually(t, "the minion has failed to connect", func() bool {
		_, err := host.Try("grep -q 'cannot connect' /var/lib/natron/minion/minion.log")
		return err == nil
	})
}

func TestPassingFaultsAndOneDeadMasterOfTwoFailNoCreate(t *testing.T) {
	t.Parallel()
	m := Start(t, Saltify(nil))
	host := testhost.Start(t, testhost.Options{})
	other := Start(t, nil)
	host.Filter(t, "tcp dport "+busPort(m)+" reject with tcp reset")
	done := inBackground(m, deployTo("web1", host, "wait_for_network_timeout=600", neverTimesOut,
		"minion={master: ['"+testhost.Gateway+":"+busPort(other)+"', "+testhost.Gateway+"]}")...)
	awaitFirstFailure(t, host)
	byHand, _ := host.Try("natron-minion diagnose")
	testenv.WantText(t, byHand, "[tls]", "[port]", "the minion is running")
	testenv.Eventually(t, "the deploy has been waiting for a while", func() bool {
		return strings.Contains(m.Run("events", "--since=1h", "--no-follow").Out, "has not reached")
	})
	host.Filter(t)
	created := <-done
	equal(t, "exit code after "+created.Err, created.Code, 0)
	testenv.WantText(t, created.Err, "another Natron master")

	m.Run("key", "-d", "web1", "-y")
	byHand, err := host.Try("natron-minion diagnose")
	testenv.WantText(t, byHand, "[key]", "refuses the key of web1")
	equal(t, "diagnose fails", err != nil, true)
}

func TestMasterAddressThatCannotWorkIsRefusedBeforeAnythingIsMade(t *testing.T) {
	t.Parallel()
	other, old := Start(t, nil), testhost.Start(t, testhost.Options{})
	fake := fakedigitalocean.Start(t, fakecloud.Options{})
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{
		"cloud.profiles": "live: {provider: sky, size: s-1vcpu-2gb, image: debian-13-x64, location: nyc1}\n", "cloud.providers.d/hosts.conf": "hosts: {driver: saltify}\n",
	}))
	serveZeroMQ(t, old.Listen(t, 4506))
	for master, says := range map[string]string{
		"localhost":                             "is loopback",
		"127.0.0.1":                             "is loopback",
		testhost.Gateway + ":" + busPort(other): "another Natron master",
		old.Addr:                                "a Salt master answers",
		old.Addr + ":4506":                      "such as a Salt master",
		old.Addr + ":22":                        "SSH-2.0",
	} {
		testenv.WantText(t, m.Expect(1, "cloud", "-p", "live", "web1", "minion={master: '"+master+"'}").Err, "minion.master", says)
	}
	for _, master := range []string{testhost.Gateway, testhost.Gateway + ":2", "behind-nat.test", "192.0.2.1"} {
		m.Run("cloud", "-p", "live", "web1", "--plan", "minion={master: '"+master+"'}")
	}
	for host, code := range map[string]int{"127.0.0.1": 0, testhost.Gateway: 0, old.Addr: 1} {
		m.Expect(code, "cloud", "--provider", "hosts", "web1", "--plan", "ssh_host="+host, "password=unused", "minion={master: localhost}")
	}
	m.Write(map[string]string{"master.d/advertise.conf": "advertise: '[::1]'\n"})
	m.Restart()
	testenv.WantText(t, m.Expect(1, "cloud", "-p", "live", "web1").Err, "advertise", "is loopback")
	equal(t, "writes", writes(fake.Cloud), 0)
}
