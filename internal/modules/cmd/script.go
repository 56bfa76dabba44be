package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"github.com/anmitsu/go-shlex"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

// script is a file to fetch and run.
type script struct {
	Source string `salt:"source"`
	// Args is shell text, or a list of words.
	Args value.Value `salt:"args"`
}

type variables struct {
	Defaults *value.Map `salt:"defaults"`
	Context  *value.Map `salt:"context"`
}

type scriptParameters struct {
	script
	options
	variables
}

func scriptFunction(name, doc string, pick report) *execution.Function {
	return execution.DefineWithCode(name, doc, func(ctx context.Context, host *execution.Host, p scriptParameters) (execution.Result, error) {
		ended, err := p.runScript(ctx, host)
		return p.result(ended, pick), err
	})
}

func (p scriptParameters) runScript(ctx context.Context, host *execution.Host) (ending, error) {
	args, err := p.arguments(*cmp.Or(p.UseShell, new(!host.InTemplate)))
	if err != nil {
		return ending{}, err
	}
	spec := source.Unverified(p.Source)
	spec.Env = p.Saltenv
	file, err := spec.Find(ctx, host)
	if err != nil {
		return ending{}, err
	}
	text, err := source.Template{Engine: p.Template, Defaults: p.Defaults, Context: p.Context}.Render(ctx, file, nil)
	if err != nil {
		return ending{}, err
	}
	address, _, _ := strings.Cut(p.Source, "?")
	program, err := p.writeProgram(text, path.Ext(address))
	if err != nil {
		return ending{}, err
	}
	line := shellescape.Quote(program) + " " + args
	if p.Background {
		line = "trap " + shellescape.Quote("rm -f "+shellescape.Quote(program)) + " EXIT; " + line
	}
	ended, err := p.run(ctx, host, []string{p.shell(), "-c", line})
	if err != nil || !p.Background {
		_ = os.Remove(program) // the script may have done so
	}
	return ended, err
}

// arguments returns shell text. Without useShell, nothing in it is special.
func (s script) arguments(useShell bool) (string, error) {
	if list, ok := s.Args.(*value.List); ok {
		return shellescape.QuoteCommand(words(list)), nil
	}
	if s.Args == nil {
		return "", nil
	}
	if useShell {
		return value.Text(s.Args), nil
	}
	split, err := shlex.Split(value.Text(s.Args), true)
	return shellescape.QuoteCommand(split), err
}

// writeProgram makes a file that only the command's user can read. It goes into cwd if there is
// one, which is the way around a temporary folder that is mounted noexec.
func (o options) writeProgram(text, ending string) (string, error) {
	owner, err := safefile.Owner(o.User, "")
	if err != nil {
		return "", err
	}
	// A child that another job forked now would hold the file open for writing, so that it could not run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.CreateTemp(o.Dir, "natron-script-*"+ending)
	if err != nil {
		return "", fmt.Errorf("writing the script: %w", err)
	}
	_, err = file.WriteString(text)
	if owner.UID != nil {
		err = errors.Join(err, file.Chown(int(*owner.UID), -1))
	}
	if err = errors.Join(err, file.Chmod(0o500), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

type scriptStateParameters struct {
	stateParameters
	script
	variables
}

func scriptState(ctx context.Context, host *execution.Host, p scriptStateParameters) (execution.Outcome, error) {
	return p.apply(host, "'", func(o options, line string) (ending, error) {
		first, rest, _ := strings.Cut(line, " ")
		if p.Source = cmp.Or(p.Source, first); p.Args == nil {
			p.Args = value.String(rest)
		}
		return scriptParameters{p.script, o, p.variables}.runScript(ctx, host)
	})
}

type codeParameters struct {
	Language string   `salt:"lang"`
	Code     string   `salt:"code"`
	Args     []string `salt:"args"`
	options
}

func codeFunction(name, doc string, pick report) *execution.Function {
	return execution.DefineWithCode(name, doc, func(ctx context.Context, host *execution.Host, p codeParameters) (execution.Result, error) {
		program, err := p.writeProgram(p.Code, "")
		if err != nil {
			return execution.Result{}, err
		}
		defer os.Remove(program)
		p.Background = false
		ended, err := p.run(ctx, host, append([]string{p.Language, program}, p.Args...))
		return p.result(ended, pick), err
	})
}
