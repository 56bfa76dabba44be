// Package testbin finds Natron's built programs for tests: in the repository's bin folder, or in
// $NATRON_TEST_BIN when that is set. A test whose program is missing is skipped.
package testbin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/testenv"
)

// Minion returns the path of the minion for an architecture.
func Minion(tb testing.TB, a arch.Arch) string {
	tb.Helper()
	return find(tb, "minions/natron-minion-linux-"+string(a))
}

// Master returns the path of natron-master.
func Master(tb testing.TB) string {
	tb.Helper()
	return find(tb, "natron-master")
}

// CLI returns the path of natron.
func CLI(tb testing.TB) string {
	tb.Helper()
	return find(tb, "natron")
}

// NATSServer returns the path of a stock nats-server, of the version that the master embeds.
func NATSServer(tb testing.TB) string {
	tb.Helper()
	return find(tb, "tools/nats-server")
}

func find(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("NATRON_TEST_BIN")
	if dir == "" {
		dir = filepath.Join(repository(tb), "bin")
	}
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		tb.Fatal(err)
	}
	if _, err := os.Stat(path); err != nil {
		testenv.Skip(tb, "needs %s: run `make build`", path)
	}
	return path
}

func repository(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	tb.Fatal("no go.mod above the working directory; set NATRON_TEST_BIN")
	return ""
}
