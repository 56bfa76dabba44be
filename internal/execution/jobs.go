package execution

import (
	"errors"
	"slices"
	"strings"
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

// Invocation is a function with its arguments.
type Invocation struct {
	Function string
	Args     *value.List
	Kwargs   *value.Map
}

// Compound makes one job of several calls. As in Salt, commas part its functions, and each of its
// arguments lists those of one function.
func Compound(calls []Invocation) Invocation {
	if len(calls) == 1 {
		return calls[0]
	}
	functions, args := make([]string, len(calls)), value.NewList()
	for i, call := range calls {
		functions[i], args.Items = call.Function, append(args.Items, JoinArguments(call.Args, call.Kwargs))
	}
	return Invocation{Function: strings.Join(functions, ","), Args: args}
}

// Parts reverses Compound.
func (job Invocation) Parts() ([]Invocation, error) {
	functions := strings.Split(job.Function, ",")
	if len(functions) == 1 {
		return []Invocation{job}, nil
	}
	calls := make([]Invocation, len(functions))
	for i, function := range functions {
		var joined *value.List
		if len(job.Args.Items) == len(functions) && job.Kwargs.Len() == 0 {
			joined, _ = job.Args.Items[i].(*value.List)
		}
		if joined == nil {
			return nil, errors.New("a job with several functions needs one list of arguments for each")
		}
		calls[i].Function = function
		calls[i].Args, calls[i].Kwargs = SplitArguments(joined)
	}
	return calls, nil
}
