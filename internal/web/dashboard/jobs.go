package dashboard

import (
	"strings"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	keptJobs = 500
	// kindJob is the second segment of a job's tags. A run has run or wheel there.
	kindJob = "job"
	// theMaster stands where a run would have a minion.
	theMaster = "master"
)

// jobRow is a job or a run.
type jobRow struct {
	JID    string `json:"id"`
	Kind   string `json:"kind"`
	Fun    string `json:"fun"`
	Target string `json:"target,omitempty"`
	User   string `json:"user,omitempty"`
	At     int64  `json:"at"`
	// Total is zero if the viewer may not see the start.
	Total     int `json:"total"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Blind means that the viewer may not see every answer.
	Blind bool `json:"blind,omitempty"`
}

type jobs struct {
	*table[jobRow]
	pattern bus.Pattern
}

func newJobs(pattern bus.Pattern) *jobs { return &jobs{newTable[jobRow](keptJobs), pattern} }

func jobTopic(kind, jid string, rest ...string) bus.Topic {
	return append(bus.Topic{"salt", kind, jid}, rest...)
}

func (j *jobs) take(event *pb.Event) {
	switch body := event.GetBody().(type) {
	case *pb.Event_Job:
		job := body.Job
		j.put(job.GetJid(), &jobRow{
			JID: job.GetJid(), Kind: kindJob, Fun: cut(job.GetFun(), longestLine), Target: cut(job.GetTgt(), longestLine), User: job.GetUser(), At: stampOf(event),
			Total: len(job.GetMinions()) + len(job.GetMissing()), Blind: !j.pattern.Match(bus.ReturnTopic(job.GetJid(), "*").Tag()),
		})
	case *pb.Event_Return:
		j.count(&jobRow{JID: body.Return.GetJid(), Kind: kindJob, Fun: cut(body.Return.GetFun(), longestLine), At: stampOf(event)}, body.Return.GetSuccess())
	case *pb.Event_Run:
		run := body.Run
		kind, _, _ := strings.Cut(strings.TrimPrefix(event.GetTag(), "salt/"), "/")
		row := &jobRow{
			JID: run.GetJid(), Kind: kind, Fun: cut(run.GetFun(), longestLine), Target: theMaster, User: run.GetUser(), At: stampOf(event),
			Total: 1, Blind: !j.pattern.Match(jobTopic(kind, run.GetJid(), "ret").Tag()),
		}
		if run.Success == nil {
			j.put(row.JID, row)
		} else {
			j.count(row, runSucceeded(run))
		}
	}
}

func runSucceeded(run *pb.RunEvent) bool { return run.GetSuccess() && run.GetRetcode() == 0 }

// count adds an answer to its job's row. told is what the answer itself says of the job.
func (j *jobs) count(told *jobRow, succeeded bool) {
	row := j.rows[told.JID]
	if row == nil {
		// Its start lies before the history, and so may other answers.
		if j.pattern.Match(jobTopic(told.Kind, told.JID, "new").Tag()) {
			return
		}
		row = told
	}
	if succeeded {
		row.Succeeded++
	} else {
		row.Failed++
	}
	j.put(row.JID, row)
}
