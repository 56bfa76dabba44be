package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/account"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// authorizedKey is a line of authorized_keys.
type authorizedKey struct{ options, kind, key, comment string }

func (k authorizedKey) String() string {
	return strings.TrimSpace(k.options + " " + k.kind + " " + k.key + " " + k.comment)
}

// cutWord splits at the first blank that is not inside double quotes.
func cutWord(text string) (word, rest string) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && strings.HasPrefix(text[i+1:], `"`):
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ' ' || c == '\t'):
			return text[:i], strings.TrimSpace(text[i:])
		}
	}
	return text, ""
}

func parseAuthorized(line string) (k authorizedKey, ok bool) {
	var rest string
	if k.kind, rest = cutWord(strings.TrimSpace(line)); !isTypeName(k.kind) {
		k.options = k.kind
		k.kind, rest = cutWord(rest)
	}
	k.key, k.comment = cutWord(rest)
	return k, isTypeName(k.kind) && k.key != "" && !strings.HasPrefix(k.options, "#")
}

type authParameters struct {
	Name    string   `salt:"name"`
	User    string   `salt:"user"`
	Kind    string   `salt:"enc"`
	Comment string   `salt:"comment"`
	Source  string   `salt:"source"`
	Options []string `salt:"options"`
	Config  string   `salt:"config"`
}

func (p authParameters) keys(ctx context.Context, host *execution.Host) ([]authorizedKey, error) {
	if strings.ContainsAny(p.Comment+p.Kind+strings.Join(p.Options, ""), "\r\n") {
		return nil, errors.New("comment, enc and options must each be one line")
	}
	if p.Source == "" {
		key, err := p.namedKey()
		return []authorizedKey{key}, err
	}
	text, err := source.Unverified(p.Source).Text(ctx, host)
	if err != nil {
		return nil, err
	}
	var keys []authorizedKey
	for number, line := range textfile.Lines(plaintext.Normalize(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, ok := parseAuthorized(line)
		if !ok {
			return nil, fmt.Errorf("%s:%d: this is not a public key", source.Redact(p.Source), number+1)
		}
		key.options = cmp.Or(strings.Join(p.Options, ","), key.options)
		keys = append(slices.DeleteFunc(keys, func(earlier authorizedKey) bool { return earlier.key == key.key }), key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no keys", source.Redact(p.Source))
	}
	return keys, nil
}

// namedKey reads a name that is a whole line, or a bare key with or without a comment.
func (p authParameters) namedKey() (authorizedKey, error) {
	name := strings.TrimSpace(p.Name)
	k, whole := parseAuthorized(name)
	if !whole {
		k = authorizedKey{}
		k.key, k.comment = cutWord(name)
		k.kind = cmp.Or(keyType(k.key), fullTypeName(p.Kind), "ssh-rsa")
	}
	k.options, k.comment = cmp.Or(k.options, strings.Join(p.Options, ",")), cmp.Or(k.comment, strings.TrimSpace(p.Comment))
	if again, ok := parseAuthorized(k.String()); !ok || again != k || strings.ContainsAny(name, "\r\n") {
		return k, errors.New("the name must be one public key, enc a type such as ssh-ed25519, and options without blanks outside quotes")
	}
	return k, nil
}

// edit passes the file's lines to change for each key. That returns what it did, if anything.
func (p authParameters) edit(ctx context.Context, host *execution.Host, state string, change func([]string, authorizedKey) ([]string, string, error)) (execution.Outcome, error) {
	if p.User == "" {
		return execution.Outcome{}, errors.New("needs a user")
	}
	keys, err := p.keys(ctx, host)
	if err != nil {
		return execution.Outcome{}, err
	}
	file, err := openKeyFile(host, p.User, cmp.Or(p.Config, ".ssh/authorized_keys"))
	if err != nil {
		return execution.Outcome{}, err
	}
	lines, changes := file.lines(), value.NewMap()
	for _, key := range keys {
		var did string
		if lines, did, err = change(lines, key); err != nil {
			return execution.Outcome{}, err
		} else if did != "" {
			changes.Set(key.key, value.String(did))
		}
	}
	verb := "is now"
	if changes.Len() == 0 {
		verb = "is already"
	} else if host.Test {
		verb = "is set to be"
	} else if err := file.save(lines, 0o600); err != nil {
		return execution.Outcome{}, err
	}
	return execution.Outcome{Changes: changes, Comment: fmt.Sprintf("The authorized host key %s %s %s for user %s", p.Name, verb, state, p.User)}, nil
}

func authPresent(ctx context.Context, host *execution.Host, p authParameters) (execution.Outcome, error) {
	return p.edit(ctx, host, "present", func(lines []string, want authorizedKey) ([]string, string, error) {
		if keyType(want.key) == "" {
			return nil, "", errors.New("invalid public ssh key, most likely has spaces or invalid syntax")
		}
		did, seen := "", false
		for i, line := range lines {
			if has, ok := parseAuthorized(line); ok && has.key == want.key {
				if seen = true; has != want {
					lines[i], did = want.String(), "Updated"
				}
			}
		}
		if !seen {
			return append(lines, want.String()), "New", nil
		}
		return lines, did, nil
	})
}

func authAbsent(ctx context.Context, host *execution.Host, p authParameters) (execution.Outcome, error) {
	if _, err := account.User(p.User); err != nil && p.User != "" {
		return execution.Outcome{Comment: "User " + p.User + " does not exist, and so has no keys"}, nil
	}
	return p.edit(ctx, host, "absent", func(lines []string, unwanted authorizedKey) ([]string, string, error) {
		kept := slices.DeleteFunc(lines, func(line string) bool {
			has, ok := parseAuthorized(line)
			return ok && has.key == unwanted.key
		})
		if len(kept) == len(lines) {
			return kept, "", nil
		}
		return kept, "Removed", nil
	})
}
