package deploy

import (
	"context"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// diagnoseLimit outlasts every step of a diagnosis running out of time.
const diagnoseLimit = time.Minute

// Diagnose runs `natron-minion diagnose` for the minion that Install put on the host, and returns its JSON.
func (h *Host) Diagnose(ctx context.Context) (string, error) {
	found, err := h.findInstalls(ctx)
	if err != nil {
		return "", err
	}
	layout, _ := h.layout()
	record := found.system
	if layout.Home != "" {
		record = found.home
	}
	if record == nil || record.Binary == "" {
		return "", h.commandFailure("the minion is no longer installed", result{}, "deploy it again")
	}
	command := shellescape.QuoteCommand([]string{record.Binary, "diagnose", "--json", "-c", layout.ConfigDir()})
	outcome, err := h.run(ctx, job{what: "the diagnosis", script: `printf '\n%s diagnosis %s\n' "$0" "$(` + command + `)"`, limit: diagnoseLimit})
	if err == nil && outcome.facts["diagnosis"] == "" {
		err = h.commandFailure("the minion's binary gave no diagnosis", outcome, "run `natron-minion diagnose` on the host")
	}
	return outcome.facts["diagnosis"], err
}
