package keys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// Policy is what the master's settings say about new keys. The zero value lets them all wait.
type Policy struct {
	AuthEvents bool
	// Problems are the settings that are not followed, and why.
	Problems []string

	// unreadable means that nobody knows which ids are to be rejected.
	unreadable     bool
	acceptAll      bool
	accept, reject idList
}

func (p *Policy) accepts(id string) bool { return p.acceptAll || p.accept.has(id) }
func (p *Policy) rejects(id string) bool { return p.reject.has(id) }

// policyAge spares a crowd of logins from each reading the files.
const policyAge = time.Second

// FreshPolicy returns a function that gives the policy of a configuration folder as it was at most a
// second ago. It logs each problem once.
func FreshPolicy(dir string, log *zap.Logger) func() *Policy {
	var (
		mu     sync.Mutex
		policy = &Policy{}
		read   time.Time
	)
	return func() *Policy {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) > policyAge {
			known := policy.Problems
			policy, read = ReadPolicy(dir), time.Now()
			for _, problem := range policy.Problems {
				if !slices.Contains(known, problem) {
					log.Error(problem)
				}
			}
		}
		return policy
	}
}

// ReadPolicy reads the policy of a configuration folder. If any part cannot be read, no key is accepted by it or by a token.
func ReadPolicy(dir string) *Policy {
	policy, err := readPolicy(dir)
	if err != nil {
		return &Policy{AuthEvents: true, unreadable: true, Problems: []string{"no key is accepted or rejected automatically, and no token is taken: " + err.Error()}}
	}
	return policy
}

func readPolicy(dir string) (*Policy, error) {
	options, err := settings.Read(dir, "master", "master.d/*.conf")
	if err != nil {
		return nil, err
	}
	file := struct {
		AutoAccept bool   `salt:"auto_accept"`
		AuthEvents bool   `salt:"auth_events"`
		Accept     string `salt:"autosign_file"`
		Reject     string `salt:"autoreject_file"`
		Permissive bool   `salt:"permissive_pki_access"`
	}{AuthEvents: true}
	if err := value.Decode(options, &file); err != nil {
		return nil, err
	}
	policy := &Policy{AuthEvents: file.AuthEvents, acceptAll: file.AutoAccept}
	for _, name := range []string{"open_mode", "autosign_grains_dir"} {
		if given, ok := options.Get(name); ok && value.Truthy(given) {
			problem := value.Errorf(options.Pos(name), "%s is not supported, and accepts no key: use join tokens, from `natron key --token`", name)
			policy.Problems = append(policy.Problems, problem.Error())
		}
	}
	unsafe := fs.FileMode(0o022)
	if file.Permissive {
		unsafe = 0o002
	}
	if policy.accept, err = readIDList(dir, file.Accept, unsafe); err != nil {
		return nil, fmt.Errorf("autosign_file: %w", err)
	}
	if policy.reject, err = readIDList(dir, file.Reject, 0); err != nil {
		return nil, fmt.Errorf("autoreject_file: %w", err)
	}
	policy.Problems = slices.Concat(policy.Problems, policy.accept.problems, policy.reject.problems)
	return policy, nil
}

// idList is a file of ids, globs and regular expressions.
type idList struct {
	names       map[string]bool
	globs       []string
	expressions []*pyregexp.Regexp
	problems    []string
}

// fitsNoID finds a blank, a quote or an unseen character, unless a set or a choice could make it optional.
var fitsNoID = lazy.Regexp(`^[^[(|]*[\pZ\pC"'“”‘’][^|]*$`)

// readIDList takes a missing file for an empty one, and refuses one with any of the unsafe permissions.
func readIDList(dir, name string, unsafe fs.FileMode) (idList, error) {
	path, err := settings.Path(dir, name)
	if name == "" || err != nil {
		return idList{}, err
	}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return idList{}, nil
	} else if err == nil && info.Mode()&unsafe != 0 {
		return idList{}, fmt.Errorf("others can write to %[1]s: run `chmod go-w %[1]s`", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return idList{}, fmt.Errorf("%s is not a regular file", path)
	}
	text, err := plaintext.ReadFile(path)
	list := idList{names: map[string]bool{}}
	for i, line := range strings.Split(text, "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case CheckID(line) == nil && !strings.Contains(line, "+"):
			// Salt would let each dot in a plain name stand for any character.
			list.names[line] = true
		default:
			if !utf8.ValidString(line) || fitsNoID().MatchString(line) {
				list.problems = append(list.problems, fmt.Sprintf("%s:%d: no id fits this line: write one name or pattern alone, without quotes, and save the file as UTF-8", path, i+1))
			}
			list.globs = append(list.globs, line)
			// As in Salt, a line counts as both, and many a glob is no regular expression.
			if expression, err := pyregexp.Compile(line, 0); err == nil {
				list.expressions = append(list.expressions, expression)
			}
		}
	}
	return list, err
}

func (l idList) has(id string) bool {
	return l.names[id] || slices.ContainsFunc(l.globs, func(pattern string) bool { return glob.Match(pattern, id) }) ||
		slices.ContainsFunc(l.expressions, func(expression *pyregexp.Regexp) bool {
			match, _ := expression.FullMatch(id) // One that takes too long does not match.
			return match != nil
		})
}
