package ssh

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"testing"

	server "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func newKey(t *testing.T) (ssh.Signer, string) {
	_, private, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return signer, strings.Fields(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))[1]
}

func newHost(t *testing.T, files map[string]string) *execution.Host {
	return executiontest.New(t, executiontest.Options{Files: files, Modules: []func() execution.Module{Module}})
}

func TestAuthorizedKeysChangeOneKeyAtATime(t *testing.T) {
	_, first := newKey(t)
	_, second := newKey(t)
	me, _ := user.Current()
	kept := "# ssh-ed25519 " + first + " retired\nnonsense\n"
	path := executiontest.Tree(t, map[string]string{"keys": kept}) + "/keys"
	host, common := newHost(t, map[string]string{"team": "\ufeff# team\r\nssh-ed25519 " + second + " b\r\n"}), fmt.Sprintf("user: %s, config: %s}", me.Username, path)
	for _, c := range [][3]string{
		{"present", "name: " + first + ", comment: a b", "ssh-ed25519 " + first + " a b\n"},
		{"present", `name: 'command="echo \" x",no-pty ssh-ed25519 ` + first + `'`, `command="echo \" x",no-pty ssh-ed25519 ` + first + "\n"},
		{"absent", "name: " + first, ""},
		{"present", "name: team, source: 'salt://team', options: [no-pty]", "no-pty ssh-ed25519 " + second + " b\n"},
		{"absent", "name: team, source: 'salt://team'", ""},
	} {
		executiontest.Converge(t, host, "ssh_auth."+c[0], "{"+c[1]+", "+common)
		if got, _ := os.ReadFile(path); string(got) != kept+c[2] {
			t.Errorf("%s: got %q", c[1], got)
		}
	}
	for _, arguments := range []string{"name: not-a-key", "name: " + first + `, comment: "x\nssh-rsa AAAA"`, "name: " + first + ", options: [a b]", "name: x, source: 'salt://none'"} {
		if _, err := executiontest.Apply(t, host, "ssh_auth.present", "{"+arguments+", "+common); err == nil {
			t.Errorf("accepted %s", arguments)
		}
	}
}

func FuzzAnAuthorizedKeyReadsBackAsItIsWritten(f *testing.F) {
	f.Add(`from="a, b",command="x \" y" ssh-rsa AAAA two words`)
	f.Add("\tssh-ed25519\tAAAA\r")
	f.Fuzz(func(t *testing.T, line string) {
		if key, ok := parseAuthorized(line); ok {
			if again, ok := parseAuthorized(key.String()); !ok || again.key != key.key {
				t.Errorf("%+v became %+v", key, again)
			}
		}
	})
}

func TestAScannedKeyIsKeptOnlyIfItsFingerprintFits(t *testing.T) {
	testenv.NeedTool(t, "ssh-keyscan")
	signer, key := newKey(t)
	other, otherKey := newKey(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	sshd := &server.Server{HostSigners: []server.Signer{signer}}
	go sshd.Serve(listener) //nolint:errcheck // it ends with the test
	defer sshd.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	name := fmt.Sprintf("[127.0.0.1]:%d", port)
	path := executiontest.Tree(t, map[string]string{"known": "neighbour," + name + " ssh-ed25519 " + otherKey + "\n"}) + "/known"
	host, common := newHost(t, nil), fmt.Sprintf("{name: 127.0.0.1, port: %d, timeout: 60, config: %s", port, path)

	executiontest.Converge(t, host, "ssh_known_hosts.present", common+", fingerprint: '"+ssh.FingerprintSHA256(signer.PublicKey())+"'}")
	if found, _ := exec.Command("ssh-keygen", "-F", name, "-f", path).Output(); !strings.Contains(string(found), key) || strings.Contains(string(found), otherKey) {
		t.Errorf("ssh-keygen finds %q", found)
	}
	if _, err := executiontest.Apply(t, host, "ssh_known_hosts.present", common+", fingerprint: '"+ssh.FingerprintLegacyMD5(other.PublicKey())+"'}"); err == nil {
		t.Error("accepted a key with another fingerprint")
	}
	executiontest.Converge(t, host, "ssh_known_hosts.present", common+", key: "+otherKey+"}")
	executiontest.Converge(t, host, "ssh_known_hosts.absent", common+"}")
	if got, _ := os.ReadFile(path); string(got) != "neighbour ssh-ed25519 "+otherKey+"\n" {
		t.Errorf("left %q", got)
	}
}
