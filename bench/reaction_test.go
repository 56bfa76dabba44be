package bench

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/testenv"
)

const reactionRounds = 51

// The reaction writes the event's own stamp to a pipe. So the time runs from the master's taking the
// event to the function's running on the minion, and leaves out the start of whatever sends it.
func reactionFiles() map[string]string {
	return map[string]string{
		"master.d/reactor.conf": "reactor: [{bench/go: [$DIR/go.sls]}]\n",
		"go.sls":                "go:\n  local.cmd.run:\n    - tgt: m1\n    - arg: ['echo {{ data._stamp }} >$DIR/pipe']\n",
	}
}

func timeReactions(b *testing.B, m *e2e.Master, rounds int, send func()) (reacting times) {
	pipe := testenv.Must(os.OpenFile(filepath.Join(m.Dir, "pipe"), os.O_RDWR, 0))
	defer pipe.Close()
	lines := bufio.NewReader(pipe)
	for range rounds {
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			send()
		}()
		_ = pipe.SetReadDeadline(time.Now().Add(time.Minute))
		line, err := lines.ReadString('\n')
		arrived := time.Now()
		if <-sent; err != nil {
			b.Fatal(err)
		}
		reacting = append(reacting, arrived.Sub(testenv.Must(time.Parse("2006-01-02T15:04:05", strings.TrimSpace(line)))))
	}
	return reacting
}

// saltReactions returns nil where there is no Salt. Its daemons listen on loopback, and keep their files in the master's folder.
func saltReactions(b *testing.B, m *e2e.Master) times {
	program, err := exec.LookPath("salt-master")
	if err != nil {
		return nil
	}
	const common = "root_dir: $DIR/salt\nenable_fqdns_grains: False\n"
	m.Write(map[string]string{
		"salt/master": common + "interface: 127.0.0.1\nauto_accept: True\n" + reactionFiles()["master.d/reactor.conf"],
		"salt/minion": common + "id: m1\nmaster: 127.0.0.1\n",
	})
	command := func(name string, args ...string) *exec.Cmd {
		return exec.CommandContext(b.Context(), filepath.Join(filepath.Dir(program), name), append([]string{"-c", filepath.Join(m.Dir, "salt")}, args...)...)
	}
	for _, name := range []string{"salt-master", "salt-minion"} {
		daemon := command(name)
		daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := daemon.Start(); err != nil {
			b.Fatal(err)
		}
		defer func() {
			_ = syscall.Kill(-daemon.Process.Pid, syscall.SIGKILL)
			_ = daemon.Wait()
		}()
	}
	testenv.Eventually(b, "Salt's minion answers", func() bool { return command("salt", "m1", "test.ping").Run() == nil })
	return timeReactions(b, m, 11, func() { _ = command("salt", "m1", "event.send", "bench/go").Run() })
}

func measureReactions(b *testing.B, r *report) {
	m := startMaster(b)
	m.Write(reactionFiles())
	addMinions(m, 1, 1)
	if err := syscall.Mkfifo(filepath.Join(m.Dir, "pipe"), 0o600); err != nil {
		b.Fatal(err)
	}
	natron := timeReactions(b, m, reactionRounds, func() { m.Try("exec", "m1", "event.send", "bench/go") })
	reacted := timed("Event to reaction run on the minion", natron)
	reacted.goal, reacted.met = "10 ms", milliseconds(natron.median()) <= 10
	r.add(reacted.beside("Salt", saltReactions(b, m), natron, 6))
	r.note("A reaction is timed from its event's _stamp until its cmd.run writes to a pipe. Salt is measured if salt-master is on PATH.")
}
