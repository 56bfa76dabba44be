package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/web/session"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// verdict is how a job ended on a minion, or how one state did.
type verdict string

const (
	failed      verdict = "failed"
	noAnswer    verdict = "no answer"
	wouldChange verdict = "would change"
	changed     verdict = "changed"
	unchanged   verdict = "ok"
)

// worstFirst is the order in which verdicts deserve a look.
func worstFirst() []verdict { return []verdict{failed, noAnswer, wouldChange, changed, unchanged} }

type jobAnswer struct {
	Arguments string      `json:"args,omitempty"`
	Answers   []answerRow `json:"answers"`
}

type answerRow struct {
	Minion  string  `json:"id"`
	Verdict verdict `json:"verdict"`
	Summary string  `json:"summary"`
}

// resultAnswer has States for a state run, and else Text.
type resultAnswer struct {
	Summary string     `json:"summary,omitempty"`
	States  []stateRow `json:"states,omitempty"`
	Text    string     `json:"text"`
}

type stateRow struct {
	ID           string  `json:"id"`
	Function     string  `json:"fun"`
	Name         string  `json:"name"`
	Verdict      verdict `json:"verdict"`
	Milliseconds float64 `json:"milliseconds"`
	Detail       string  `json:"detail"`
}

// job lists how a job stands on each of its minions, worst first.
func (d *Dashboard) job(ctx context.Context, _ session.Caller, query url.Values) (jobAnswer, error) {
	kind, jid := query.Get("kind"), query.Get("jid")
	start, err := d.Journal.Event(ctx, jobTopic(kind, jid, "new"))
	if err != nil {
		return jobAnswer{}, err
	}
	minions, answers := slices.Concat(start.GetJob().GetMinions(), start.GetJob().GetMissing()), bus.ReturnTopic(jid, "*")
	if kind != kindJob {
		minions, answers = []string{theMaster}, jobTopic(kind, jid, "ret")
	}
	rows := map[string]answerRow{}
	for _, id := range minions {
		rows[id] = answerRow{Minion: id, Verdict: noAnswer}
	}
	err = d.Journal.Each(ctx, answers, time.Time{}, func(event *pb.Event) error {
		row := answerOf(event)
		rows[row.Minion] = row
		return nil
	})
	order := worstFirst()
	answer := jobAnswer{Answers: slices.AppendSeq([]answerRow{}, maps.Values(rows))}
	slices.SortFunc(answer.Answers, func(a, b answerRow) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict)), cmp.Compare(a.Minion, b.Minion))
	})
	if arguments := cmp.Or(start.GetJob().GetArg(), start.GetRun().GetFunArgs()); len(value.ListFromProto(arguments).Items) > 0 {
		answer.Arguments = readable(value.ListFromProto(arguments), longestEvent)
	}
	return answer, err
}

func answerOf(event *pb.Event) answerRow {
	row, succeeded := answerRow{Minion: event.GetReturn().GetId(), Verdict: unchanged}, event.GetReturn().GetSuccess()
	if run := event.GetRun(); run != nil {
		row.Minion, succeeded = theMaster, runSucceeded(run)
	}
	result := resultIn(event)
	switch states := statesOf(result); {
	case event.GetReturn().GetPieces() > 0:
		row.Summary = "a large result"
	case states != nil:
		row.Verdict, row.Summary = tally(states)
	default:
		row.Summary = line(compact(result))
	}
	if !succeeded {
		row.Verdict = failed
	}
	return row
}

func resultIn(event *pb.Event) value.Value {
	format, result := output.Unwrap(value.FromProto(cmp.Or(event.GetReturn().GetReturn(), event.GetRun().GetReturn())))
	// An orchestration has its states under the master's id.
	if hosts, _ := result.(*value.Map); format == "highstate" && hosts.Len() == 1 {
		return hosts.Entries()[0].Value
	}
	return result
}

// result returns what one minion, or a run, gave.
func (d *Dashboard) result(ctx context.Context, caller session.Caller, query url.Values) (resultAnswer, error) {
	kind, jid, id := query.Get("kind"), query.Get("jid"), query.Get("id")
	topic := bus.ReturnTopic(jid, id)
	if kind != kindJob {
		topic = jobTopic(kind, jid, "ret")
	}
	event, err := d.Journal.Event(ctx, topic)
	if err != nil {
		return resultAnswer{}, err
	}
	result := resultIn(event)
	if event.GetReturn().GetPieces() > 0 {
		if result, err = largeResult(ctx, caller.Client, jid, id); err != nil {
			return resultAnswer{}, err
		}
	}
	states := statesOf(result)
	if states == nil {
		return resultAnswer{Text: readable(result, longestResult)}, nil
	}
	_, summary := tally(states)
	return resultAnswer{Summary: summary, States: states}, nil
}

func largeResult(ctx context.Context, master *client.Client, jid, id string) (value.Value, error) {
	for outcome, err := range master.Attach(jid, id).Outcomes(ctx, 0) {
		return outcome.Result(), err
	}
	return nil, streams.ErrNotStored
}

// statesOf returns a state run's results in the order that they ran, or nil for any other result.
func statesOf(result value.Value) (rows []stateRow) {
	states, _ := output.ReadStates(result)
	for _, state := range states {
		rows = append(rows, rowOf(state))
	}
	return rows
}

func rowOf(state output.State) stateRow {
	row := stateRow{ID: state.ID, Function: state.Function, Name: state.Name, Verdict: unchanged, Milliseconds: state.Milliseconds()}
	if comment, ok := state.Fields.Get("comment"); ok {
		row.Detail = readable(comment, longestResult)
	}
	if changes, _ := state.Fields.Get("changes"); state.Changed {
		row.Verdict, row.Detail = changed, row.Detail+"\n\n"+readable(changes, longestResult)
	}
	switch state.Result {
	case "None":
		row.Verdict = wouldChange
	case "False":
		row.Verdict = failed
	}
	return row
}

// tally returns the worst verdict among states, and their counts in words.
func tally(states []stateRow) (worst verdict, summary string) {
	counts := map[verdict]int{}
	for _, state := range states {
		counts[state.Verdict]++
	}
	var parts []string
	for _, v := range worstFirst() {
		if counts[v] > 0 {
			worst, parts = cmp.Or(worst, v), append(parts, fmt.Sprint(counts[v], " ", v))
		}
	}
	return worst, strings.Join(parts, ", ")
}
