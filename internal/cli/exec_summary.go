package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
)

// tally counts a job's outcomes.
type tally struct {
	returned                      int
	failed, away, silent, skipped []string
	highestCode                   int
}

func (t *tally) add(outcome client.Outcome) {
	switch outcome.Status {
	case pb.OutcomeStatus_OUTCOME_STATUS_RETURNED:
		if t.returned++; outcome.Retcode != 0 {
			t.failed = append(t.failed, outcome.ID)
		}
	case pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED:
		t.away = append(t.away, outcome.ID)
	case pb.OutcomeStatus_OUTCOME_STATUS_SKIPPED:
		t.skipped = append(t.skipped, outcome.ID)
	default:
		t.silent = append(t.silent, outcome.ID)
	}
	if !outcome.Succeeded() {
		// An exit code has one byte, and must not wrap round to success.
		t.highestCode = max(t.highestCode, min(outcome.Retcode, 255), exitFailed)
	}
}

func (a *app) conclude(t tally, e *Exec) error {
	if e.summary {
		// Beside a format for programs, the summary would spoil it.
		to := a.Err
		if a.printing.forPeople() {
			to = a.printing.to
		}
		if _, err := fmt.Fprint(to, t.summary(e.verbose)); err != nil {
			return err
		}
	}
	if len(t.skipped) > 0 {
		a.say("Stopped after a failure. Not run on: %s", strings.Join(t.skipped, " "))
	}
	if t.highestCode == 0 {
		return nil
	}
	if e.Rollout.Batch == "" {
		t.highestCode = exitFailed
	}
	return exit(t.highestCode, "ERROR: Minions returned with non-zero exit code")
}

// summary has Salt's layout, which scripts read.
func (t tally) summary(named bool) string {
	rule, absent := strings.Repeat("-", 43), len(t.away)+len(t.silent)+len(t.skipped)
	lines := []string{
		"", "", rule, "Summary", rule,
		fmt.Sprint("# of minions targeted: ", t.returned+absent),
		fmt.Sprint("# of minions returned: ", t.returned),
		fmt.Sprint("# of minions that did not return: ", absent),
		fmt.Sprint("# of minions with errors: ", len(t.failed)),
	}
	list := func(heading string, ids []string) {
		if named && len(ids) > 0 {
			lines = append(lines, "Minions "+heading+": "+strings.Join(slices.Sorted(slices.Values(ids)), " "))
		}
	}
	list("not connected", t.away)
	list("not responding", t.silent)
	list("with failures", t.failed)
	return strings.Join(append(lines, rule, ""), "\n")
}
