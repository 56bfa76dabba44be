package top

import (
	"slices"

	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/value"
)

// Rule is one target of a top file, with the SLS files that it gives.
type Rule struct {
	Target *target.Target
	Pos    value.Pos
	SLS    []SLS

	text  string
	order int
}

// SLS is a name in a top file. It may be a glob.
type SLS struct {
	Env, Name string
	Pos       value.Pos
	// IgnoreMissing says that it is no error if there is no such file.
	IgnoreMissing bool
}

// section is the rules that one top file has for one environment. They are compiled only if it is used.
type section struct {
	env   string
	rules *value.Map
}

func (r *reader) compile(s section) ([]Rule, error) {
	rules := make([]Rule, 0, s.rules.Len())
	for _, written := range s.rules.View() {
		rule, err := r.compileRule(s.env, written)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// CompileRule reads one target of a top file, with its items, under the environment env.
func CompileRule(env string, written value.Entry, environments []string, nodegroups *value.Map) (Rule, error) {
	return (&reader{environments: environments, nodegroups: nodegroups}).compileRule(env, written)
}

// ruleOptions are the items of a rule that are not SLS names.
type ruleOptions struct {
	Match         string `salt:"match"`
	Order         int    `salt:"order"`
	IgnoreMissing bool   `salt:"ignore_missing"`
}

func (r *reader) compileRule(env string, written value.Entry) (Rule, error) {
	rule, options := Rule{Pos: written.Pos, text: written.KeyText()}, ruleOptions{Match: "compound"}
	if _, ok := written.Value.(*value.Map); ok {
		return Rule{}, value.Errorf(written.Pos, "a target takes a list of SLS names; start each line with `- `")
	}
	for _, item := range written.Items() {
		if name, _ := item.Text(); name != "" {
			rule.SLS = append(rule.SLS, SLS{Env: env, Name: name, Pos: item.Pos})
			continue
		}
		pairs, ok := item.Value.(*value.Map)
		if !ok {
			return Rule{}, value.Errorf(item.Pos, "an item under a target must be an SLS name, or an option such as `match: grain`")
		}
		if err := value.Decode(pairs, &options); err != nil {
			return Rule{}, err
		}
		for _, pair := range pairs.View() {
			name, _ := pair.Text()
			switch key := pair.KeyText(); {
			case slices.Contains(value.Names(options), key):
			case slices.Contains(r.environments, key) && name != "":
				rule.SLS = append(rule.SLS, SLS{Env: key, Name: name, Pos: pair.Pos})
			default:
				return Rule{}, value.Errorf(pair.Pos, "%q is not supported under a target; use match, order, ignore_missing or ENVIRONMENT: SLS", key)
			}
		}
	}
	for i := range rule.SLS {
		rule.SLS[i].IgnoreMissing = options.IgnoreMissing
	}
	rule.order = options.Order
	var err error
	if rule.Target, err = target.Compile(options.Match, rule.text, target.Options{Nodegroups: r.nodegroups}); err != nil {
		return Rule{}, value.Errorf(rule.Pos, "%v", err)
	}
	return rule, nil
}

// Environment is the SLS names that a minion gets from one environment, in order and each once.
type Environment struct {
	Name string
	SLS  []SLS
}

// Select gathers what the rules that match give. Environments come in the order of their first match.
func Select(rules []Rule, matches func(Rule) (bool, error)) ([]Environment, error) {
	var selected []Environment
	seen := map[[2]string]bool{}
	for _, rule := range rules {
		if ok, err := matches(rule); err != nil {
			return nil, err
		} else if !ok {
			continue
		}
		for _, sls := range rule.SLS {
			if seen[[2]string{sls.Env, sls.Name}] {
				continue
			}
			seen[[2]string{sls.Env, sls.Name}] = true
			i := slices.IndexFunc(selected, func(env Environment) bool { return env.Name == sls.Env })
			if i < 0 {
				i, selected = len(selected), append(selected, Environment{Name: sls.Env})
			}
			selected[i].SLS = append(selected[i].SLS, sls)
		}
	}
	return selected, nil
}

// Matches reports whether the rule's target means this minion.
func (r Rule) Matches(minion target.Minion) (bool, error) {
	ok, err := r.Target.Match(minion)
	if err != nil {
		return false, value.Errorf(r.Pos, "%v", err)
	}
	return ok, nil
}
