package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const startTimeLayout = "2006, Jan 02 15:04:05.000000"

func (r *run) jobRunners() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("jobs.list_jobs", "Lists the stored jobs and runs, by jid, each with who asked for it.", r.listJobs),
		execution.Define("jobs.list_jobs_filter", "Lists the last few jobs and runs.", r.lastJobs),
		execution.Define("jobs.list_job", "Describes one job, with its results.", r.listJob),
		execution.Define("jobs.print_job", "Is jobs.list_job, under the jid.", r.printJob),
		execution.Define("jobs.last_run", "Is jobs.print_job for the last job of a function or target, or False.", r.lastRun),
		execution.Define("jobs.lookup_jid", "Returns a job's results, by minion.", r.lookupJID),
		execution.Define("jobs.exit_success", "Says of each minion whether the job succeeded there.", r.exitSuccess),
		execution.Define("jobs.active", "Lists the jobs and runs that are under way.", r.active),
		execution.DefineWithCode("jobs.kill", "Ends a job on its minions, or a run on the master.", r.kill),
	}}
}

// job is the start of a job, or of a run, which Salt lists as a job for the master.
type job struct {
	*pb.JobEvent
	started time.Time
	// run is nil for a job.
	run *run
}

func (r *run) jobOf(start *pb.Event) job {
	found := job{JobEvent: start.GetJob(), started: start.GetStamp().AsTime()}
	if run := start.GetRun(); run != nil {
		found.JobEvent = &pb.JobEvent{Jid: run.GetJid(), Fun: run.GetFun(), Arg: run.GetFunArgs(), User: run.GetUser(), Tgt: r.id, TgtType: "list", Minions: []string{r.id}}
	}
	return found
}

func (r *run) findJob(ctx context.Context, jid string) (job, error) {
	if jid == "" {
		return job{}, errors.New("needs a jid; jobs.list_jobs lists them")
	}
	start, err := r.Journal.Event(ctx, bus.JobTopic(jid))
	if !errors.Is(err, streams.ErrNotStored) {
		return r.jobOf(start), err
	}
	other, err := r.earlier(ctx, jid)
	if err != nil {
		return job{}, err
	}
	found := r.jobOf(other.start)
	found.run = other
	return found, nil
}

func (j job) describe() *value.Map {
	return value.MapOf(
		value.Pair("Function", value.String(j.GetFun())), value.Pair("Arguments", value.ListFromProto(j.GetArg())),
		value.Pair("Target", value.String(j.GetTgt())), value.Pair("Target-type", value.String(j.GetTgtType())),
		value.Pair("User", value.String(j.GetUser())), value.Pair("StartTime", value.String(j.started.Format(startTimeLayout))),
	)
}

// search picks jobs. An empty field picks all.
type search struct {
	functions, targets []string
	from, to           time.Time
}

func (s search) fits(j job) bool {
	fits := func(globs []string, text string) bool {
		return len(globs) == 0 || slices.ContainsFunc(globs, func(pattern string) bool { return glob.Match(pattern, text) })
	}
	return fits(s.functions, j.GetFun()) && fits(s.targets, j.GetTgt()) && (s.to.IsZero() || !j.started.After(s.to))
}

// search returns other jobs than this run, oldest first. It reads no results.
func (r *run) search(ctx context.Context, wanted search) (found []job, err error) {
	for _, starts := range []bus.Topic{bus.JobTopic("*"), kind(bus.OpRunner).topic("*", "new"), kind(bus.OpWheel).topic("*", "new")} {
		err = errors.Join(err, r.Journal.Each(ctx, starts, wanted.from, func(start *pb.Event) error {
			if j := r.jobOf(start); j.GetJid() != r.jid && wanted.fits(j) {
				j.Minions = nil
				found = append(found, j)
			}
			return nil
		}))
	}
	slices.SortFunc(found, func(a, b job) int { return cmp.Compare(a.GetJid(), b.GetJid()) })
	return found, err
}

func parseTime(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006, Jan 2 15:04:05", "2006, Jan 2 15:04"} {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is no time: write it in UTC, as in '2024-03-01 10:15'", name)
}

// source is Salt's choice of a returner to read from.
type source struct {
	Returner string `salt:"ext_source"`
}

func (s source) check() error {
	if s.Returner != "" && s.Returner != "local_cache" {
		return errors.New("ext_source is not supported: only the master keeps jobs")
	}
	return nil
}

// quiet takes an argument that would have Salt say what it is doing.
type quiet struct {
	Progress value.Entry `salt:"display_progress"`
}

func formatted(format string, data value.Value) value.Value {
	if format == "" || format == "nested" {
		return data
	}
	return value.MapOf(value.Pair("outputter", value.String(format)), value.Pair("data", data))
}

func (r *run) listJobs(ctx context.Context, _ *execution.Host, p struct {
	source
	Format    string   `salt:"outputter"`
	Functions []string `salt:"search_function"`
	Targets   []string `salt:"search_target"`
	From      string   `salt:"start_time"`
	To        string   `salt:"end_time"`
	quiet
}) (value.Value, error) {
	from, badFrom := parseTime("start_time", p.From)
	to, badTo := parseTime("end_time", p.To)
	if err := cmp.Or(p.check(), badFrom, badTo); err != nil {
		return nil, err
	}
	found, err := r.search(ctx, search{split(p.Functions), split(p.Targets), from, to})
	listed := value.NewMap()
	for _, j := range found {
		listed.Set(j.GetJid(), j.describe())
	}
	return formatted(p.Format, listed), err
}

