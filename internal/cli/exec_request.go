package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/value"
)

// Exec is what a command line of `natron exec` asks for.
type Exec struct {
	// Call is the job, and Calls are its functions.
	Call    client.Call
	Calls   []execution.Invocation
	Rollout client.Rollout
	// Out is the output format, if one is given. Only ExecRequest sets it.
	Out           string
	Static, Async bool

	seconds, batchWait            float64
	queueFor, separator           string
	noParse                       []string
	hideTimeout, showJID, verbose bool
	progress, summary, preview    bool
	doc                           bool
}

// ExecRequest reads a command line of `natron exec`, without its first two words.
func ExecRequest(args []string) (*Exec, error) {
	var (
		e       Exec
		printed output.Flags
	)
	flags := pflag.NewFlagSet("exec", pflag.ContinueOnError)
	flags.SetNormalizeFunc(saltSpellings)
	printed.AddTo(flags)
	e.define(flags)
	if err := flags.Parse(args); err != nil {
		return nil, usageError("%v", err)
	}
	e.Out = printed.Format()
	return &e, e.read(flags, flags.Args())
}

func (e *Exec) define(flags *pflag.FlagSet) {
	for _, kind := range targetFlags() {
		flags.BoolP(kind.flag, kind.letter, false, "the target is "+kind.help)
	}
	flags.StringVar(&e.Call.Delimiter, "delimiter", "", "the `text` between the steps of a path in grains or pillar (default :)")
	flags.BoolVar(&e.preview, "preview-target", false, "list the minions that the target means, and run nothing")

	flags.StringVarP(&e.Rollout.Batch, "batch-size", "b", "", "run on only `N` minions, or N%, at a time")
	flags.Float64Var(&e.batchWait, "batch-wait", 0, "wait this many `seconds` before a minion's place goes to the next")
	flags.BoolVar(&e.Rollout.FailHard, "failhard", false, "start no further batch once a minion has failed")
	flags.IntVar(&e.Rollout.Subset, "subset", 0, "run on only `N` of the connected minions, chosen at random")
	flags.StringVar(&e.queueFor, "queue-for", "", "keep the job for minions that are away for a `time` such as 10m, up to 24h")
	flags.Float64VarP(&e.seconds, "timeout", "t", client.DefaultPatience.Seconds(), "after this many `seconds` of silence, ask whether the job still runs")
	flags.BoolVar(&e.Async, "async", false, "print the job's id and do not wait")

	flags.StringSliceVar(&e.noParse, "no-parse", nil, "keep the values of these `names` as text")
	flags.StringVar(&e.separator, "args-separator", ",", "the `word` between the arguments of several functions")
	flags.BoolVarP(&e.doc, "doc", "d", false, "describe a function or a module")

	flags.BoolVarP(&e.Static, "static", "s", false, "print one document when all have answered")
	flags.BoolVar(&e.hideTimeout, "hide-timeout", false, "leave out minions that did not answer")
	flags.BoolVar(&e.summary, "summary", false, "end with how many minions returned and failed")
	flags.BoolVarP(&e.verbose, "verbose", "v", false, "show the job's id, and name minions in the summary")
	flags.BoolVar(&e.showJID, "show-jid", false, "show the job's id")
	flags.BoolVarP(&e.progress, "progress", "p", false, "show how far minions have got, even without a terminal")
	// Silent minions are shown unless hidden.
	flags.Bool("show-timeout", false, "")
	flags.Lookup("show-timeout").Hidden = true
	acceptLogFlags(flags)
}

type targetFlag struct{ name, flag, letter, help string }

func targetFlags() []targetFlag {
	return []targetFlag{
		{"pcre", "pcre", "E", "a regular expression on ids"},
		{"list", "list", "L", "a list of ids, with commas"},
		{"grain", "grain", "G", "GRAIN:GLOB"},
		{"grain_pcre", "grain-pcre", "P", "GRAIN:REGEX"},
		{"pillar", "pillar", "I", "PILLAR:GLOB"},
		{"pillar_pcre", "pillar-pcre", "J", "PILLAR:REGEX"},
		{"ipcidr", "ipcidr", "S", "an address or a network"},
		{"nodegroup", "nodegroup", "N", "one of the master's nodegroups"},
		{"compound", "compound", "C", "several of these, joined by and, or and not"},
	}
}

