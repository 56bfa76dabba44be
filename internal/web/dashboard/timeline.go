package dashboard

import (
	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// keptOperations has room for the largest map.
const keptOperations = 10_000

// operationRow is one create, adoption or destroy.
type operationRow struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Profile  string `json:"profile"`
	Provider string `json:"provider"`
	Steps    []step `json:"steps"`
	Ended    int64  `json:"ended,omitempty"`
	// Waiting says what the present phase is waiting for.
	Waiting string      `json:"waiting,omitempty"`
	Notices []string    `json:"notices,omitempty"`
	Failure *failureRow `json:"failure,omitempty"`
	// Cleanup marks the destroy that on_failure began, which does not settle the failure.
	Cleanup bool `json:"cleanup,omitempty"`
}

type step struct {
	Phase string `json:"phase"`
	At    int64  `json:"at"`
}

type failureRow struct {
	Phase     string   `json:"phase"`
	Cause     string   `json:"cause"`
	Remaining []string `json:"remaining,omitempty"`
	// Next is a sentence, which leads up to Command if there is one.
	Next    string `json:"next"`
	Command string `json:"command,omitempty"`
}

type timeline struct {
	*table[operationRow]
	pattern  bus.Pattern
	cleanups map[string]bool
}

func newTimeline(pattern bus.Pattern) *timeline {
	return &timeline{table: newTable[operationRow](keptOperations), pattern: pattern, cleanups: map[string]bool{}}
}

func (t *timeline) take(event *pb.Event) {
	told := event.GetCloud()
	if told == nil {
		return
	}
	id := told.GetOperation()
	row := t.rows[id]
	if event.GetTag() == bus.WaitingTopic(told.GetName()).Tag() {
		if row != nil && row.Ended == 0 {
			row.Waiting = told.GetEvent()
			t.put(id, row)
		}
		return
	}
	phase, at := bus.PhaseOf(event), stampOf(event)
	if phase == pb.Phase_PHASE_UNSPECIFIED {
		return
	}
	if row == nil {
		row = &operationRow{ID: id, Name: told.GetName(), Profile: told.GetProfile(), Provider: told.GetProvider(), Cleanup: t.cleanups[id]}
		delete(t.cleanups, id)
	}
	row.Steps, row.Notices = append(row.Steps, step{bus.PhaseName(phase), at}), append(row.Notices, told.GetNotices()...)
	row.Waiting, row.Failure = "", failureOf(row.Name, told.GetFailure())
	// A viewer who may not see the end must not be shown a bar that grows for ever.
	if wholeLife := seesWholeLife(t.pattern, row.Name); bus.Final(phase) || !wholeLife {
		row.Ended = at
		if cleanup := told.GetFailure().GetCleanupOperation(); cleanup != "" && wholeLife {
			t.cleanups[cleanup] = true
		}
	}
	t.put(id, row)
}

func stampOf(event *pb.Event) int64 { return event.GetStamp().AsTime().UnixMilli() }

func failureOf(name string, failure *pb.Failure) *failureRow {
	if failure == nil {
		return nil
	}
	row := &failureRow{Phase: failure.GetPhase(), Cause: failure.GetCause(), Remaining: failure.GetRemaining()}
	destroy := "natron cloud -d " + shellescape.Quote(name)
	switch {
	case row.Phase == bus.PhaseName(pb.Phase_PHASE_DESTROYING):
		row.Next, row.Command = "Fix the cause, then destroy what is left:", destroy
	case failure.GetCleanupOperation() != "":
		row.Next, row.Remaining = "Fix the cause and run the same command again. What was made is destroyed, as on_failure asks.", nil
	case len(row.Remaining) > 0:
		row.Next, row.Command = "Fix the cause and run the same command again, which finishes this machine. It may be billed meanwhile. To remove it:", destroy
	default:
		row.Next = "Fix the cause and run the same command again."
	}
	return row
}
