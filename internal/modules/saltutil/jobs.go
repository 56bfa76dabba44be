package saltutil

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

var errNoDaemon = errors.New("only the minion's daemon knows its jobs; run this with `natron exec`")

type oneJob struct {
	JID string `salt:"jid"`
}

func jobFunctions() []*execution.Function {
	functions := []*execution.Function{
		execution.Define("saltutil.running", "Describes the minion's other jobs.", func(_ context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
			return describeJobs(host, func(execution.RunningJob) bool { return true })
		}),
		execution.Define("saltutil.is_running", "Describes the jobs whose function matches a glob.", isRunning),
		execution.Define("saltutil.find_job", "Describes a job that is running, or returns an empty mapping.", findJob),
		execution.Define("saltutil.signal_job", "Is saltutil.kill_job for the signals 2, 9 and 15, and refuses others.", signalJob),
	}
	for verb, signal := range map[string]syscall.Signal{"kill": syscall.SIGKILL, "term": syscall.SIGTERM} {
		functions = append(functions,
			execution.Define("saltutil."+verb+"_job", "Ends a job and the commands that it runs.", func(_ context.Context, host *execution.Host, p oneJob) (value.Value, error) {
				return p.end(host, signal)
			}),
			execution.Define("saltutil."+verb+"_all_jobs", "Ends all of the minion's other jobs.", func(_ context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
				return endAll(host, signal)
			}))
	}
	return functions
}

func describeJobs(host *execution.Host, wanted func(execution.RunningJob) bool) (*value.List, error) {
	if host.Jobs == nil {
		return nil, errNoDaemon
	}
	described := value.NewList()
	for _, job := range host.Jobs.Running() {
		if !wanted(job) {
			continue
		}
		fields := value.NewMap()
		fields.Set("arg", value.ListFromProto(value.ListToProto(job.Args)))
		fields.Set("fun", value.String(job.Function))
		fields.Set("jid", value.String(job.JID))
		fields.Set("pid", value.Int(os.Getpid()))
		fields.Set("ret", value.String(""))
		fields.Set("tgt", value.String(job.Target))
		fields.Set("tgt_type", value.String(job.TargetType))
		fields.Set("user", value.String(job.User))
		described.Items = append(described.Items, fields)
	}
	return described, nil
}

func isRunning(_ context.Context, host *execution.Host, p struct {
	Function string `salt:"fun"`
}) (value.Value, error) {
	if p.Function == "" {
		return nil, errors.New("needs a function, as in 'state.*'")
	}
	return describeJobs(host, func(job execution.RunningJob) bool { return glob.Match(p.Function, job.Function) })
}

func findJob(_ context.Context, host *execution.Host, p oneJob) (value.Value, error) {
	found, err := describeJobs(host, func(job execution.RunningJob) bool { return job.JID == p.JID })
	if err != nil || len(found.Items) == 0 {
		return value.NewMap(), err
	}
	return found.Items[0], nil
}

func signalJob(_ context.Context, host *execution.Host, p struct {
	oneJob
	Signal int `salt:"sig"`
}) (value.Value, error) {
	signal := syscall.Signal(p.Signal)
	if !slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGKILL, syscall.SIGTERM}, signal) {
		return nil, errors.New("a job is no process, so it takes only the signals that end it: 2, 9 and 15")
	}
	return p.end(host, signal)
}

// end answers in Salt's words, which are none if there is no such job.
func (j oneJob) end(host *execution.Host, signal syscall.Signal) (value.Value, error) {
	switch {
	case host.Jobs == nil:
		return nil, errNoDaemon
	case j.JID == "":
		return nil, errors.New("needs the id of a job; saltutil.running lists them")
	case !host.Jobs.Kill(j.JID):
		return value.String(""), nil
	}
	return value.String(fmt.Sprintf("Signal %d sent to job %s at pid %d", signal, j.JID, os.Getpid())), nil
}

func endAll(host *execution.Host, signal syscall.Signal) (value.Value, error) {
	if host.Jobs == nil {
		return nil, errNoDaemon
	}
	ended := value.NewList()
	for _, job := range host.Jobs.Running() {
		said, err := oneJob{job.JID}.end(host, signal)
		if err != nil {
			return nil, err
		}
		ended.Items = append(ended.Items, said)
	}
	return ended, nil
}
