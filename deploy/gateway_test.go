package deploy_test

import (
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// bashRelay stands in for nc, which the hosts lack.
const bashRelay = `bash -c 'exec 3<>/dev/tcp/%h/%p || exit 1; cat <&3 & cat >&3; kill $!'`

func gatewayAt(host *testhost.Host, command string) *deploy.Gateway {
	return &deploy.Gateway{Login: target(host, "plain"), Command: command, Pool: &deploy.Gateways{}}
}

func behind(gateway *deploy.Gateway, host *testhost.Host) deploy.Target {
	through := target(host)
	through.Gateway = gateway
	return through
}

func logins(host *testhost.Host) int { return strings.Count(host.Console(), "Accepted ") }

func TestThirtyAtOnceStayWithinAGatewaysLimitsOnLoginsAndSessions(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command, config string
		logins          int
	}{"forwarding": {"-W %h:%p", "MaxSessions 0", 1}, "command": {bashRelay, "AllowTcpForwarding no", 3}} {
		t.Run(name, func(t *testing.T) {
			bastion := start(t, testhost.Options{Setup: sshdConfig("MaxStartups 10", c.config)})
			host := testhost.Start(t, testhost.Options{Setup: sshdConfig("MaxStartups 100")})
			gateway := gatewayAt(bastion, c.command)
			var all sync.WaitGroup
			for range 30 {
				all.Go(func() {
					connected, err := deploy.Connect(t.Context(), behind(gateway, host))
					if err != nil {
						t.Error(err)
						return
					}
					t.Cleanup(connected.Close)
					if connected.ClientAddress != testhost.Gateway {
						t.Errorf("our address is given as %s", connected.ClientAddress)
					}
				})
			}
			all.Wait()
			if got := strings.Count(host.Console(), "Accepted publickey for root from "+bastion.Addr+" "); got != 30 || logins(bastion) != c.logins {
				t.Errorf("%d logins came from the gateway, over %d to it", got, logins(bastion))
			}
		})
	}
}

func TestGatewayConnectionIsRemadeWhenDroppedAndClosedWhenIdle(t *testing.T) {
	bastion, host := start(t, testhost.Options{}), testhost.Start(t, testhost.Options{})
	gateway := gatewayAt(bastion, "")
	gateway.Pool.Idle = 50 * time.Millisecond
	first := connect(t, behind(gateway, host))
	bastion.Run(t, "pkill -9 -u plain")
	_, err := first.Run(t.Context(), deploy.Command{Script: "true"})
	expectError(t, err, deploy.ErrConnectionLost, "behind the SSH gateway "+bastion.Addr)

	second := connect(t, behind(gateway, host))
	time.Sleep(4 * gateway.Pool.Idle)
	must(second.Run(t.Context(), deploy.Command{Script: "true"}))
	second.Close()
	eventuallyOutput(t, bastion, "pgrep -c -u plain || true", "0")
	connect(t, behind(gateway, host))
	if logins(bastion) != 3 {
		t.Errorf("%d logins", logins(bastion))
	}
}

func TestErrorsNameTheHopThatFailed(t *testing.T) {
	bastion, host := start(t, testhost.Options{Setup: sshdConfig("PermitOpen *:22 *:2")}), testhost.Start(t, testhost.Options{})
	hop := "SSH gateway " + bastion.Addr + ":22"
	for _, c := range []struct {
		change func(*deploy.Target)
		kind   error
		words  []string
	}{
		{func(d *deploy.Target) { d.Gateway.Login.Port = 2 }, deploy.ErrUnreachable, []string{"at the SSH gateway", bastion.Addr + ":2", "ssh_gateway_port"}},
		{func(d *deploy.Target) { d.Gateway.Login.Signers = []ssh.Signer{strangerKey()} }, deploy.ErrGateway, []string{"at the SSH gateway", "ssh_gateway_username"}},
		{func(d *deploy.Target) { d.Gateway.Login.HostKeys = []ssh.PublicKey{host.HostKey} }, deploy.ErrGateway, []string{"at the SSH gateway", "does not match"}},
		{func(d *deploy.Target) { d.Port = 3 }, deploy.ErrGateway, []string{hop, "does not allow TCP forwarding", "ssh_gateway_command"}},
		{func(d *deploy.Target) { d.Port = 2 }, deploy.ErrUnreachable, []string{host.Addr + ":2 behind the " + hop, "Connection refused"}},
		{func(d *deploy.Target) { d.Port, d.Gateway.Command = 2, bashRelay }, deploy.ErrUnreachable, []string{hop, "status 1", "Connection refused"}},
		{func(d *deploy.Target) { d.Gateway.Command = "no-such-nc %h %p" }, deploy.ErrGateway, []string{hop, "no-such-nc", "not found"}},
		{func(d *deploy.Target) { d.Host, d.Gateway.Command = "a;touch /tmp/ran", "echo %h" }, deploy.ErrGateway, []string{"is no host name"}},
		{func(d *deploy.Target) { d.Password, d.HostKeys = testhost.Password, []ssh.PublicKey{bastion.HostKey} }, deploy.ErrHostKey, []string{host.Addr, "no credential was sent"}},
	} {
		through := behind(gatewayAt(bastion, ""), host)
		c.change(&through)
		connectFails(t, through, c.kind, c.words...)
	}
	expectOutput(t, bastion, "ls /tmp/ran 2>/dev/null || true", "")
	if log := host.Console(); strings.Contains(log, "password") || logins(host) > 0 {
		t.Errorf("the host was sent a credential:\n%s", log)
	}
}

func TestCheckOutlastsAGatewayThatDropsHandshakes(t *testing.T) {
	bastion := start(t, testhost.Options{Setup: sshdConfig("MaxStartups 1")})
	crowd := holdHandshake(t, bastion)
	gateway := gatewayAt(bastion, "")
	if err := gateway.Check(t.Context(), 22); !errors.Is(err, deploy.ErrUnreachable) {
		t.Fatalf("with the only place taken: %v", err)
	}
	time.AfterFunc(200*time.Millisecond, func() { crowd.Close() })
	gateway.Login.ConnectTimeout = time.Minute
	if err := gateway.Check(t.Context(), 22); err != nil {
		t.Error(err)
	}
}

func holdHandshake(t *testing.T, host *testhost.Host) (conn net.Conn) {
	testenv.Eventually(t, "sshd greets", func() bool {
		conn = must(net.Dial("tcp", host.Addr+":22"))
		greeting := make([]byte, 4)
		_, _ = conn.Read(greeting)
		return string(greeting) == "SSH-" || conn.Close() != nil
	})
	return conn
}
