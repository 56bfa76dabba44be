package deploy_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestMain(m *testing.M) { os.Exit(testhost.Main(m)) }

// must unwraps what a test's set-up needs and cannot fail to get.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, options testhost.Options) *testhost.Host {
	t.Helper()
	t.Parallel()
	return testhost.Start(t, options)
}

func sshdConfig(lines ...string) string {
	return "cat >/etc/ssh/sshd_config.d/test.conf <<'EOF'\n" + strings.Join(lines, "\n") + "\nEOF\n"
}

func target(host *testhost.Host, users ...string) deploy.Target {
	return deploy.Target{Host: host.Addr, Users: users, Signers: []ssh.Signer{host.Signer}, HostKeys: []ssh.PublicKey{host.HostKey}}
}

func connect(tb testing.TB, target deploy.Target) *deploy.Host {
	tb.Helper()
	host, err := deploy.Connect(tb.Context(), target)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(host.Close)
	return host
}

// connectFails also checks that the error is of no other kind, and holds no password.
func connectFails(t *testing.T, target deploy.Target, kind error, words ...string) {
	t.Helper()
	host, err := deploy.Connect(t.Context(), target)
	if err == nil {
		host.Close()
	}
	expectError(t, err, kind, words...)
	for _, other := range []error{deploy.ErrUnreachable, deploy.ErrLoginRefused, deploy.ErrHostKey, deploy.ErrPrivilege, deploy.ErrConnectionLost} {
		if errors.Is(err, other) && !errors.Is(kind, other) {
			t.Errorf("the error also passes for %q", other)
		}
	}
	for _, password := range []string{target.Password, target.SudoPassword} {
		if password != "" && strings.Contains(err.Error(), password) {
			t.Error("the error shows the password")
		}
	}
}

func expectError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v; want one of the kind %v", err, kind)
	}
	t.Log(err)
	expectWords(t, err.Error(), words...)
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from: %s", word, text)
		}
	}
}

func expectOutput(t *testing.T, host *testhost.Host, script, want string) {
	t.Helper()
	if got := strings.TrimSpace(host.Run(t, script)); got != want {
		t.Errorf("%s\n got %q\nwant %q", script, got, want)
	}
}

func eventuallyOutput(t *testing.T, host *testhost.Host, script, want string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprintf("`%s` prints %q", script, want), func() bool {
		got, err := host.Try(script)
		return err == nil && strings.TrimSpace(got) == want
	})
}

func newKey() (ssh.Signer, []byte) {
	_, private, _ := ed25519.GenerateKey(nil)
	return must(ssh.NewSignerFromKey(private)), pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, "")))
}

func strangerKey() ssh.Signer {
	signer, _ := newKey()
	return signer
}

func authorizedLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

var packedMinions sync.Map

func minionBinary(tb testing.TB, a arch.Arch) arch.Binary {
	tb.Helper()
	path := testbin.Minion(tb, a)
	pack, _ := packedMinions.LoadOrStore(a, sync.OnceValue(func() arch.Binary { return arch.Pack(a, must(os.ReadFile(path))) }))
	return pack.(func() arch.Binary)()
}

// A minion comes with a port of its own in place of a master. A call there proves that this very
// configuration is running.
type minion struct {
	deploy.Minion
	calls atomic.Int64
}

func newMinion(tb testing.TB, id string, a arch.Arch) *minion {
	tb.Helper()
	listener := must(net.Listen("tcp", testhost.Gateway+":0"))
	tb.Cleanup(func() { listener.Close() })
	key := must(nkeys.CreateUser())
	public, private, _ := ed25519.GenerateKey(nil)
	ca := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	m := &minion{Minion: deploy.Minion{
		Binary: minionBinary(tb, a), ID: id, PublicKey: must(key.PublicKey()), Key: must(key.Seed()),
		Config: fmt.Appendf(nil, "id: %s\nmaster: %s\n", id, listener.Addr()),
		CA:     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, ca, ca, public, private))}),
	}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			m.calls.Add(1)
			conn.Close()
		}
	}()
	return m
}

func (m *minion) awaitCall(tb testing.TB) {
	tb.Helper()
	testenv.Eventually(tb, m.ID+" calls its master", func() bool { return m.calls.Load() > 0 })
}

func install(t *testing.T, host *deploy.Host, id string) (*minion, deploy.Installed) {
	t.Helper()
	m := newMinion(t, id, host.Arch)
	installed, err := host.Install(t.Context(), m.Minion)
	if err != nil {
		t.Fatal(err)
	}
	m.awaitCall(t)
	return m, installed
}

// Scripts that look at a host.
const (
	// runningMinions prints the owner and the arguments of each minion.
	runningMinions = `for p in /proc/[0-9]*; do
		line=$(tr '\0' ' ' <$p/cmdline 2>/dev/null) || continue
		case $line in /*/natron-minio[n]\ -c\ *) echo $(stat -c %U $p) $line ;; esac
	done 2>/dev/null`
	natronFiles = `find /etc /usr/local /opt /var/lib /var/spool /home /root /tmp /dev/shm -name '*natron*' 2>/dev/null || true`
	stagedFiles = `find /etc /usr/local /opt /var/lib /home /root /tmp /dev/shm -name '.natron*' -o -name 'natron-[A-Z2-7]*' -o -name '.m*.new' -o -name '.minion*' 2>/dev/null || true`

	systemMinion = "root /usr/local/bin/natron-minion -c /etc/natron"
)

func homeMinion(user string) string {
	return fmt.Sprintf("%s /home/%[1]s/.local/bin/natron-minion -c /home/%[1]s/.config/natron", user)
}
