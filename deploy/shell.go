package deploy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"
)

// shellLoop is the only command that a host's process list ever shows. It runs each line of its input.
// The login shell sees it inside single quotes, so for the sake of csh and fish it has no quote of
// that kind, no backslash, no exclamation mark and no line break. In a UTF-8 locale, bash's read
// loses bytes of text that is not UTF-8.
const shellLoop = `exec 2>&1; PATH=$PATH:/usr/sbin:/sbin; natron_newline=${IFS#??}; echo; echo "$0 ready"; ` +
	`while LC_ALL=C IFS= read -r natron_line; do eval "$natron_line"; done`

// Words that begin a report.
const (
	reportReady = "ready"
	reportDone  = "done"
)

const (
	maxOutput = 1 << 20
	maxLine   = 64 << 10
	maxFacts  = 32

	packetSize      = 32 << 10
	packetsPerBurst = 8
)

var (
	errShellEnded = errors.New("the remote shell ended")
	errTooSlow    = errors.New("out of time")
)

// A shell is an sh on the host that waits for scripts on its standard input. Scripts talk back in
// reports: lines that begin with $0, a random tag, and so stand out from whatever else is printed.
// Even the exit status comes that way, so a daemon that keeps the output open holds nothing up.
type shell struct {
	host    *Host
	tag     string
	channel ssh.Channel
	// terminal is the session that holds sudo's terminal, where it needs one.
	terminal *shell
	// reports is closed at the end of the output.
	reports chan report
	closed  chan struct{}
	closing sync.Once
	// output is everything that is no report, and stderr what the server or the login shell complained of.
	output, stderr tail
	// drained is done once stderr and the exit status have arrived, and killed says how the session ended.
	drained sync.WaitGroup
	killed  bool
}

type report struct {
	word, text string
	// output, in a report that a script is done, is what the script printed.
	output string
}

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
	// facts holds the script's own reports, by their first word.
	facts map[string]string
}

// openShell starts a shell as the login user. On errShellEnded, the shell is returned for its last words.
func (h *Host) openShell(ctx context.Context, tag string, withTerminal bool) (*shell, error) {
	s := &shell{host: h, tag: tag, reports: make(chan report), closed: make(chan struct{})}
	started := make(chan error, 1)
	go func() { started <- s.start(withTerminal) }()
	var err error
	select {
	case err = <-started:
	case <-time.After(h.target.StallTimeout):
		return nil, h.abandon(silenceError(h.target.StallTimeout))
	case <-ctx.Done():
		go func() { <-started; s.close() }()
		return nil, context.Cause(ctx)
	}
	if err == nil {
		_, err = s.await(ctx)
	}
	if err != nil {
		s.close()
		return s, err
	}
	s.output.take()
	return s, nil
}

func newTag() string { return "natron-" + rand.Text()[:12] }

func (s *shell) start(withTerminal bool) error {
	channel, requests, err := s.host.client.OpenChannel("session", nil)
	var refused *ssh.OpenChannelError
	if errors.As(err, &refused) {
		s.stderr.add([]byte(refused.Message))
		return errShellEnded
	} else if err != nil {
		return s.host.abandon(err)
	}
	s.channel = channel
	s.drained.Go(func() { _, _ = io.Copy(&s.stderr, channel.Stderr()) })
	s.drained.Go(func() {
		for request := range requests {
			s.killed = s.killed || request.Type == "exit-signal"
			_ = request.Reply(false, nil)
		}
	})
	go s.read()
	if withTerminal {
		// RFC 4254, section 6.2. If it is refused, sudo says what it lacks.
		_, _ = channel.SendRequest("pty-req", false, ssh.Marshal(struct {
			Term                         string
			Columns, Rows, Width, Height uint32
			Modes                        string
		}{Term: "dumb", Columns: 80, Rows: 24, Modes: "\x00"}))
	}
	command := "exec /bin/sh -c '" + shellLoop + "' " + s.tag
	if ok, err := channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{command})); err == nil && !ok {
		s.stderr.add([]byte("the request to run a command was refused"))
		return errShellEnded
	}
	// Any other trouble shows as the end of the output.
	return nil
}

func (s *shell) read() {
	defer close(s.reports)
	lines := bufio.NewReaderSize(s.channel, maxLine)
	prefix := []byte(s.tag + " ")
	ready := false
	for {
		line, err := lines.ReadSlice('\n')
		if rest, ok := bytes.CutPrefix(line, prefix); ok && err == nil {
			var r report
			if r.word, r.text, _ = strings.Cut(strings.TrimRight(string(rest), "\r\n"), " "); r.word == reportDone {
				r.output = strings.TrimSuffix(s.output.take(), "\n")
			}
			ready = true
			select {
			case s.reports <- r:
			case <-s.closed:
				return
			}
			continue
		}
		s.output.add(line)
		// The forced command of cloud images says this, and then sleeps for ten seconds.
		if !ready && bytes.HasPrefix(line, []byte("Please login as the user")) || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// await returns the next report, which must come promptly.
func (s *shell) await(ctx context.Context) (report, error) {
	select {
	case r, ok := <-s.reports:
		if !ok {
			return report{}, s.ended()
		}
		return r, nil
	case <-time.After(s.host.target.StallTimeout):
		lost := s.host.abandon(fmt.Errorf("its shell did not answer for %v", s.host.target.StallTimeout))
		lost.said = quote(s.lastWords(), s.host.target.secrets()...)
		return report{}, lost
	case <-ctx.Done():
		return report{}, context.Cause(ctx)
	}
}

// ended says why the output has ended.
func (s *shell) ended() error {
	drained := make(chan struct{})
	go func() { s.drained.Wait(); close(drained) }()
	killed := false
	select {
	case <-drained:
		killed = s.killed
	case <-time.After(time.Second / 4):
	}
	if err := s.host.link.ended(); err != nil {
		return s.host.abandon(err)
	}
	if killed {
		return s.host.abandon(errors.New("its shell was killed"))
	}
	return errShellEnded
}

func (s *shell) lastWords() string { return s.stderr.take() + "\n" + s.output.take() }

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

	outcome := result{facts: map[string]string{}}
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

// interrupt ends whatever runs in the shell, where the server passes signals on.
func (s *shell) interrupt() {
	go func() {
		for session := s; session != nil; session = session.terminal {
			_, _ = session.channel.SendRequest("signal", false, ssh.Marshal(struct{ Signal string }{string(ssh.SIGTERM)}))
		}
		s.close()
	}()
}

// close does not wait, as a write can block until the link gives up.
func (s *shell) close() {
	s.closing.Do(func() {
		close(s.closed)
		if s.channel != nil {
			go s.channel.Close()
		}
		if s.terminal != nil {
			s.terminal.close()
		}
	})
}

// A tail keeps the last maxOutput bytes written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.add(p)
	return len(p), nil
}

func (t *tail) add(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data = append(t.data, p...); len(t.data) > 2*maxOutput {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-maxOutput:])]
	}
}

func (t *tail) take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.data[max(0, len(t.data)-maxOutput):])
	t.data = nil
	return text
}
