package minion

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value/plaintext"
)

const joinUsage = `Usage: natron-minion join --master HOST[:PORT] [flags] < TOKEN-FILE

Enrols this host with a token from "natron key --token", and installs and starts its minion.

`

// maxTokenFile is many times the length of a token.
const maxTokenFile = 4096

// JoinCommand is `natron-minion join`. It exits with 0 once the minion answers, 64 for a mistake on
// the command line, and else 1.
func JoinCommand(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	var (
		j         joining
		tokenFile string
	)
	flags := pflag.NewFlagSet("natron-minion join", pflag.ContinueOnError)
	flags.StringVar(&j.master, "master", "", "the master's `HOST[:PORT]`")
	flags.StringVar(&j.id, "id", "", "the minion's `name` (default that of a Natron or Salt minion here, else the host's)")
	flags.StringVar(&tokenFile, "token-file", "-", "the `file` that holds the token; - is standard input")
	flags.BoolVar(&j.replace, "replace", false, "replace a minion that has another name or master")
	flags.DurationVar(&j.patience, "timeout", time.Minute, "how long to wait for each of the token, the master and the minion")
	flags.Usage = func() { fmt.Fprint(stdout, joinUsage, flags.FlagUsages()) }
	fail := func(code int, err error) int {
		fmt.Fprintln(stderr, "natron-minion join:", output.Safe(err.Error()))
		return code
	}
	if err := j.parse(flags, args); errors.Is(err, pflag.ErrHelp) {
		return 0
	} else if err != nil {
		return fail(64, fmt.Errorf("%w; see --help", err))
	}
	if file, ok := stdin.(*os.File); ok && tokenFile == "-" && term.IsTerminal(int(file.Fd())) {
		fmt.Fprint(stderr, "Join token: ")
	}
	var err error
	if j.token, err = readToken(tokenFile, stdin, j.patience); err != nil {
		return fail(1, err)
	}
	if j.layout, err = install.Destination(false); err != nil {
		return fail(1, err)
	}
	err = j.run(context.Background())
	for _, notice := range j.notices {
		fmt.Fprintln(stderr, "Note:", notice)
	}
	if err != nil {
		return fail(1, err)
	}
	fmt.Fprintf(stdout, "%s has joined the master at %s, and answers.\n", j.id, j.master)
	return 0
}

func (j *joining) parse(flags *pflag.FlagSet, args []string) (err error) {
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, bus.JoinTokenPrefix) }) {
		return errors.New("every user of this host can read a command's arguments: give the token on standard input or with --token-file, and consider revoking this one")
	}
	switch err := flags.Parse(args); {
	case err != nil:
		return err
	case flags.NArg() > 0 || j.master == "" || j.patience <= 0:
		return errors.New("give --master HOST[:PORT], a --timeout above zero if any, and no argument")
	}
	if j.master, err = settings.HostPort(j.master, settings.DefaultBusPort); err != nil {
		return fmt.Errorf("--master: %w", err)
	}
	return nil
}

// readToken takes the first line that is not blank, from a file or from stdin.
func readToken(path string, stdin io.Reader, patience time.Duration) (bus.JoinToken, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				done <- err
				return
			}
			defer file.Close()
			stdin = file
		}
		lines := bufio.NewScanner(plaintext.NewReader(io.LimitReader(stdin, maxTokenFile)))
		for line == "" && lines.Scan() {
			line = strings.TrimSpace(lines.Text())
		}
		done <- lines.Err()
	}()
	missing := errors.New("no token was given: pipe one in from `natron key --token`, or name its file with --token-file")
	select {
	case err := <-done:
		if err != nil || line == "" {
			return bus.JoinToken{}, cmp.Or(err, missing)
		}
		return bus.ParseJoinToken(line)
	case <-time.After(patience):
		return bus.JoinToken{}, missing
	}
}
