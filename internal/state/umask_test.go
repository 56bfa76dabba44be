package state_test

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

func TestAStatesUmaskLeavesOtherJobsAlone(t *testing.T) {
	unshared := make(chan error)
	go func() {
		runtime.LockOSThread()
		unshared <- syscall.Unshare(syscall.CLONE_FS)
	}()
	if err := <-unshared; err != nil {
		testenv.Skip(t, "a thread cannot have a umask of its own here: %v", err)
	}
	dir := t.TempDir()
	modeOf := func(name string) os.FileMode { return testenv.Must(os.Stat(filepath.Join(dir, name))).Mode().Perm() }
	create := func(name string) { testenv.Must(os.Create(filepath.Join(dir, name))).Close() }
	create("before")
	host := newHost(t, map[string]string{"main.sls": "a: {module.run: [umask: 070, cmd.run: [cwd: " + dir +
		", python_shell: True, timeout: 60, cmd: 'touch inside; until [ -e beside ]; do sleep 0.01; done']]}"})
	ran := make(chan outcome)
	go func() { ran <- apply(t, host, "main") }()
	testenv.Eventually(t, "the state runs", func() bool {
		_, err := os.Stat(filepath.Join(dir, "inside"))
		return err == nil
	})
	create("beside")
	if got := (<-ran).brief(); modeOf("inside") != 0o606 || modeOf("beside") != modeOf("before") {
		t.Errorf("%s: the state's file has mode %o, and another %o", got, modeOf("inside"), modeOf("beside"))
	}
}
