package process_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/testenv"
)

func shell(dir, script string) process.Command {
	return process.Command{Argv: []string{"sh", "-c", script}, Dir: dir}
}

func run(t *testing.T, c process.Command) process.Result {
	t.Helper()
	result, err := process.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func awaitFile(t *testing.T, path string) string {
	t.Helper()
	var text []byte
	testenv.Eventually(t, path+" is written", func() bool {
		text, _ = os.ReadFile(path)
		return strings.HasSuffix(string(text), "\n")
	})
	return strings.TrimSpace(string(text))
}

func TestOutputsInputAndStatusAreKeptApart(t *testing.T) {
	c := shell("", `cat; echo "$GREETING $(umask)" >&2; exit 3`)
	c.Stdin, c.Env, c.Umask = "in", []string{"GREETING=hello"}, "027"
	if got := run(t, c); got.Stdout != "in" || got.Stderr != "hello 0027\n" || got.Code != 3 {
		t.Errorf("%+v", got)
	}
	if got := run(t, shell("", "kill $$")); got.Code != -int(syscall.SIGTERM) {
		t.Errorf("%+v", got)
	}
}

func TestAProgramIsFoundOnTheCommandsOwnPath(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(testenv.NeedTool(t, "sh"), filepath.Join(dir, "own-shell")); err != nil {
		t.Fatal(err)
	}
	c := process.Command{Argv: []string{"own-shell", "-c", "echo found"}}
	if _, err := process.Run(t.Context(), c); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	c.Env = []string{"PATH=" + dir}
	if got := run(t, c); got.Stdout != "found\n" {
		t.Errorf("%+v", got)
	}
}

func TestTheWholeProcessGroupEndsWithTheContext(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan string)
	go func() {
		result, err := process.Run(ctx, shell(dir, `echo so far; (trap '' TERM HUP; sleep 1000 & echo $! >pid; wait) & wait`))
		ended <- fmt.Sprint(result.Stdout, err)
	}()
	grandchild := awaitFile(t, filepath.Join(dir, "pid"))
	cancel()
	if got := <-ended; got != "so far\ncontext canceled" {
		t.Errorf("got %q", got)
	}
	testenv.Eventually(t, "the grandchild has ended", func() bool {
		line, _ := os.ReadFile("/proc/" + grandchild + "/cmdline")
		return len(line) == 0
	})
}

// The command runs in a second copy of the test, which has exited by the time that the daemon writes.
func TestADaemonNeitherBlocksItsCommandNorLosesItsOutput(t *testing.T) {
	const variable = "NATRON_TEST_DAEMON_FOLDER"
	if dir := os.Getenv(variable); dir != "" {
		const daemon = `for i in $(seq 6000); do [ -e go ] && break; sleep 0.01; done; head -c 1000000 /dev/zero && echo late >&2 && echo alive >done`
		if got := run(t, shell(dir, "("+daemon+") & echo started")); got.Stdout != "started\n" {
			t.Errorf("%+v", got)
		}
		return
	}
	dir := t.TempDir()
	if got := run(t, process.Command{Argv: []string{os.Args[0], "-test.run=^" + t.Name() + "$"}, Env: []string{variable + "=" + dir}}); got.Code != 0 {
		t.Fatalf("%+v", got)
	}
	run(t, shell(dir, "test ! -e done && touch go"))
	if got := awaitFile(t, filepath.Join(dir, "done")); got != "alive" {
		t.Errorf("got %q", got)
	}
}

func TestOutputPastTheLimitIsCutAndMarked(t *testing.T) {
	got := run(t, shell("", "head -c "+strconv.Itoa(process.MaxOutput+1234)+" /dev/zero; echo why >&2; exit 7"))
	if mark := got.Stdout[process.MaxOutput:]; mark != "\n[cut: 1234 more bytes, past the limit of 64 MiB]" || got.Code != 7 || got.Stderr != "why\n" {
		t.Errorf("mark %q, status %d, errors %q", mark, got.Code, got.Stderr)
	}
}

func TestABackgroundCommandOutlivesItsJob(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	c := shell(dir, "sleep 0.1; echo $$ >pid")
	c.Background = true
	started, err := process.Run(ctx, c)
	cancel()
	if got := awaitFile(t, filepath.Join(dir, "pid")); err != nil || got != strconv.Itoa(started.Pid) {
		t.Errorf("pid %s, started %d, error %v", got, started.Pid, err)
	}
}

func TestAToolsFailureQuotesItsWordsAndNotItsArguments(t *testing.T) {
	_, err := process.Output(t.Context(), "sh", "-c", "echo no room >&2; exit 4", "secret")
	if err == nil || err.Error() != "sh failed with status 4: no room" {
		t.Errorf("got %v", err)
	}
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		if _, err := process.Run(b.Context(), process.Command{Argv: []string{"/bin/sh", "-c", ":"}, MergeOutput: true}); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkBareExec is the floor for BenchmarkRun.
func BenchmarkBareExec(b *testing.B) {
	for b.Loop() {
		if err := exec.Command("/bin/sh", "-c", ":").Run(); err != nil {
			b.Fatal(err)
		}
	}
}
