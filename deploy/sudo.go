package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

const (
	reportPassword = "password"
	reportPipes    = "pipes"
)

// terminalScript runs sudo in a session that has a terminal, for sudoers with requiretty, but
// connects it to two named pipes. A terminal would echo secrets, mangle binary data and hide the
// end of the input. relayScript joins the pipes to a session that has no terminal.
const (
	terminalScript = `
for base in /tmp /dev/shm "$HOME"; do mkdir -m 700 "$base/$0" && break; done
pipes=$base/$0
trap 'rm -rf "$pipes"' EXIT
trap exit HUP TERM
mkfifo "$pipes/in" "$pipes/out" || exit
echo "$0 pipes $pipes"
{ rm -rf "$pipes"; %s; printf '\n%%s done %%s\n' "$0" $?; } <"$pipes/in" >"$pipes/out" 2>&1`

	relayScript = `cat %[1]s/out & cat >%[1]s/in; wait`
)

// elevate turns the login user's shell into root's, or closes it.
func (h *Host) elevate(ctx context.Context, s *shell) error {
	err := h.startSudo(ctx, s)
	if err == nil {
		err = h.answerSudo(ctx, s)
	}
	if err != nil {
		s.close()
	}
	return err
}

func (h *Host) startSudo(ctx context.Context, s *shell) error {
	// The password goes out only in answer to this prompt: if sudo did not want it, root's shell would read it.
	sudo := "sudo -n"
	if h.target.SudoPassword != "" {
		sudo = "sudo -S -p \"\n$0 " + reportPassword + "\n\""
	}
	sudo += " -H /bin/sh -c " + shellescape.Quote(shellProgram("")) + ` "$0"`
	if !h.sudoNeedsTerminal {
		return h.tell(s, sudo)
	}

	terminal, err := h.openShell(ctx, s.tag, "", true)
	if err != nil {
		return h.shellError(terminal, err)
	}
	s.terminal = terminal
	if err := h.tell(terminal, fmt.Sprintf(terminalScript, sudo)); err != nil {
		return err
	}
	pipes, err := terminal.await(ctx)
	if err != nil {
		return h.shellError(terminal, err)
	}
	if pipes.word != reportPipes {
		return h.sudoFailure("sudo needs a terminal, and the pipes for one cannot be made", pipes.output, "make /tmp writable, or take requiretty out of sudoers")
	}
	return h.tell(s, fmt.Sprintf(relayScript, shellescape.Quote(pipes.text)))
}

func (h *Host) tell(s *shell, script string) error {
	if err := s.send(script, true); err != nil {
		return h.abandon(err)
	}
	return nil
}

func (h *Host) answerSudo(ctx context.Context, s *shell) error {
	for asked := false; ; asked = true {
		r, err := s.await(ctx)
		switch {
		case err != nil:
			return h.shellError(s, err)
		case r.word == reportReady:
			s.output.take()
			return nil
		case r.word != reportPassword:
			return h.sudoFailure("sudo does not work for "+h.User, r.output, "set sudo_password or allow the user in sudoers, log in as root with ssh_username, or set sudo: False")
		case asked:
			return h.sudoFailure("sudo refused the password of "+h.User, s.output.take(), "check sudo_password")
		case strings.ContainsAny(h.target.SudoPassword, "\r\n"):
			return h.sudoFailure("sudo cannot take a password with a line break", "", "check sudo_password")
		}
		if _, err := fmt.Fprintln(s.channel, h.target.SudoPassword); err != nil {
			return h.abandon(err)
		}
	}
}

func (h *Host) sudoFailure(cause, output, next string) error {
	return &failure{kind: ErrPrivilege, cause: cause, said: quote(output, h.target.secrets()...), next: next}
}

// wantsTerminal recognises "sorry, you must have a tty to run sudo", whose translations keep one of these words.
func wantsTerminal(err error) bool {
	var f *failure
	if !errors.As(err, &f) || !errors.Is(f.kind, ErrPrivilege) {
		return false
	}
	said := strings.ToLower(f.said)
	return strings.Contains(said, "tty") || strings.Contains(said, "terminal")
}