func (r *run) lastJobs(ctx context.Context, _ *execution.Host, p struct {
	Count int `salt:"count"`
	// Meaningless would leave out Salt's questions whether a job still runs, which here are no jobs.
	Meaningless value.Entry `salt:"filter_find_job"`
	source
	Format string `salt:"outputter"`
	quiet
}) (value.Value, error) {
	if p.Count <= 0 {
		return nil, errors.New("needs a count, as in: jobs.list_jobs_filter 10")
	}
	found, err := r.search(ctx, search{})
	listed := value.NewList()
	for _, j := range found[max(len(found)-p.Count, 0):] {
		described := j.describe()
		described.Set("JID", value.String(j.GetJid()))
		listed.Items = append(listed.Items, described)
	}
	return formatted(p.Format, listed), cmp.Or(p.check(), err)
}

type oneJob struct {
	JID string `salt:"jid"`
	source
}

// results returns a job with the outcomes of the minions that have returned, by id.
func (r *run) results(ctx context.Context, wanted oneJob) (j job, outcomes []client.Outcome, err error) {
	if j, err = r.findJob(ctx, wanted.JID); err != nil || wanted.check() != nil {
		return j, nil, cmp.Or(err, wanted.check())
	}
	if j.run != nil {
		end, err := j.run.endEvent(ctx)
		if errors.Is(err, streams.ErrNotStored) {
			return j, nil, nil
		} else if err != nil {
			return j, nil, err
		}
		return j, []client.Outcome{{ID: r.id, Value: client.Event{Event: end}.Data(), Retcode: int(end.GetRun().GetRetcode())}}, nil
	}
	var large []string
	if err := r.Journal.Each(ctx, bus.ReturnTopic(j.GetJid(), "*"), time.Time{}, func(event *pb.Event) error {
		if stored := event.GetReturn(); stored.GetPieces() > 0 {
			large = append(large, stored.GetId())
		} else {
			outcomes = append(outcomes, client.Outcome{ID: stored.GetId(), Value: value.FromProto(stored.GetReturn()), Retcode: int(stored.GetRetcode())})
		}
		return nil
	}); err != nil {
		return j, nil, err
	}
	for outcome, err := range r.master.Attach(j.GetJid(), large...).Outcomes(ctx, 0) {
		if err != nil {
			return j, nil, err
		}
		outcomes = append(outcomes, outcome)
	}
	slices.SortFunc(outcomes, byID)
	return j, outcomes, nil
}

func (r *run) describeWhole(ctx context.Context, wanted oneJob) (*value.Map, error) {
	j, outcomes, err := r.results(ctx, wanted)
	described := j.describe()
	described.Set("Minions", value.Strings(j.GetMinions()))
	results := described.Branch("Result")
	for _, outcome := range outcomes {
		result := value.MapOf(value.Pair("return", outcome.Result()), value.Pair("retcode", value.Int(outcome.Retcode)), value.Pair("success", value.Bool(outcome.Succeeded())))
		if format := output.FormatFor(j.GetFun()); format != "nested" {
			result.Set("out", value.String(format))
		}
		results.Set(outcome.ID, result)
	}
	return described, err
}

func (r *run) listJob(ctx context.Context, _ *execution.Host, p struct {
	oneJob
	quiet
}) (value.Value, error) {
	described, err := r.describeWhole(ctx, p.oneJob)
	described.Set("jid", value.String(p.JID))
	return described, err
}

func (r *run) printJob(ctx context.Context, _ *execution.Host, p oneJob) (value.Value, error) {
	described, err := r.describeWhole(ctx, p)
	return value.MapOf(value.Pair(p.JID, described)), err
}

func (r *run) lastRun(ctx context.Context, host *execution.Host, p struct {
	source
	Functions []string `salt:"function"`
	Targets   []string `salt:"target"`
	quiet
}) (value.Value, error) {
	found, err := r.search(ctx, search{functions: split(p.Functions), targets: split(p.Targets)})
	if err != nil || len(found) == 0 {
		return value.Bool(false), err
	}
	return r.printJob(ctx, host, oneJob{found[len(found)-1].GetJid(), p.source})
}

func (r *run) lookupJID(ctx context.Context, _ *execution.Host, p struct {
	oneJob
	Returned *bool `salt:"returned"`
	Missing  bool  `salt:"missing"`
	quiet
}) (value.Value, error) {
	j, outcomes, err := r.results(ctx, p.oneJob)
	results := value.NewMap()
	if p.Missing {
		for _, id := range j.GetMinions() {
			results.Set(id, value.String("Minion did not return"))
		}
	}
	for _, outcome := range outcomes {
		if results.Set(outcome.ID, outcome.Result()); p.Returned != nil && !*p.Returned {
			results.Delete(outcome.ID)
		}
	}
	if len(outcomes) == 0 {
		return results, err
	}
	return formatted(output.FormatFor(j.GetFun()), results), err
}

// exitSuccess goes by the return code too, where Salt calls any result that is not empty a success.
func (r *run) exitSuccess(ctx context.Context, _ *execution.Host, p oneJob) (value.Value, error) {
	j, outcomes, err := r.results(ctx, p)
	results := value.NewMap()
	for _, id := range j.GetMinions() {
		results.Set(id, value.Bool(false))
	}
	for _, outcome := range outcomes {
		results.Set(outcome.ID, value.Bool(outcome.Succeeded() && outcome.Value != value.Bool(false)))
	}
	return results, err
}
