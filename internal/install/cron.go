package install

import (
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

const cronMarker = " # " + Name

// cron is a detached minion that the user's crontab starts again at boot.
type cron struct{ detached }

func (cron) start(layout Layout, binary string) ([]string, error) {
	if err := launch(layout, binary); err != nil {
		return nil, err
	}
	command := shellescape.QuoteCommand(keptCommand(layout, binary)) + " >>" + shellescape.Quote(layout.logPath()) + " 2>&1"
	// To cron, a bare percent sign is a line break.
	if err := setCronEntry("@reboot exec " + strings.ReplaceAll(command, "%", `\%`) + cronMarker + "\n"); err != nil {
		return []string{rebootNotice(err.Error(), layout, binary)}, nil
	}
	if !cronIsRunning() {
		return []string{rebootNotice("it is in the crontab, but no cron daemon seems to run", layout, binary)}, nil
	}
	return nil, nil
}

func (cron) disable() (string, error) {
	// A user whom cron turns away has no entry, and an entry left behind names a binary that is gone.
	_ = setCronEntry("")
	return "", nil
}

func commandLine(layout Layout, binary string) string {
	return shellescape.QuoteCommand([]string{binary, "-c", layout.ConfigDir()})
}

// setCronEntry replaces the minion's line in the user's crontab and keeps all others.
func setCronEntry(entry string) error {
	old, err := run("", "crontab", "-l")
	// Only a crontab that is known to be missing may be taken as empty; the second wording is BusyBox's.
	if err != nil && !strings.Contains(err.Error(), "no crontab") && !strings.Contains(err.Error(), "No such file") {
		return err
	}
	var table strings.Builder
	for line := range strings.Lines(old) {
		if line = strings.TrimSuffix(line, "\n"); !strings.HasSuffix(line, cronMarker) {
			table.WriteString(line + "\n")
		}
	}
	if table.WriteString(entry); table.String() == old {
		return nil
	}
	_, err = run(table.String(), "crontab", "-")
	return err
}

func cronIsRunning() bool {
	names, _ := filepath.Glob("/proc/[0-9]*/comm") // The pattern is valid.
	for _, path := range names {
		if name, _ := os.ReadFile(path); string(name) == "cron\n" || string(name) == "crond\n" {
			return true
		}
	}
	return false
}
