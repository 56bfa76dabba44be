package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

func busPort(m *Master) string {
	address := testenv.Must(bus.ReadCredential(filepath.Join(m.Dir, "var/lib/natron", bus.LocalCredentialFile))).Address
	return address[strings.LastIndexByte(address, ':')+1:]
}

// serveOverTLS offers a fake's API at the tests' own address, since loopback is never proxied.
func serveOverTLS(t *testing.T, api string) (root, caFile string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "api"}, IPAddresses: []net.IP{net.ParseIP(testhost.Gateway)}, NotAfter: time.Now().Add(time.Hour)}
	certificate := testenv.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	server := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(api))))
	server.Listener.Close()
	server.Listener = testenv.Must(net.Listen("tcp", testhost.Gateway+":0"))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	return server.URL, testenv.Must(caFile, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
}

func TestProxyThatCannotReachTheProviderIsNamedAndTheCreateSucceedsOnceNoProxyIsMended(t *testing.T) {
	t.Parallel()
	box := testhost.Start(t, testhost.Options{})
	proxy, proxyLog := box.StartProxy(t, "BasicAuth ann proxy-secret")
	fake := fakedigitalocean.Start(t, realHosts(testhost.CloudInit))
	root, caFile := serveOverTLS(t, fake.URL)
	box.Filter(t, "tcp dport "+testenv.Must(url.Parse(root)).Port()+" reject with tcp reset")
	m := Start(t, cloudFiles(strings.ReplaceAll(fake.Provider(), fake.URL, root), map[string]string{
		"cloud.profiles": "live: {provider: sky, size: s-1vcpu-2gb, image: debian-13-x64, location: nyc1}\n",
	}), "SSL_CERT_FILE="+caFile, "https_proxy=http://ann:proxy-secret@"+proxy.Host, "no_proxy=.example.net,10.78.0.0/16")

	failed := m.Expect(1, "cloud", "-p", "live", "real1")
	testenv.WantText(t, failed.Err, "through the proxy "+proxy.String(), "https_proxy", "add "+testhost.Gateway+" to no_proxy")
	equal(t, "writes", writes(fake.Cloud), 0)
	wantHidden(t, m, "proxy-secret", failed)

	m.Env = append(m.Env, "no_proxy=.example.net, 10.77.0.0/16")
	m.Restart()
	tunnels := strings.Count(proxyLog(), "CONNECT "+testhost.Gateway)
	m.Run("cloud", "-p", "live", "real1")
	equal(t, "tunnels asked for", strings.Count(proxyLog(), "CONNECT "+testhost.Gateway), tunnels)

	box.Filter(t)
	m.Env = append(m.Env, "no_proxy=")
	m.Restart()
	m.Run("cloud", "-d", "-y", "real1")
	equal(t, "the proxy is used once it can reach the provider", strings.Count(proxyLog(), "CONNECT "+testhost.Gateway) > tunnels, true)
}

func TestMinionReachesItsMasterThroughAProxyAndByNoOtherWay(t *testing.T) {
	t.Parallel()
	host, box := testhost.Start(t, testhost.Options{}), testhost.Start(t, testhost.Options{})
	proxy, _ := box.StartProxy(t, "BasicAuth ann proxy-secret")
	profiles := func(password string) map[string]string {
		return map[string]string{"cloud.profiles": fmt.Sprintf("metal: {provider: hosts, minion: {master_proxy: 'http://ann:%s@%s'}}\n", password, proxy.Host)}
	}
	m := Start(t, Saltify(profiles("wrong-secret")))
	host.Filter(t, "tcp dport "+busPort(m)+" drop")
	failed := m.Expect(1, deployTo("web1", host)...)
	testenv.WantText(t, failed.Err, "[proxy]", proxy.String(), "USER:PASSWORD@ in master_proxy")
	wantHidden(t, m, "wrong-secret", failed)

	m.Write(profiles("proxy-secret"))
	plan, created := m.Run(deployTo("web1", host, "--plan")...), m.Run(deployTo("web1", host)...)
	m.Restart()
	testenv.Eventually(t, "the minion is back", func() bool { return m.Try("exec", "web1", "test.ping").Code == 0 })
	pid := grain(m, "web1", "pid")
	testenv.WantText(t, host.Run(t, "natron-minion diagnose"), "through the proxy "+proxy.String(), "accepts this minion's key", "the minion is running")
	equal(t, "the minion after a diagnosis", grain(m, "web1", "pid"), pid)
	wantHidden(t, m, "proxy-secret", plan, created)
}

