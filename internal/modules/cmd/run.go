package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/anmitsu/go-shlex"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// options says how to run a command. The first ones are in the order of Salt's cmd.run.
type options struct {
	Dir         string        `salt:"cwd"`
	Stdin       string        `salt:"stdin"`
	User        string        `salt:"runas"`
	Group       string        `salt:"group"`
	Shell       string        `salt:"shell"`
	UseShell    *bool         `salt:"python_shell"`
	Env         value.Value   `salt:"env"`
	CleanEnv    bool          `salt:"clean_env"`
	Template    string        `salt:"template"`
	Strip       *bool         `salt:"rstrip"`
	Umask       string        `salt:"umask"`
	LogLevel    string        `salt:"output_loglevel"`
	HideOutput  bool          `salt:"hide_output"`
	Timeout     time.Duration `salt:"timeout"`
	CLocale     *bool         `salt:"reset_system_locale"`
	AnyCode     bool          `salt:"ignore_retcode"`
	Saltenv     string        `salt:"saltenv"`
	Background  bool          `salt:"bg"`
	PrependPath string        `salt:"prepend_path"`
	GoodCodes   []string      `salt:"success_retcodes"`
	GoodStdout  []string      `salt:"success_stdout"`
	GoodStderr  []string      `salt:"success_stderr"`
	MergeOutput bool          `salt:"redirect_stderr"`
	RawStdin    bool          `salt:"stdin_raw_newlines"`
}

// ending is how a command ended, once the options have had their say.
type ending struct {
	process.Result
	timedOut, background bool
}

// Guard runs a shell command for unless, onlyif or check_cmd, with standard error in Stdout. Of the
// state's arguments it reads cwd, runas, shell, env, prepend_path, umask, timeout and success_retcodes,
// so the caller removes any that mean something else to its state, as shell does to user.present.
func Guard(ctx context.Context, host *execution.Host, line string, arguments *value.Map) (process.Result, error) {
	shared := value.NewMap()
	for _, name := range []string{"cwd", "runas", "shell", "env", "prepend_path", "umask", "timeout", "success_retcodes"} {
		if entry, ok := arguments.Entry(name); ok {
			shared.SetEntry(entry)
		}
	}
	o := options{MergeOutput: true}
	if err := value.Decode(shared, &o); err != nil {
		return process.Result{}, err
	}
	ended, err := o.run(ctx, host, []string{o.shell(), "-c", line})
	return ended.Result, err
}

func (o options) shell() string { return cmp.Or(o.Shell, os.Getenv("SHELL"), "/bin/sh") }

// runLine follows Salt: a template, which may splice data into a command, gets a shell only on request.
func (o options) runLine(ctx context.Context, host *execution.Host, line string) (ending, error) {
	if o.Template != "" {
		for _, text := range []*string{&line, &o.Dir} {
			var err error
			if *text, err = o.render(ctx, host, "cmd", *text, nil); err != nil {
				return ending{}, err
			}
		}
	}
	if *cmp.Or(o.UseShell, new(!host.InTemplate)) {
		return o.run(ctx, host, []string{o.shell(), "-c", line})
	}
	argv, err := shlex.Split(line, true)
	if err != nil {
		return ending{}, fmt.Errorf("splitting the command into words: %w", err)
	}
	return o.run(ctx, host, argv)
}

func (o options) render(ctx context.Context, host *execution.Host, name, text string, vars *value.Map) (string, error) {
	if o.Template != "jinja" {
		return "", fmt.Errorf("template %q is not supported; use jinja", o.Template)
	}
	return host.Render(ctx, host, name, text, vars)
}

func (o options) run(ctx context.Context, host *execution.Host, argv []string) (ending, error) {
	if o.Dir != "" && !filepath.IsAbs(o.Dir) {
		return ending{}, fmt.Errorf("cwd must be an absolute path, not %q", o.Dir)
	}
	env, err := o.environment(ctx)
	if err != nil {
		return ending{}, err
	}
	if daemon, ok := host.Daemon(); ok && !o.CleanEnv && !o.Background {
		env = append(env, daemon.JobVariable())
	}
	if !o.RawStdin {
		o.Stdin = strings.ReplaceAll(o.Stdin, `\n`, "\n")
	}
	limited := ctx
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	ran, err := process.Run(limited, process.Command{
		Argv: argv, Dir: o.Dir, Stdin: o.Stdin, Env: env, CleanEnv: o.CleanEnv || o.User != "", User: o.User, Group: o.Group,
		Umask: o.Umask, MergeOutput: o.MergeOutput, Background: o.Background,
	})
	ended := ending{Result: ran, background: o.Background, timedOut: errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil}
	if err != nil && !ended.timedOut {
		return ending{}, err
	}
	o.log(host.Log, ran)
	return o.judge(ended), nil
}

func (o options) judge(ended ending) ending {
	if o.succeeded(ended.Result) {
		ended.Code = 0
	}
	if execution.UnlessOff(o.Strip) {
		ended.Stdout = strings.TrimRightFunc(ended.Stdout, unicode.IsSpace)
		ended.Stderr = strings.TrimRightFunc(ended.Stderr, unicode.IsSpace)
	}
	if o.HideOutput {
		ended.Stdout, ended.Stderr = "", ""
	}
	if ended.timedOut {
		ended.Stdout = strings.TrimPrefix(fmt.Sprintf("%s\nTimed out after %g seconds", ended.Stdout, o.Timeout.Seconds()), "\n")
		ended.Code = 1
	}
	return ended
}

func (o options) succeeded(ran process.Result) bool {
	codes := strings.Fields(strings.ReplaceAll(strings.Join(o.GoodCodes, ","), ",", " "))
	within := func(output string) func(string) bool {
		return func(text string) bool { return strings.Contains(output, text) }
	}
	return slices.Contains(codes, strconv.Itoa(ran.Code)) ||
		slices.ContainsFunc(o.GoodStdout, within(ran.Stdout)) || slices.ContainsFunc(o.GoodStderr, within(ran.Stderr))
}

// log writes the output only at a level that was asked for, and never the command: either may hold secrets.
func (o options) log(log *zap.Logger, ran process.Result) {
	if o.LogLevel == "" || o.LogLevel == "quiet" || o.HideOutput {
		return
	}
	level, err := zapcore.ParseLevel(o.LogLevel)
	if err != nil {
		level = zapcore.DebugLevel
	}
	log.Log(min(level, zapcore.ErrorLevel), "command ended",
		zap.Int("pid", ran.Pid), zap.Int("retcode", ran.Code), zap.String("stdout", ran.Stdout), zap.String("stderr", ran.Stderr))
}

// details is what cmd.run_all returns.
func (e ending) details() *value.Map {
	details := value.NewMap()
	details.Set("pid", value.Int(e.Pid))
	details.Set("retcode", value.Int(e.Code))
	if e.background {
		details.Set("retcode", value.None{})
	}
	details.Set("stdout", value.String(e.Stdout))
	details.Set("stderr", value.String(e.Stderr))
	return details
}
