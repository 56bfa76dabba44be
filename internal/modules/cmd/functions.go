package cmd

import (
	"context"
	"errors"
	"strconv"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// report picks what a function returns.
type report func(ending) value.Value

func stdout(e ending) value.Value  { return value.String(e.Stdout) }
func stderr(e ending) value.Value  { return value.String(e.Stderr) }
func retcode(e ending) value.Value { return value.Int(e.Code) }
func details(e ending) value.Value { return e.details() }

func pid(e ending) value.Value {
	started := value.NewMap()
	started.Set("pid", value.Int(e.Pid))
	return started
}

func (o options) result(ended ending, pick report) execution.Result {
	result := execution.Result{Value: pick(ended), Retcode: ended.Code}
	if o.AnyCode {
		result.Retcode = 0
	}
	return result
}

type commandParameters struct {
	// Command is a line, or a list of words that no shell reads.
	Command value.Value `salt:"cmd"`
	options
	// Terminal only changes how Salt logs.
	Terminal bool `salt:"use_vt"`
}

// command defines one of the variants of cmd.run. What is set in fixed overrides the caller.
func command(name, doc string, pick report, fixed options) *execution.Function {
	return execution.DefineWithCode(name, doc, func(ctx context.Context, host *execution.Host, p commandParameters) (execution.Result, error) {
		p.MergeOutput = p.MergeOutput || fixed.MergeOutput
		p.Background = p.Background || fixed.Background
		if p.UseShell == nil {
			p.UseShell = fixed.UseShell
		}
		ended, err := p.runCommand(ctx, host)
		return p.result(ended, pick), err
	})
}

func (p commandParameters) runCommand(ctx context.Context, host *execution.Host) (ending, error) {
	switch command := p.Command.(type) {
	case nil:
		return ending{}, errors.New("needs a command; write one that starts with NAME= as cmd='NAME=...'")
	case *value.List:
		return p.run(ctx, host, words(command))
	case value.Bool: // the programs true and false, which YAML has typed
		return p.runLine(ctx, host, strconv.FormatBool(bool(command)))
	default:
		return p.runLine(ctx, host, value.Text(command))
	}
}

func words(list *value.List) []string {
	var texts []string
	for _, word := range list.Entries() {
		text, _ := word.Text()
		texts = append(texts, text)
	}
	return texts
}

type programParameters struct {
	Name string `salt:"cmd"`
}

func which(ctx context.Context, host *execution.Host, p programParameters) (value.Value, error) {
	return whichBin(ctx, host, programsParameters{Names: []string{p.Name}})
}

type programsParameters struct {
	Names []string `salt:"cmds"`
}

func whichBin(_ context.Context, _ *execution.Host, p programsParameters) (value.Value, error) {
	for _, name := range p.Names {
		if path, ok := process.Find(name); ok {
			return value.String(path), nil
		}
	}
	return value.None{}, nil
}

func hasExec(_ context.Context, _ *execution.Host, p programParameters) (value.Value, error) {
	_, ok := process.Find(p.Name)
	return value.Bool(ok), nil
}
