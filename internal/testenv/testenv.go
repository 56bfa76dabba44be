// Package testenv holds what tests in many packages need from their surroundings.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Skip skips a test that cannot run here and says why. In CI everything must run, so there it fails.
func Skip(tb testing.TB, format string, args ...any) {
	tb.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		tb.Fatalf("cannot run in CI: %s", reason)
	}
	tb.Skip(reason)
}

// NeedRoot skips the test unless it runs as root.
func NeedRoot(tb testing.TB) {
	tb.Helper()
	if os.Geteuid() != 0 {
		Skip(tb, "needs root")
	}
}

// NeedTool returns the path of a program, or skips the test.
func NeedTool(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(tb, "needs %s on PATH", name)
	}
	return path
}

// Eventually waits until done reports true. The deadline is long so that a busy machine passes too.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}
