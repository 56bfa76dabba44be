package deploy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/value/plaintext"
)

const (
	// runLimit bounds a script whose context has no deadline.
	runLimit = time.Hour
	// shortestSecret keeps values such as "1" and "yes" from blanking out half of an error.
	shortestSecret = 6
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Command is a user's script.
type Command struct {
	// Script is run by the interpreter on its #! line, or else by sh.
	Script string
	Args   []string
	Env    map[string]string
	Stdin  []byte
	// Secrets are blanked out where an error quotes the output. So are the values of Env.
	Secrets []string
}

// commandScript stores a script in a private file and hands that to its interpreter, which works
// on a noexec file system too. The user's variables are set last, so they cannot disturb it.
const commandScript = `for file in "/tmp/$0" "$HOME/.$0"; do
	(umask 077; set -C; cat >"$file") <<'%[1]s' && break
%[2]s
%[1]s
	rm -f "$file"
	file=
done
[ "$file" ] || exit
trap 'rm -f "$file"' EXIT
trap 'exit 1' HUP PIPE TERM
(set -- %[3]s "$file" %[5]s; %[4]s exec "$@")
`

// Run runs a script in the login user's home, as root when the host is Privileged. It returns the last
// MiB of standard output and error together, also on failure. Without a deadline it allows an hour.
func (h *Host) Run(ctx context.Context, command Command) (output string, err error) {
	script, err := command.wrap()
	if err != nil {
		return "", err
	}
	j := job{what: "the script", script: script, limit: runLimit, secrets: command.secrets()}
	if deadline, ok := ctx.Deadline(); ok {
		j.limit = max(runLimit, time.Until(deadline)+time.Second)
	}
	if len(command.Stdin) > 0 {
		j.input = bytes.NewReader(command.Stdin)
	}
	outcome, err := h.run(ctx, j)
	if err == nil && outcome.status != 0 {
		err = h.commandFailure(fmt.Sprintf("the script failed with status %d", outcome.status), outcome, "mend the script or the host, then try again", j.secrets...)
	}
	return outcome.output, err
}

// secrets has each line by itself too, since a script may print only one, or prefix each.
func (c Command) secrets() (secrets []string) {
	for _, secret := range slices.AppendSeq(slices.Clone(c.Secrets), maps.Values(c.Env)) {
		secrets = append(secrets, secret)
		for line := range strings.Lines(secret) {
			secrets = append(secrets, evenOut(line))
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortestSecret })
}

func (c Command) wrap() (string, error) {
	script := strings.ReplaceAll(plaintext.Decode(c.Script), "\r\n", "\n")
	interpreter := []string{"/bin/sh"}
	if first, _, _ := strings.Cut(script, "\n"); strings.HasPrefix(first, "#!") && len(strings.Fields(first[2:])) > 0 {
		interpreter = strings.Fields(first[2:])
	}
	var exports strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if !variableName.MatchString(name) {
			return "", fmt.Errorf("%q cannot be the name of an environment variable; use letters, digits and underscores in script_env", name)
		}
		exports.WriteString("export " + name + "=" + shellescape.Quote(c.Env[name]) + "; ")
	}
	wrapped := fmt.Sprintf(commandScript, newTag(), strings.TrimSuffix(script, "\n"), shellescape.QuoteCommand(interpreter), exports.String(), shellescape.QuoteCommand(c.Args))
	if strings.Contains(wrapped, "\x00") {
		return "", errors.New("the script or one of its variables holds a NUL byte; send binary files with file_map")
	}
	return wrapped, nil
}
