package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/anmitsu/go-shlex"

	"github.com/natron-fleet/natron/internal/testenv"
)

// elsewhere runs a command as on another computer, which has nothing of the master's but a credential.
func elsewhere(t *testing.T, m *Master, credential string, args ...string) (string, error) {
	command := exec.CommandContext(t.Context(), m.Command().Path, args...)
	command.Dir = t.TempDir()
	command.Env = []string{"HOME=" + command.Dir, "NATRON_CREDENTIAL=" + credential}
	printed, err := command.CombinedOutput()
	return string(printed), err
}

func TestOperatorWorksFromAnotherComputerUntilRevoked(t *testing.T) {
	t.Parallel()
	m := Start(t, map[string]string{"cloud.providers": "here: {driver: local}", "cloud.profiles": "scratch: {provider: here}"})
	file := filepath.Join(t.TempDir(), "alice.cred")
	m.Expect(64, "access", "issue", "alice", "--role", "root", "--file", file)
	m.Expect(64, "access", "issue", "Admin", "--role", "operate", "--file", file)
	m.Run("access", "issue", "alice", "--role", "operate", "--expires", "1d", "--file", file)
	testenv.WantText(t, m.Expect(1, "access", "issue", "bob", "--role", "admin", "--file", file).Err, "exists")
	if mode := testenv.Must(os.Stat(file)).Mode(); mode != 0o600 {
		t.Errorf("the file has mode %v", mode)
	}
	if listed := m.Run("access", "list").Out; !strings.Contains(listed, "alice  operate") || strings.Contains(listed, "bob") {
		t.Errorf("listed:\n%s", listed)
	}
	for _, step := range []struct {
		command, want string
		fails         bool
	}{
		{"cloud -p scratch web1", "web1", false},
		{"exec web1 state.single test.nop name=hello", "Succeeded: 1", false},
		{"events salt/job/*/new --since 1h --no-follow", `"user": "alice"`, false},
		{"cloud -p scratch web2 isolate=False", "needs the admin role", true},
		{"key -d web1 -y", "needs the role admin", true},
		{"access list", "needs the role admin", true},
		{"cloud -d web1 -y", "web1", false},
	} {
		if printed, err := elsewhere(t, m, file, strings.Fields(step.command)...); (err != nil) != step.fails || !strings.Contains(printed, step.want) {
			t.Errorf("%s: %v\n%s", step.command, err, printed)
		}
	}
	m.Run("access", "revoke", "alice")
	printed, _ := elsewhere(t, m, file, "key", "-L")
	testenv.WantText(t, printed, "revoked")
}

func TestStockClientSeesACreateAndNothingOutsideItsPattern(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "nats")
	testenv.NeedTool(t, "protoc")
	m, dir := Start(t, nil), t.TempDir()
	issued := m.Run("access", "issue", "billing", "--role", "watch", "--pattern", "salt/cloud/*/created", "--file", dir+"/billing.cred").Out
	// The last line is the command to run, which ends in `subscribe SUBJECT`.
	words := testenv.Must(shlex.Split(issued[strings.LastIndex(issued, "  nats "):], true))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	stock := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(ctx, words[0], append(words[1:len(words)-2:len(words)-2], args...)...)
		command.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
		return command
	}

	output := testenv.Must(os.Create(dir + "/received"))
	defer output.Close()
	received := func() string { return string(testenv.Must(os.ReadFile(output.Name()))) }
	subscriber := stock("subscribe", words[len(words)-1], "--count", "1", "--translate", "protoc -I ../../proto --decode natron.v1.Event event.proto")
	subscriber.Stdout, subscriber.Stderr = output, output
	if err := subscriber.Start(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "it subscribes", func() bool { return strings.Contains(received(), "Subscribing on") })
	m.Run("cloud", "-p", "local", "web1.example.com")
	defer m.Run("cloud", "-d", "web1.example.com", "-y")
	if err := subscriber.Wait(); err != nil {
		t.Errorf("%v\n%s", err, received())
	}
	for _, want := range []string{"salt.cloud.web1=2Eexample=2Ecom.created", `tag: "salt/cloud/web1.example.com/created"`, `event: "created instance"`} {
		testenv.WantText(t, received(), want)
	}

	for _, args := range [][]string{{"publish", "salt.cloud.forged.created", "x"}, {"subscribe", "salt.>"}, {"subscribe", "salt.job.*.new"}} {
		if printed, err := stock(args...).CombinedOutput(); err == nil || !strings.Contains(strings.ToLower(string(printed)), "permissions violation") {
			t.Errorf("%v: %v\n%s", args, err, printed)
		}
	}
}
