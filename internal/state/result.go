package state

import (
	"time"

	"github.com/natron-fleet/natron/value"
)

type status int

const (
	succeeded status = iota
	failed
	// pending is a change that a dry run would make.
	pending
)

func (s status) value() value.Value {
	if s == pending {
		return value.None{}
	}
	return value.Bool(s == succeeded)
}

// result is how one state ended.
type result struct {
	status   status
	changes  *value.Map
	comment  string
	warnings []string
	// notRun is set when onchanges or onfail held the state back.
	notRun bool
}

func failure(comment string) *result { return &result{status: failed, comment: comment} }

func (r *result) isFailure() bool { return r != nil && r.status == failed }

// resultIn reads what requisites go by from a result in Salt's shape.
func resultIn(shown *value.Map) *result {
	ended := &result{status: failed}
	switch said, _ := shown.Get("result"); said {
	case value.Bool(true):
		ended.status = succeeded
	case value.None{}:
		ended.status = pending
	}
	changes, _ := shown.Get("changes")
	ended.changes, _ = changes.(*value.Map)
	_, ended.notRun = shown.Get("__state_ran__")
	return ended
}

// value returns the result in Salt's shape.
func (r *result) value(low *Low, number int, started time.Time) *value.Map {
	m := value.NewMap()
	m.Set("name", value.String(low.Name))
	if m.Set("changes", value.NewMap()); r.changes != nil {
		m.Set("changes", r.changes)
	}
	m.Set("result", r.status.value())
	m.Set("comment", value.String(r.comment))
	if len(r.warnings) > 0 {
		m.Set("warnings", value.Strings(r.warnings))
	}
	if r.notRun {
		m.Set("__state_ran__", value.Bool(false))
	}
	if m.Set("__sls__", value.None{}); low.SLS != "" {
		m.Set("__sls__", value.String(low.SLS))
	}
	m.Set("__run_num__", value.Int(number))
	m.Set("start_time", value.String(started.Format("15:04:05.000000")))
	m.Set("duration", value.Float(float64(time.Since(started).Microseconds())/1000))
	m.Set("__id__", value.String(low.ID))
	return m
}
