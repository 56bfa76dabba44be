package e2e

import (
	"flag"
	"os"
	"testing"

	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

const wholeCreate = "creating requesting waiting_for_ssh deploying deploy_script created"

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them fit side by side than there are CPUs.
	_ = flag.Set("test.parallel", "4")
	os.Exit(testhost.Main(m))
}

// deployTo returns the command line that creates a machine on an existing host, as root with its key.
func deployTo(name string, host *testhost.Host, more ...string) []string {
	return append([]string{"cloud", "-p", "metal", name, "ssh_host=" + host.Addr, "key_filename=" + host.KeyFile}, more...)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func shell(m *Master, id, command string) string { return value.Text(m.Exec(id, "cmd.run", command)) }

func grain(m *Master, id string, path ...string) value.Value {
	return m.Run("exec", "--out=json", id, "grains.items").Field(append([]string{id}, path...)...)
}
