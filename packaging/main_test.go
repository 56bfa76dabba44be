package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestMain(m *testing.M) { os.Exit(testhost.Main(m)) }

// shell runs a script with `sh -e`, and returns what it printed. testhost.Host.Try is one.
type shell func(script string) (string, error)

// shellIn runs scripts in a folder, with the checkout in $REPOSITORY, and with none of make's or the user's git settings.
func shellIn(dir string, env ...string) shell {
	return func(script string) (string, error) {
		command := exec.Command("sh", "-ec", script)
		command.Dir = dir
		command.Env = append(os.Environ(), "REPOSITORY="+testenv.Must(filepath.Abs("..")), "MAKEFLAGS=", "VERSION=of-another-project", "SUDO_USER=",
			"GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@localhost")
		command.Env = append(command.Env, env...)
		said, err := command.CombinedOutput()
		return string(said), err
	}
}

func (s shell) run(t *testing.T, script string) string {
	t.Helper()
	said, err := s(script)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, said)
	}
	return strings.TrimSpace(said)
}

func (s shell) want(t *testing.T, script, want string) {
	t.Helper()
	if got := s.run(t, script); got != want {
		t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func (s shell) wantText(t *testing.T, script string, parts ...string) {
	t.Helper()
	testenv.WantText(t, s.run(t, script), parts...)
}

// wantFailure runs one command, which must fail and say these things.
func (s shell) wantFailure(t *testing.T, command string, parts ...string) {
	t.Helper()
	s.wantText(t, "if { "+command+"; } 2>&1; then exit 1; fi", parts...)
}
