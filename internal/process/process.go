// Package process runs commands for jobs and states.
//
// Each command gets a session of its own. When its context ends the whole process group is killed,
// and when it exits, daemons that it left running are not waited for and can still write.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/natron-fleet/natron/internal/account"
)

// Command is a program to run.
type Command struct {
	Argv  []string
	Dir   string
	Stdin string
	// Env holds NAME=VALUE entries, laid over the minion's own unless CleanEnv is set.
	Env      []string
	CleanEnv bool
	// User and Group are names. Empty means the minion's own, or the user's own group.
	User, Group string
	// Umask is in octal. Empty means the minion's own.
	Umask string
	// MergeOutput sends standard error to Stdout, in the order written.
	MergeOutput bool
	// Background starts the command and does not wait. Of its context, only the deadline ends it.
	Background bool
}

// Result is how a command ended.
type Result struct {
	Pid            int
	Stdout, Stderr string
	// Code is the exit status, or minus the signal that ended the command.
	Code int
}

// Run runs a command. An exit status other than zero is no error. If ctx ends first, the Result
// holds the output so far and the error is the context's.
func Run(ctx context.Context, c Command) (Result, error) {
	if c = c.inherit(ctx); c.Background {
		return c.start(ctx)
	}
	cmd, err := c.prepare(ctx)
	if err != nil {
		return Result{}, err
	}
	var stdout, stderr *capture
	if stdout, err = newCapture(); err != nil {
		return Result{}, err
	}
	defer stdout.writer.Close()
	cmd.Stdout, cmd.Stderr = stdout.writer, stdout.writer
	if !c.MergeOutput {
		if stderr, err = newCapture(); err != nil {
			return Result{}, err
		}
		defer stderr.writer.Close()
		cmd.Stderr = stderr.writer
	}
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return Result{}, err
	}
	stdout.wrapUp()
	stderr.wrapUp()
	result := Result{Pid: cmd.Process.Pid, Stdout: stdout.text(), Stderr: stderr.text(), Code: cmd.ProcessState.ExitCode()}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		result.Code = -int(status.Signal())
		return result, ctx.Err()
	}
	return result, nil
}

func (c Command) start(job context.Context) (Result, error) {
	ctx, cancel := context.WithoutCancel(job), context.CancelFunc(func() {})
	if deadline, ok := job.Deadline(); ok {
		ctx, cancel = context.WithDeadline(ctx, deadline)
	}
	cmd, err := c.prepare(ctx)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return Result{}, err
	}
	go func() {
		defer cancel()
		_ = cmd.Wait()
	}()
	return Result{Pid: cmd.Process.Pid}, nil
}

func (c Command) prepare(ctx context.Context) (*exec.Cmd, error) {
	argv, err := c.resolve()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = pipeGrace
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	cmd.Env = []string{}
	if !c.CleanEnv {
		cmd.Env = append(os.Environ(), "PATH="+Path())
	}
	home, _ := os.UserHomeDir()
	if c.User != "" || c.Group != "" {
		account, credential, err := lookUp(c.User, c.Group)
		if err != nil {
			return nil, err
		}
		home, cmd.SysProcAttr.Credential = account.HomeDir, credential
		cmd.Env = append(cmd.Env, "HOME="+home, "USER="+account.Username, "LOGNAME="+account.Username)
	}
	cmd.Env = append(cmd.Env, c.Env...)
	if cmd.Dir = c.Dir; c.Dir == "" {
		cmd.Dir = "/"
		if isFolder(home) {
			cmd.Dir = home
		}
	} else if !isFolder(c.Dir) {
		return nil, fmt.Errorf("the working folder %s does not exist", c.Dir)
	}
	return cmd, nil
}

// resolve looks for the program on the command's own PATH.
func (c Command) resolve() ([]string, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	argv := slices.Clone(c.Argv)
	if !strings.Contains(argv[0], "/") {
		path := Path()
		for _, entry := range c.Env {
			if own, ok := strings.CutPrefix(entry, "PATH="); ok {
				path = own
			}
		}
		var found bool
		if argv[0], found = findOn(path, argv[0]); !found {
			return nil, fmt.Errorf("%s: %w", c.Argv[0], exec.ErrNotFound)
		}
	}
	if c.Umask == "" {
		return argv, nil
	}
	mask, err := strconv.ParseUint(strings.TrimPrefix(c.Umask, "0o"), 8, 9)
	if err != nil {
		return nil, fmt.Errorf("umask must be octal, such as 022, not %q", c.Umask)
	}
	// A umask belongs to the whole process, so only the child can set its own.
	return append([]string{"/bin/sh", "-c", fmt.Sprintf(`umask %03o && exec "$0" "$@"`, mask)}, argv...), nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// lookUp returns an account and what it takes to run as it, which is nothing if it is our own.
func lookUp(userName, groupName string) (*user.User, *syscall.Credential, error) {
	who, err := user.Current()
	if userName != "" {
		who, err = account.User(userName)
	}
	if err != nil {
		return nil, nil, err
	}
	primary := who.Gid
	if groupName != "" {
		group, err := account.Group(groupName)
		if err != nil {
			return nil, nil, err
		}
		primary = group.Gid
	}
	others, err := who.GroupIds()
	if err != nil {
		return nil, nil, err
	}
	var ids []uint32
	for _, text := range append([]string{who.Uid, primary}, others...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, nil, err
		}
		ids = append(ids, uint32(id))
	}
	if ids[0] == uint32(os.Geteuid()) && ids[1] == uint32(os.Getegid()) {
		return who, nil, nil
	}
	if os.Geteuid() != 0 {
		return nil, nil, errors.New("only a minion that runs as root can run commands as another user or group")
	}
	return who, &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}
