package deploy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// shellProgram is the only command that a host's process list ever shows. It runs first, which saves that script
// a round trip, and then each line of its input. The login shell sees it inside single quotes, so for the sake of
// csh and fish it has no quote of that kind, no backslash, no exclamation mark and no line break. In a UTF-8 locale,
// bash's read loses bytes of text that is not UTF-8.
func shellProgram(first string) string {
	if first != "" {
		first = "echo; (" + first + ") </dev/null; "
	}
	return `exec 2>&1; PATH=$PATH:/usr/sbin:/sbin; natron_newline=${IFS#??}; ` + first + `echo; echo "$0 ready"; ` +
		`while LC_ALL=C IFS= read -r natron_line; do eval "$natron_line"; done`
}

// Words that begin a report.
const (
	reportReady = "ready"
	reportDone  = "done"
)

const maxLine = 64 << 10

var errShellEnded = errors.New("the remote shell ended")

// A shell is an sh on the host that waits for scripts on its standard input. Scripts talk back in
// reports: lines that begin with $0, a random tag, and so stand out from whatever else is printed.
// Even the exit status comes that way, so a daemon that keeps the output open holds nothing up.
type shell struct {
	host    *Host
	tag     string
	command string
	channel ssh.Channel
	// terminal is the session that holds sudo's terminal, where it needs one.
	terminal *shell
	// first holds the reports of the script that the shell began with.
	first facts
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

// openShell starts a shell as the login user, which runs first. On errShellEnded, the shell is returned for its last words.
func (h *Host) openShell(ctx context.Context, tag, first string, withTerminal bool) (*shell, error) {
	s := &shell{host: h, tag: tag, first: facts{}, reports: make(chan report), closed: make(chan struct{})}
	s.command = "exec /bin/sh -c '" + shellProgram(first) + "' " + tag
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
		err = s.awaitReady(ctx)
	}
	if err != nil {
		s.close()
		return s, err
	}
	s.output.take()
	return s, nil
}

func (s *shell) awaitReady(ctx context.Context) error {
	for range maxFacts {
		r, err := s.await(ctx)
		if err != nil || r.word == reportReady {
			return err
		}
		s.first[r.word] = r.text
	}
	return errShellEnded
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
	if ok, err := channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{s.command})); err == nil && !ok {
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

// lastWords leaves out the command, which a server that refuses it may repeat.
func (s *shell) lastWords() string {
	return strings.ReplaceAll(s.stderr.take()+"\n"+s.output.take(), s.command, "(the command)")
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
