package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

const (
	maxFacts = 32

	packetSize      = 32 << 10
	packetsPerBurst = 8
)

var errTooSlow = errors.New("out of time")

// A job is a script to run, with its input.
type job struct {
	// what names the job in errors.
	what   string
	script string
	// input, if set, is the script's standard input. That uses the shell up.
	input io.Reader
	// transfer says that the script reads its input without pause, so a pause is a stall.
	transfer bool
	// limit bounds the job, or for a transfer what follows it. It is the stall timeout when zero.
	limit time.Duration
	// secrets are kept out of errors, besides the passwords.
	secrets []string
}

type result struct {
	status int
	output string
	facts  facts
}

// facts are a script's own reports, by their first word.
type facts map[string]string

// send has the shell run a script, and report its status. The script's standard input is the shell's
// if it reads; the shell then exits, so that nothing the script left unread is taken for a command.
func (s *shell) send(script string, reads bool) error {
	oneLine := strings.ReplaceAll(shellescape.Quote(script), "\n", `'"$natron_newline"'`)
	input, after := " </dev/null", ""
	if reads {
		input, after = "", "; exit"
	}
	_, err := fmt.Fprintf(s.channel, "(eval %s)%s; printf '\\n%%s %s %%s\\n' \"$0\" $?%s\n", oneLine, input, reportDone, after)
	return err
}

// run runs a job to its end. A status other than zero is no error here.
func (s *shell) run(ctx context.Context, j job) (result, error) {
	stall := s.host.target.StallTimeout
	if j.limit == 0 {
		j.limit = stall
	}
	progress, fed := make(chan struct{}, 1), make(chan error, 1)
	go func() { fed <- s.feed(j, progress) }()
	transferring := j.transfer
	timer := time.NewTimer(j.limit)
	if transferring {
		timer.Reset(stall)
	}
	defer timer.Stop()

	outcome := result{facts: facts{}}
	for {
		select {
		case r, ok := <-s.reports:
			if !ok {
				return outcome, s.host.abandon(errShellEnded)
			}
			if r.word == reportDone {
				outcome.status, _ = strconv.Atoi(r.text)
				outcome.output = r.output
				return outcome, nil
			}
			if len(outcome.facts) < maxFacts {
				outcome.facts[r.word] = r.text
			}
		case <-progress:
			if transferring {
				timer.Reset(stall)
			}
		case err := <-fed:
			if err != nil {
				return outcome, err
			}
			if transferring {
				transferring = false
				timer.Reset(j.limit)
			}
		case <-timer.C:
			if transferring {
				return outcome, s.host.abandon(fmt.Errorf("it took no data for %v", stall))
			}
			outcome.output = s.output.take()
			return outcome, errTooSlow
		case <-ctx.Done():
			return outcome, context.Cause(ctx)
		}
	}
}

// feed sends a job. It reports only trouble with the input: why a write failed shows in the output.
func (s *shell) feed(j job, progress chan<- struct{}) error {
	if s.send(j.script, j.input != nil) != nil || j.input == nil {
		return nil //nolint:nilerr // See above.
	}
	buffer := make([]byte, packetSize)
	for packets := 1; ; packets++ {
		if s.host.paced && packets%packetsPerBurst == 0 {
			ping(s.host.client)
		}
		n, readErr := j.input.Read(buffer)
		if _, err := s.channel.Write(buffer[:n]); err != nil {
			return nil //nolint:nilerr // See above.
		}
		select {
		case progress <- struct{}{}:
		default:
		}
		if readErr == io.EOF {
			_ = s.channel.CloseWrite()
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}