func TestThirtyHostsBehindOneStrictGatewayShareOneLogin(t *testing.T) {
	t.Parallel()
	gateway := testhost.Start(t, testhost.Options{Setup: "echo 'MaxStartups 10' >/etc/ssh/sshd_config.d/strict.conf; usermod -s /usr/sbin/nologin plain"})
	text := "metal:\n"
	for i := range 30 {
		host := testhost.Start(t, testhost.Options{Kind: testhost.Busybox})
		host.Filter(t, "tcp sport 22 ip daddr != "+gateway.Addr+" drop")
		text += Entry(fmt.Sprint("web", i), host)
	}
	m := Start(t, Saltify(map[string]string{"fleet.map": text, "cloud.profiles": fmt.Sprintf(
		"metal: {provider: hosts, ssh_gateway: %s, ssh_gateway_username: plain, ssh_gateway_password: %s}\n", gateway.Addr, testhost.Password)}))
	plan := m.Run("cloud", "-m", "fleet.map", "--plan")
	testenv.WantText(t, plan.Out+plan.Err, "would pin the host key")
	equal(t, "logins for a plan", strings.Count(gateway.Console(), "Accepted "), 0)

	created := m.Run("cloud", "-m", "fleet.map", "-P", "-y")
	equal(t, "minions", len(strings.Fields(m.Keys())), 30)
	equal(t, "logins", strings.Count(gateway.Console(), "Accepted "), 1)
	equal(t, "notices of the pin", strings.Count(created.Err, "of the SSH gateway"), 1)
	wantHidden(t, m, testhost.Password, plan, created)
}

func TestGatewayIsCheckedBeforeAServerIsPaidFor(t *testing.T) {
	t.Parallel()
	// Debian's test hosts have no nc.
	const relay = `bash -c 'exec 3<>/dev/tcp/%h/%p; cat <&3 & cat >&3; kill $!'`
	gateway := testhost.Start(t, testhost.Options{Setup: "echo 'AllowTcpForwarding no' >/etc/ssh/sshd_config.d/closed.conf"})
	fake := fakedigitalocean.Start(t, realHosts(testhost.CloudInit))
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{"cloud.profiles": fmt.Sprintf(
		"live: {provider: sky, size: s-1vcpu-2gb, image: debian-13-x64, location: nyc1, ssh_gateway: %s}\nnc: {extends: live, ssh_gateway_command: %q}\n", gateway.Addr, relay)}))
	key := "ssh_gateway_private_key=" + gateway.KeyFile
	for says, settings := range map[string][]string{
		"no way to log in to the SSH gateway":          nil,
		"set ssh_gateway_private_key to a private key": {"ssh_gateway_private_key=/no/such/key"},
		"check ssh_gateway_username":                   {"ssh_gateway_password=wrong"},
		"check ssh_gateway, ssh_gateway_port":          {key, "ssh_gateway_port=2", "ssh_connect_timeout=0.1"},
		"does not allow TCP forwarding":                {key},
	} {
		testenv.WantText(t, m.Expect(1, append([]string{"cloud", "-p", "live", "real1"}, settings...)...).Err, says)
	}
	equal(t, "writes", writes(fake.Cloud), 0)
	m.Run("cloud", "-p", "nc", "real1", key)
	equal(t, "test.ping", m.Exec("real1", "test.ping"), value.Value(value.Bool(true)))

	gateway.Run(t, `for type in ed25519 ecdsa; do rm -f /etc/ssh/ssh_host_${type}_key*; ssh-keygen -q -N '' -t $type -f /etc/ssh/ssh_host_${type}_key; done`)
	gateway.Reboot(t)
	m.Restart()
	before := strings.Count(gateway.Console(), "password for")
	changed := m.Expect(1, "cloud", "-p", "nc", "real2", "ssh_gateway_password="+testhost.Password)
	testenv.WantText(t, changed.Err, "at the SSH gateway", "does not match", "gateway_known_hosts:")
	equal(t, "passwords received", strings.Count(gateway.Console(), "password for"), before)
}
