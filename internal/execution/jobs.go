package execution

import (
	"slices"
	"time"

	"github.com/natron-fleet/natron/value"
)

// Jobs is the other jobs of the minion that runs this one.
type Jobs interface {
	// Running lists them, oldest first.
	Running() []RunningJob
	// Kill ends a job and the commands that it runs, and reports whether there was one.
	Kill(jid string) bool
}

// RunningJob is a job that has no result yet.
type RunningJob struct {
	JID, Function string
	// Args has the keyword arguments last, as one marked mapping.
	Args *value.List
	// Target, TargetType and User are as the job was asked for.
	Target, TargetType, User string
	Started                  time.Time
}

const keywordMark = "__kwarg__"

// JoinArguments lists arguments as Salt's events do, with the keyword ones in a last, marked mapping.
func JoinArguments(args *value.List, kwargs *value.Map) *value.List {
	joined := value.NewList(args.Items...)
	if kwargs.Len() > 0 {
		marked := kwargs.Clone()
		marked.Set(keywordMark, value.Bool(true))
		joined.Items = append(slices.Clip(joined.Items), marked)
	}
	return joined
}

// SplitArguments reverses JoinArguments.
func SplitArguments(joined *value.List) (args *value.List, kwargs *value.Map) {
	if count := len(joined.Items); count > 0 {
		last, _ := joined.Items[count-1].(*value.Map)
		if mark, _ := last.Get(keywordMark); mark == value.Bool(true) {
			kwargs = last.Clone()
			kwargs.Delete(keywordMark)
			return value.NewList(joined.Items[:count-1]...), kwargs
		}
	}
	return joined, value.NewMap()
}
