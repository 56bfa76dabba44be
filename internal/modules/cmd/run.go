package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// commandParameters are those of Salt's cmd.run, in Salt's order.
type commandParameters struct {
	Command     string            `salt:"cmd"`
	Dir         string            `salt:"cwd"`
	Stdin       string            `salt:"stdin"`
	User        string            `salt:"runas"`
	Group       string            `salt:"group"`
	Shell       string            `salt:"shell"`
	Env         map[string]string `salt:"env"`
	CleanEnv    bool              `salt:"clean_env"`
	Strip       *bool             `salt:"rstrip"`
	Umask       string            `salt:"umask"`
	HideOutput  bool              `salt:"hide_output"`
	Timeout     time.Duration     `salt:"timeout"`
	Background  bool              `salt:"bg"`
	PrependPath string            `salt:"prepend_path"`
	AnyCode     bool              `salt:"ignore_retcode"`
	GoodCodes   []int             `salt:"success_retcodes"`
}

func run(ctx context.Context, _ *execution.Host, p commandParameters) (execution.Result, error) {
	if p.Command == "" {
		return execution.Result{}, errors.New("needs a command; write one that starts with NAME= as cmd='NAME=...'")
	}
	script := p.Command
	if p.Umask != "" {
		mask, err := strconv.ParseUint(p.Umask, 8, 9)
		if err != nil {
			return execution.Result{}, fmt.Errorf("umask must be octal, such as 022, not %q", p.Umask)
		}
		script = fmt.Sprintf("umask %03o\n%s", mask, script)
	}
	command := process.Command{
		Argv: []string{cmp.Or(p.Shell, "/bin/sh"), "-c", script}, Dir: p.Dir, Stdin: p.Stdin, Env: []string{"LC_ALL=C"},
		CleanEnv: p.CleanEnv, User: p.User, Group: p.Group, MergeOutput: true, Background: p.Background,
	}
	if p.PrependPath != "" {
		command.Env = append(command.Env, "PATH="+p.PrependPath+":"+os.Getenv("PATH"))
	}
	for name, text := range p.Env {
		command.Env = append(command.Env, name+"="+text)
	}
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.Timeout)
		defer cancel()
	}
	ran, err := process.Run(ctx, command)
	if errors.Is(err, context.DeadlineExceeded) {
		ran.Stdout, ran.Code = fmt.Sprintf("%sTimed out after %v", ran.Stdout, p.Timeout), 1
	} else if err != nil {
		return execution.Result{}, err
	}
	if p.Strip == nil || *p.Strip {
		ran.Stdout = strings.TrimRightFunc(ran.Stdout, unicode.IsSpace)
	}
	if p.HideOutput {
		ran.Stdout = ""
	}
	if p.AnyCode || slices.Contains(p.GoodCodes, ran.Code) {
		ran.Code = 0
	}
	return execution.Result{Value: value.String(ran.Stdout), Retcode: ran.Code}, nil
}
