package e2e

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

func TestLocalMachinesNeedNoConfigurationCannotSeeTheMasterAndOutliveIt(t *testing.T) {
	t.Parallel()
	m := Start(t, nil, "MASTERS_TOKEN=marker")
	m.Run("cloud", "-p", "local", "-P", "box1", "box2")
	m.Run("cloud", "-p", "local", "folder", "isolate=False")
	m.Expect(1, "exec", "box1", "cmd.run", "cat "+m.Dir+"/var/lib/natron/secrets/ca.key || env | grep marker")
	shell(m, "box1", "touch /etc/made-by-box1")
	if _, err := os.Stat("/etc/made-by-box1"); err == nil {
		t.Error("a machine changed the host")
	}
	m.Signal(syscall.SIGKILL)
	m.Restart()
	testenv.Eventually(t, "all are back", func() bool { return m.Try("exec", "*", "test.ping").Code == 0 })
	equal(t, "the same machine", shell(m, "box1", "ls /etc/made-by-*"), "/etc/made-by-box1")
	equal(t, "state", value.Text(m.Run("cloud", "-Q", "--out=json").Field("local", "local", "box2", "state")), "running")
	m.Run("cloud", "-d", "-y", "box1", "box2", "folder")
	equal(t, "the listing", m.Run("cloud", "-Q", "--out=json").Out, "{}\n")
}

func TestExitCodesTellTheTruthAndNothingPromptsWithoutATerminal(t *testing.T) {
	t.Parallel()
	m := Start(t, map[string]string{"fleet.map": "local: [web1, web2]\n", "bad.map": "local:\n- a\n- a\n"})
	testenv.WantText(t, m.Expect(1, "cloud", "-m", "fleet.map").Err, "create web1", "add -y")
	m.Run("cloud", "-m", "fleet.map", "-y")
	for command, want := range map[string]struct {
		code int
		text string
	}{
		"exec web? cmd.run false":                                {1, "Minions returned with non-zero exit code"},
		"exec -s web1 cmd.run true":                              {0, "web1"},
		"exec -l debug --log-file=x --out=pprint web1 test.ping": {0, "{'web1': True}"},
		"exec web1 test.pign":                                    {1, "test.ping"},
		"exec db* test.ping":                                     {2, "No minions matched"},
		"exec web1":                                              {42, "function"},
		"exec --nonsense a b":                                    {64, "nonsense"},
		"exec --out=xml a b":                                     {64, "xml"},
		"cloud -m none.map":                                      {64, "none.map"},
		"cloud -m bad.map -y":                                    {1, "bad.map:3"},
		"cloud -m fleet.map -y":                                  {0, "Already running."},
		"cloud -p locla a":                                       {1, `did you mean "local"`},
		"cloud -p local ../a":                                    {1, "cannot be a name"},
		"cloud -d nothing":                                       {0, "No such machine."},
		"cloud -d web1":                                          {1, "add -y"},
		"key -d web1":                                            {1, "add -y"},
		"events --since soon":                                    {1, "not a cursor"},
	} {
		result := m.Expect(want.code, strings.Fields(command)...)
		testenv.WantText(t, result.Out+result.Err, want.text)
	}
	equal(t, "deleting", m.Run("key", "-d", "web2", "-y").Out, "Key for minion web2 deleted.\n")
	equal(t, "the list", m.Run("key", "-l", "acc").Out, "Accepted Keys:\nweb1\n")

	link := filepath.Join(m.Dir, "salt")
	if err := os.Symlink(testbin.CLI(t), link); err != nil {
		t.Fatal(err)
	}
	equal(t, "as salt", string(testenv.Must(m.command(t.Context(), link, "*", "test.ping").Output())), "web1:\n    True\n")
	m.Signal(syscall.SIGTERM)
	testenv.WantText(t, m.Expect(1, "key").Err, "start natron-master")
}

