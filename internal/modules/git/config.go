package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/value"
)

// scope is the arguments that pick a configuration file.
type scope struct {
	Name   string `salt:"name"`
	Repo   string `salt:"repo"`
	User   string `salt:"user"`
	Global bool   `salt:"global,is_global"`
}

// config runs `git config` on that file.
func (s scope) config(ctx context.Context, arguments ...string) (string, error) {
	r, where := &repository{user: s.User}, "--global"
	if !s.Global {
		r.dir, where = s.Repo, "--local"
	}
	return r.git(ctx, append([]string{"config", where}, arguments...)...)
}

// read returns the values of the keys that a query finds, in order. In a dry run, a
// file that cannot be there yet has none.
func (s scope) read(ctx context.Context, host *execution.Host, query ...string) (keys []string, values map[string][]string, err error) {
	if !s.Global && s.Repo == "" {
		return nil, nil, errors.New("needs a repo, or global: True")
	}
	if _, err := os.Stat(s.Repo); isPending(host, s.User) || host.Test && !s.Global && os.IsNotExist(err) {
		return nil, nil, nil
	}
	listing, err := s.config(ctx, append([]string{"--null"}, query...)...)
	if err != nil && !isNo(err) {
		return nil, nil, err
	}
	values = map[string][]string{}
	for _, item := range strings.Split(strings.TrimSuffix(listing, "\x00"), "\x00") {
		key, text := s.Name, item
		if query[0] == "--get-regexp" {
			key, text, _ = strings.Cut(item, "\n")
		}
		if listing != "" && values[key] == nil {
			keys = append(keys, key)
		}
		if listing != "" {
			values[key] = append(values[key], text)
		}
	}
	return keys, values, nil
}

// write replaces every value of a key.
func (s scope) write(ctx context.Context, host *execution.Host, key string, old, current []string) (err error) {
	if host.Test {
		return nil
	}
	if len(current) == 0 {
		_, err = s.config(ctx, "--unset-all", "--", key)
	}
	for i, text := range current {
		action := "--add"
		if i == 0 && len(old) > 0 {
			action = "--replace-all"
		}
		if _, err = s.config(ctx, action, "--", key, text); err != nil {
			break
		}
	}
	return err
}

func configSet(ctx context.Context, host *execution.Host, p struct {
	scope
	Value  value.Value `salt:"value"`
	Values []string    `salt:"multivar"`
}) (execution.Outcome, error) {
	switch {
	case (p.Value == nil) == (len(p.Values) == 0):
		return execution.Outcome{}, errors.New("needs one of value and multivar")
	case p.Value != nil:
		p.Values = []string{value.Text(p.Value)}
	case len(p.Values) == 1:
		p.Values = strings.Split(p.Values[0], ",")
	}
	_, values, err := p.read(ctx, host, "--get-all", "--", p.Name)
	if err != nil {
		return execution.Outcome{}, err
	}
	old := values[p.Name]
	if slices.Equal(old, p.Values) {
		return execution.Outcome{Comment: fmt.Sprintf("Key '%s' is already set", p.Name)}, nil
	}
	changes := value.MapOf(value.Pair(p.Name, execution.Transition(value.Strings(old), value.Strings(p.Values))))
	return execution.Outcome{Changes: changes, Comment: fmt.Sprintf("Key '%s' %s set", p.Name, tense(host))}, p.write(ctx, host, p.Name, old, p.Values)
}

func tense(host *execution.Host) string {
	if host.Test {
		return "would be"
	}
	return "was"
}

func configUnset(ctx context.Context, host *execution.Host, p struct {
	scope
	ValueRegex string `salt:"value_regex"`
	All        bool   `salt:"all"`
}) (execution.Outcome, error) {
	unwanted, err := pyregexp.Compile(p.ValueRegex, 0)
	if err != nil {
		return execution.Outcome{}, err
	}
	keys, values, err := p.read(ctx, host, "--get-regexp", "--", "^("+strings.TrimSuffix(strings.TrimPrefix(p.Name, "^"), "$")+")$")
	if err != nil {
		return execution.Outcome{}, err
	}
	changes, kept := value.NewMap(), map[string][]string{}
	for _, key := range keys {
		var gone []string
		for _, text := range values[key] {
			if match, err := unwanted.Search(text); err != nil {
				return execution.Outcome{}, err
			} else if match != nil {
				gone = append(gone, text)
			} else {
				kept[key] = append(kept[key], text)
			}
		}
		if len(gone) > 1 && !p.All {
			return execution.Outcome{}, fmt.Errorf("key '%s' has several matching values; narrow value_regex, or set all to True", key)
		} else if len(gone) > 0 {
			changes.Branch(key).Set("unset", value.Strings(gone))
		}
	}
	if changes.Len() == 0 {
		return execution.Outcome{Comment: "No matching keys are set"}, nil
	}
	for _, changed := range changes.View() {
		if err := p.write(ctx, host, changed.KeyText(), values[changed.KeyText()], kept[changed.KeyText()]); err != nil {
			return execution.Outcome{}, err
		}
	}
	return execution.Outcome{Changes: changes, Comment: "What matches " + tense(host) + " unset"}, nil
}
