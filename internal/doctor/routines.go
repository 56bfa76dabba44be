package doctor

import (
	"strings"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/schedule"
	"github.com/natron-fleet/natron/value"
)

// routines checks what a master or a minion is told to do by itself, in its settings or its pillar.
type routines struct {
	*Exam
	file string
	// scheduled has the functions that a job may name.
	scheduled *execution.Table
	// partial says that another file may complete a job.
	partial bool
}

func (r routines) check(root *outline.Node) {
	for _, setting := range root.Children {
		switch setting.Key {
		case schedule.Setting:
			r.checkSchedule(setting)
		case "mine_functions":
			r.checkMine(setting)
		case "beacons":
			r.addIn(r.file, setting.Place, Warning, UnsupportedSetting, "beacons is not supported, and has no effect; "+replacement("beacons"))
		}
	}
}

func (r routines) checkSchedule(setting *outline.Node) {
	whole := value.NewMap()
	whole.SetEntry(setting.Entry(r.file))
	jobs, err := schedule.In(whole)
	if err != nil && setting.Certain() {
		r.refuseIn(r.file, setting.Place, Schedule, err)
	}
	for _, job := range setting.Children {
		if job.Item || !schedule.IsJob(job.Key) {
			continue
		}
		named := false
		for _, field := range job.Children {
			if field.Key == "function" || field.Key == "func" || field.Key == "fun" {
				named = true
				r.checkName(field, field.Text, r.scheduled)
			}
		}
		if job.Certain() && (named || !r.partial) {
			parsed, err := schedule.ParseJob(jobs, job.Entry(r.file))
			if r.refuseIn(r.file, job.Place, Schedule, err); err == nil {
				r.AddTexts(Warning, Schedule, value.Pos{File: r.file, Line: job.Line}, parsed.Warnings...)
			}
		}
	}
}

func (r routines) checkMine(setting *outline.Node) {
	for _, name := range setting.Scalars() {
		r.checkName(name, name.Text, r.minion)
	}
	for _, definition := range setting.Fields() {
		aliased := definition.Named("mine_function")
		for _, function := range aliased {
			r.checkName(function, function.Text, r.minion)
		}
		if aliased == nil && (strings.Contains(definition.Key, ".") || !r.partial) {
			r.checkName(definition, definition.Key, r.minion)
		}
	}
}

func (r routines) checkName(at *outline.Node, name string, table *execution.Table) {
	if !outline.Known(name) {
		r.addIn(r.file, at.Place, Undecided, Computed, "the name of this function is computed")
		return
	}
	_, err := table.Function(name)
	r.refuseIn(r.file, at.Place, Function, err)
}
