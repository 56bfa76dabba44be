package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestClusterExampleOutlivesANodeAndAMasterAndCleansUp(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	testbin.Master(t)
	testbin.NATSServer(t)
	scratch := t.TempDir()
	example := exec.CommandContext(t.Context(), "sh", "../../examples/cluster/run.sh")
	example.Env = append(os.Environ(), "TMPDIR="+scratch, "PORT=4230")
	shown, err := example.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, shown)
	}
	testenv.WantText(t, string(shown), "worker is ready", "web1:\n    still here", "box1:\n    True", "box1: destroyed")
	equal(t, "files left", len(testenv.Must(os.ReadDir(scratch))), 0)
}
