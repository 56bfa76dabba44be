package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// startByHand runs a minion that has only these settings and its master, in a folder below the master's.
func startByHand(t *testing.T, m *Master, folder, settings string) {
	m.Write(map[string]string{folder + "/minion": "root_dir: .\nmaster: " + addressForHosts(m) + "\n" + settings})
	minion := m.command(t.Context(), testbin.Minion(t, "amd64"), "-c", filepath.Join(m.Dir, folder))
	minion.Cancel = func() error { return minion.Process.Signal(syscall.SIGTERM) }
	testenv.Must(0, minion.Start())
	t.Cleanup(func() { _ = minion.Wait() })
}

func awaitKeys(t *testing.T, m *Master, accepted, denied, pending, rejected string) {
	t.Helper()
	want := fmt.Sprintf("Accepted Keys:\n%sDenied Keys:\n%sUnaccepted Keys:\n%sRejected Keys:\n%s", accepted, denied, pending, rejected)
	testenv.Eventually(t, "the keys are\n"+want, func() bool { return m.Run("key").Out == want })
}

func awaitPing(t *testing.T, m *Master, id string) {
	t.Helper()
	testenv.Eventually(t, id+" answers", func() bool { return m.Try("exec", id, "test.ping").Code == 0 })
}

func TestKeyCommandSpeaksAsSaltKeyDoes(t *testing.T) {
	t.Parallel()
	m := Start(t, nil)
	startByHand(t, m, "a", "id: web1\ngrains: {role: web, admin: True}")
	startByHand(t, m, "b", "id: web2")
	awaitKeys(t, m, "", "", "web1\nweb2\n", "")
	startByHand(t, m, "c", "id: web1")
	awaitKeys(t, m, "", "web1\n", "web1\nweb2\n", "")
	equal(t, "JSON", m.Run("key", "-l", "un", "--out=json", "--out-indent=-1").Out, `{"minions_pre": ["web1", "web2"]}`+"\n")
	fingers := regexp.MustCompile(`([0-9a-f]{2}:){31}[0-9a-f]{2}`).ReplaceAllString(m.Run("key", "-F").Out, "X")
	equal(t, "-F", fingers, "Local Keys:\nmaster.pub:  X\nDenied Keys:\nweb1:  X\nUnaccepted Keys:\nweb1:  X\nweb2:  X\n")
	for command, want := range map[string]struct {
		code int
		text string
	}{
		"-a db*":                  {0, "The key glob 'db*' does not match any unaccepted keys."},
		"-r db* --include-all":    {0, "any unaccepted or accepted keys."},
		"-A":                      {1, "add -y"},
		"-p web2":                 {0, "Unaccepted Keys:\nweb2:  U"},
		"-p master.pub":           {0, "BEGIN CERTIFICATE"},
		"-l nonsense":             {64, "nonsense"},
		"-a web1 web2":            {64, "quote a glob"},
		"-A -D -y":                {64, "do not go together"},
		"-D -y --id web1":         {64, "goes with --token"},
		"--delete= -y":            {64, "not empty"},
		"--token --expires soon":  {64, "length of time"},
		"--token --uses -1":       {64, "not negative"},
		"--revoke-token nonsense": {1, "no join token"},
		"--grains web1 --approve": {2, "any accepted keys"},
	} {
		result := m.Expect(want.code, append([]string{"key"}, strings.Fields(command)...)...)
		testenv.WantText(t, result.Out+result.Err, want.text)
	}
	accepted := m.Run("key", "-y", "-a", "web1")
	equal(t, "accepting", accepted.Err+accepted.Out, "The following keys are going to be accepted:\nUnaccepted Keys:\nweb1\nKey for minion web1 accepted.\n")
	equal(t, "rejecting quietly", m.Run("key", "-Rqy"), Result{})
	awaitKeys(t, m, "web1\n", "web1\n", "", "web2\n")
	awaitPing(t, m, "web1")

	equal(t, "the claims", m.Run("key", "--grains", "*", "--review", "--out=json").Field("web1", "admin"), value.Value(value.Bool(true)))
	testenv.WantText(t, m.Expect(1, "key", "--grains", "*", "--approve").Err, "admin: true", "add -y")
	m.Run("key", "--grains", "*", "--approve", "role", "-y")
	equal(t, "the trusted grains", value.Repr(m.Run("key", "--grains", "web1", "--out=json").Field("web1")), "{'role': 'web'}")

	id := value.Text(m.Run("key", "--token", "--uses=0", "--out=json").Field("id"))
	testenv.WantText(t, m.Run("key", "--tokens").Out, id, "any")
	m.Run("key", "--revoke-token", id)
	equal(t, "the tokens", m.Run("key", "--tokens", "--out=json").Out, "{}\n")
}

func TestPreSeededKeyIsNeverPending(t *testing.T) {
	t.Parallel()
	m := Start(t, nil)
	m.Run("key", "--gen-keys", "box", "--gen-keys-dir", "made")
	testenv.WantText(t, m.Expect(1, "key", "--gen-keys", "box", "--gen-keys-dir", "made").Err, "exists")
	testenv.WantText(t, m.Expect(1, "key", "-a", "box", "--pub", "made/box.pem").Err, "not the public key")
	equal(t, "seeding", m.Run("key", "-a", "box", "--pub", "made/box.pub").Out, "Key for minion box accepted.\n")
	m.Write(map[string]string{"box/var/lib/natron/minion/minion.key": string(testenv.Must(os.ReadFile(m.Dir + "/made/box.pem")))})
	startByHand(t, m, "box", "id: box")
	awaitPing(t, m, "box")
	if events := m.Run("events", "salt/auth", "--since=1h", "--no-follow").Out; strings.Contains(events, "pend") || !strings.Contains(events, "accept") {
		t.Error(events)
	}
}

func TestPendingKeyDoesNotStandInTheWayOfACreate(t *testing.T) {
	t.Parallel()
	m := Start(t, nil)
	startByHand(t, m, "squatter", "id: box\ngrains: {squatter: True}")
	awaitKeys(t, m, "", "", "box\n", "")
	m.Run("cloud", "-p", "local", "box")
	awaitKeys(t, m, "box\n", "box\n", "", "")
	equal(t, "the squatter's grain", grain(m, "box", "squatter"), nil)
	m.Run("cloud", "-d", "-y", "box")
}
