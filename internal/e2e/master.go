// Package e2e drives the built binaries as a user would. Its tests are Natron's end-to-end tests,
// and the benchmarks use it too.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

const commandTimeout = 3 * time.Minute

// Master is a natron-master process with a folder of its own, which is also its HOME.
type Master struct {
	Dir string
	// Env is added to the environment of the master and of natron.
	Env []string

	tb      testing.TB
	mu      sync.Mutex
	process *exec.Cmd
}

// Start starts a master with these files, and stops it when the test ends. It listens only in the
// tests' own network, so the test is skipped where there is none.
func Start(tb testing.TB, files map[string]string, env ...string) *Master {
	tb.Helper()
	testhost.Need(tb)
	m := &Master{Dir: tb.TempDir(), Env: env, tb: tb}
	m.Write(files)
	m.setPort("0")
	m.Restart()
	credential := testenv.Must(bus.ReadCredential(filepath.Join(m.Dir, "var/lib/natron", bus.LocalCredentialFile)))
	m.setPort(credential.Address[strings.LastIndexByte(credential.Address, ':')+1:])
	tb.Cleanup(func() {
		m.Signal(syscall.SIGTERM)
		if log := m.Log(); tb.Failed() {
			tb.Logf("the master's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return m
}

func (m *Master) setPort(port string) {
	m.Write(map[string]string{"master.d/zz-test.conf": "root_dir: .\nbus_port: " + port + "\n"})
}

// Write writes files into the configuration folder. $DIR in them stands for that folder.
func (m *Master) Write(files map[string]string) {
	for name, text := range files {
		if err := mastertest.WriteFiles(m.Dir, map[string]string{name: strings.ReplaceAll(text, "$DIR", m.Dir)}); err != nil {
			m.tb.Fatal(err)
		}
	}
}

func (m *Master) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = m.Dir
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.Dir, "NATRON_CONFIG_DIR=" + m.Dir, "AWS_EC2_METADATA_DISABLED=true"}, m.Env...)
	return command
}

// Restart starts the master again, and waits until it answers.
func (m *Master) Restart() {
	m.tb.Helper()
	m.Signal(syscall.SIGTERM)
	log := testenv.Must(os.OpenFile(filepath.Join(m.Dir, "master.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer log.Close()
	before := strings.Count(m.Log(), "master is ready")
	process := m.command(context.Background(), testbin.Master(m.tb), "-l", "debug")
	process.Stdout, process.Stderr = log, log
	m.mu.Lock()
	m.process = testenv.Must(process, process.Start())
	m.mu.Unlock()
	testenv.Eventually(m.tb, "the master is ready", func() bool {
		if log := m.Log(); strings.Contains(log, "\nnatron-master: ") || strings.HasPrefix(log, "natron-master: ") {
			m.tb.Fatal(log)
		}
		return strings.Count(m.Log(), "master is ready") > before
	})
}

// Signal sends the master a signal that ends it, and waits for that. It does nothing if none runs.
func (m *Master) Signal(signal syscall.Signal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process == nil {
		return
	}
	_ = m.process.Process.Signal(signal)
	if err := m.process.Wait(); err != nil && signal == syscall.SIGTERM {
		m.tb.Errorf("the master ended with %v", err)
	}
	m.process = nil
}

// Wait returns the exit code of a master that has been told to stop.
func (m *Master) Wait() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	process := m.process
	m.process = nil
	_ = process.Wait()
	return process.ProcessState.ExitCode()
}

// Pid returns the master's process id.
func (m *Master) Pid() int { return m.process.Process.Pid }

// Log returns all that the master has logged, at the most detailed level.
func (m *Master) Log() string {
	text, _ := os.ReadFile(filepath.Join(m.Dir, "master.log"))
	return string(text)
}

// Command returns a natron command that has not been started.
func (m *Master) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	m.tb.Cleanup(cancel)
	return m.command(ctx, testbin.CLI(m.tb), args...)
}

// Result is how a natron command ended.
type Result struct {
	Out, Err string
	Code     int
}

// Try runs natron.
func (m *Master) Try(args ...string) Result { return resultOf(m.Command(args...)) }

func resultOf(command *exec.Cmd) Result {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		stderr.WriteString(err.Error())
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Run runs natron, and ends the test unless that succeeds.
func (m *Master) Run(args ...string) Result {
	m.tb.Helper()
	return m.Expect(0, args...)
}

// Expect runs natron, and ends the test unless it exits with a code.
func (m *Master) Expect(code int, args ...string) Result {
	m.tb.Helper()
	result := m.Try(args...)
	if result.Code != code {
		m.tb.Fatalf("natron %s: exit code %d, want %d\n%s%s", strings.Join(args, " "), result.Code, code, result.Out, result.Err)
	}
	return result
}

// Field returns a part of the JSON document that a command printed, or nil.
func (r Result) Field(path ...string) value.Value {
	found, _ := value.ParseJSON([]byte(r.Out))
	for _, key := range path {
		inner, _ := found.(*value.Map)
		found, _ = inner.Get(key)
	}
	return found
}

// Exec runs a function on one minion and returns its result.
func (m *Master) Exec(id string, words ...string) value.Value {
	m.tb.Helper()
	return m.Run(append([]string{"exec", "--out=json", id}, words...)...).Field(id)
}

// Phases returns the last segments of a machine's lifecycle events so far, separated by spaces.
func (m *Master) Phases(name string) string {
	m.tb.Helper()
	var phases []string
	for line := range strings.Lines(m.Run("events", "salt/cloud/"+name+"/*", "--since=1h", "--no-follow", "--out=json").Out) {
		phases = append(phases, filepath.Base(value.Text(Result{Out: line}.Field("tag"))))
	}
	return strings.Join(phases, " ")
}

// Keys returns the ids of the accepted keys, separated by spaces.
func (m *Master) Keys() string {
	m.tb.Helper()
	return strings.Join(strings.Fields(strings.TrimPrefix(m.Run("key", "-l", "accepted").Out, "Accepted Keys:")), " ")
}

// Saltify returns the files for a profile `metal` that deploys to existing hosts, with more files.
func Saltify(more map[string]string) map[string]string {
	files := map[string]string{"cloud.providers": "hosts: {driver: saltify}\n", "cloud.profiles": "metal: {provider: hosts}\n"}
	maps.Copy(files, more)
	return files
}

// Entry returns a map's line for a host, logging in with its key, with more settings.
func Entry(name string, host *testhost.Host, more ...string) string {
	return fmt.Sprintf("- %s: {%s}\n", name, strings.Join(append([]string{"ssh_host: " + host.Addr, "key_filename: " + host.KeyFile}, more...), ", "))
}