func (e *Exec) read(flags *pflag.FlagSet, words []string) (err error) {
	switch {
	case e.doc && len(words) < 2:
		words, e.Rollout.Subset = append([]string{"*", "sys.doc"}, words...), 1
	case e.doc:
		words = slices.Insert(words, 1, "sys.doc")
	case e.preview && len(words) == 1:
		words = append(words, "test.ping")
	case len(words) < 2:
		return exit(exitIncomplete, "natron: give a target and a function, as in: natron exec '*' test.ping")
	}
	for _, kind := range targetFlags() {
		if set, _ := flags.GetBool(kind.flag); set && e.Call.TargetType != "" {
			return usageError("give only one type of target")
		} else if set {
			e.Call.TargetType = kind.name
		}
	}
	if e.Calls, err = e.readCalls(words[1], words[2:]); err != nil {
		return err
	}
	job := execution.Compound(e.Calls)
	e.Call.Target, e.Call.Function, e.Call.Args, e.Call.Kwargs = words[0], job.Function, job.Args, job.Kwargs
	if e.Call.TargetType == "list" && !strings.Contains(words[0], ",") {
		e.Call.Target = strings.Join(strings.Fields(words[0]), ",")
	}
	return e.readRollout(flags)
}

func (e *Exec) readRollout(flags *pflag.FlagSet) error {
	const longest = 1e6
	if !(e.seconds <= longest && e.batchWait >= 0 && e.batchWait <= longest) {
		return usageError("--timeout and --batch-wait take seconds, up to a million")
	}
	e.Rollout.Patience = time.Duration(max(e.seconds, 0.1) * float64(time.Second))
	e.Rollout.BatchWait = time.Duration(e.batchWait * float64(time.Second))
	if e.Call.QueueFor = parseAge(e.queueFor); e.Call.QueueFor == 0 && flags.Changed("queue-for") {
		return usageError("--queue-for takes a time such as 90s, 10m or 2h")
	}
	// An empty variable in a script must not turn a careful run into one on every minion at once.
	if flags.Changed("batch-size") && e.Rollout.Batch == "" || flags.Changed("subset") && e.Rollout.Subset < 1 {
		return usageError("--batch-size and --subset need a number above 0")
	}
	if e.Async && e.Rollout.Batch != "" {
		return usageError("--async cannot go with --batch-size, since this command starts each batch")
	}
	_, err := e.Rollout.Width(1)
	return err
}

// readCalls parts the arguments of several functions at separators that stand alone or, unless those
// are just enough, at every one.
func (e *Exec) readCalls(names string, words []string) ([]execution.Invocation, error) {
	functions, groups := strings.Split(names, ","), [][]string{nil}
	alone := len(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word != e.separator })) == len(functions)-1
	for _, word := range words {
		parts := []string{word}
		if len(functions) > 1 && (word == e.separator || !alone) {
			parts = strings.Split(word, e.separator)
		}
		for i, part := range parts {
			if i > 0 {
				groups = append(groups, nil)
			}
			if part != "" || len(parts) == 1 {
				groups[len(groups)-1] = append(groups[len(groups)-1], part)
			}
		}
	}
	if len(groups) != len(functions) {
		return nil, exit(exitIncomplete, "natron: %d functions need %d separators between their arguments, as in: test.ping,test.echo %s hello",
			len(functions), len(functions)-1, e.separator)
	}
	calls := make([]execution.Invocation, len(functions))
	for i, function := range functions {
		calls[i].Function = function
		calls[i].Args, calls[i].Kwargs = value.ParseArguments(groups[i], e.noParse)
	}
	return calls, nil
}
