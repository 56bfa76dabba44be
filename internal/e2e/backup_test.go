package e2e

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestBackupAndRestoreFromTheCommandLine(t *testing.T) {
	t.Parallel()
	m := Start(t, map[string]string{"cloud.providers": "acme: {driver: absent}"})
	expect := func(code int, args ...string) string {
		t.Helper()
		command := m.command(t.Context(), testbin.Master(t), args...)
		shown, err := command.CombinedOutput()
		if command.ProcessState.ExitCode() != code {
			t.Fatalf("natron-master %v: %v\n%s", args, err, shown)
		}
		return string(shown)
	}
	expect(0, "backup", "empty.backup")
	expect(64, "backup", "empty.backup", "--replace")
	m.Signal(syscall.SIGKILL)
	fixture := testenv.Must(filepath.Abs("../../testdata/formats/1/natron.backup"))
	testenv.WantText(t, expect(1, "restore", fixture), "--replace")
	testenv.WantText(t, expect(0, "restore", fixture, "--replace"), "  web1.example.com\n", "  ci (operate)\n", "  leaving (destroying)\n", "provider acme could not be listed")
	m.Restart()
	equal(t, "the keys", m.Keys(), "db1 web1.example.com")
	testenv.WantText(t, m.Run("cloud", "-Q", "leaving").Out, " held\n", "natron-master confirm leaving")
	expect(64, "drop")
	testenv.WantText(t, expect(1, "drop", "*"), "leaving: dropped", "queued is still held")
	equal(t, "the events", m.Phases("leaving"), "failed")

	m.Signal(syscall.SIGTERM)
	expect(0, "restore", "--replace", "empty.backup")
	m.Restart()
	equal(t, "the keys", m.Keys(), "")
}