func TestAnAsyncSubsetHasOnlyConnectedMinions(t *testing.T) {
	t.Parallel()
	m := Start(t, nil)
	m.Run("cloud", "-p", "local", "up")
	m.Run("key", "--gen-keys", "down")
	m.Run("key", "-a", "down", "--pub", "down.pub")
	m.Run("exec", "--async", "--subset=2", "*", "test.echo", "chosen")
	if sent := m.storedEvents("salt/job/*/new"); !strings.Contains(sent[strings.LastIndex(sent, "salt/job/"):], `"tgt": "up"`) {
		t.Errorf("these were sent:\n%s", sent)
	}
	testenv.WantText(t, m.Expect(1, "exec", "--async", "--subset=1", "down", "test.ping").Err, "none of the minions that match is connected")
}

func TestEveryCommandFindsACredentialInTheHomeFolder(t *testing.T) {
	t.Parallel()
	m := Start(t, nil)
	m.Run("access", "issue", "alice", "--role", "admin", "--file", "alice.cred")
	for _, command := range []string{"key", "doctor"} {
		if got, want := m.Try("--credential=~/alice.cred", command), m.Try("--credential=alice.cred", command); got != want {
			t.Errorf("%s gives %v, and with a plain path %v", command, got, want)
		}
	}
}

func TestInterruptLeavesTheWorkRunningAndSaysHowToFollowIt(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	m := Start(t, Saltify(nil))
	command := m.Command(deployTo("web1", host, "preflight_cmds=until test -e /go; do sleep 0.05; done")...)
	stderr := bufio.NewReader(testenv.Must(command.StderrPipe()))
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	for !strings.HasPrefix(testenv.Must(stderr.ReadString('\n')), "web1: deploying") {
		continue
	}
	_ = command.Process.Signal(os.Interrupt)
	said := string(testenv.Must(io.ReadAll(stderr)))
	_ = command.Wait()
	equal(t, "the exit code", command.ProcessState.ExitCode(), 130)
	testenv.WantText(t, said, "The work goes on", "natron events")
	host.Run(t, "touch /go")
	words := strings.Fields(said)
	lines := strings.Split(m.Run("events", "salt/cloud/*", "--out=json", "--count=6", "--since", words[len(words)-1]).Out, "\n")
	created := Result{Out: lines[5]}
	equal(t, "the last event", value.Text(created.Field("tag")), "salt/cloud/web1/created")
	equal(t, "its provider", value.Text(created.Field("data", "provider")), "hosts:saltify")
	rest := m.Run("events", "salt/cloud/*", "--out=json", "--no-follow", "--since", value.Text(Result{Out: lines[4]}.Field("cursor")))
	equal(t, "after the cursor before it", rest.Out, lines[5]+"\n")
}

func TestTerminalGetsAPromptAndOneLiveLineForEachMachine(t *testing.T) {
	t.Parallel()
	m := Start(t, map[string]string{"fleet.map": "local: [good, bad: {preflight_cmds: [exit 9]}]\n"}, "TERM=xterm")
	command := m.Command("cloud", "-m", "fleet.map", "-P", "--out=quiet")
	terminal := testenv.Must(pty.StartWithSize(command, &pty.Winsize{Rows: 40, Cols: 120}))
	defer terminal.Close()
	_, _ = terminal.WriteString("y\n")
	var screen bytes.Buffer
	_, _ = io.Copy(&screen, terminal)
	_ = command.Wait()
	equal(t, "the exit code", command.ProcessState.ExitCode(), 1)
	testenv.WantText(t, screen.String(), "Proceed? [N/y]", "✓ good", "✗ bad", "\x1b[")
	if strings.Contains(screen.String(), "good: creating") {
		t.Errorf("plain lines on a terminal:\n%s", &screen)
	}
}

func TestDemoRunsFromStartToFinish(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	testbin.Master(t)
	shown, err := exec.CommandContext(t.Context(), "sh", "../../examples/demo.sh").CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, shown)
	}
	testenv.WantText(t, string(shown), "salt/cloud/demo3/created", "demo2:\n    demo2, made from the profile local", "demo1: destroyed")
}
