package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

const maxDepth = 200

// parser reads a compound target, in which not binds tighter than and, and that tighter than or.
type parser struct {
	*compiler
	words []string
}

func (c *compiler) compound(words []string) (test, error) {
	p := parser{c, words}
	whole, err := p.either()
	if err == nil && len(p.words) > 0 {
		err = p.unexpected()
	}
	return whole, err
}

func (p *parser) unexpected() error {
	if p.words[0] == ")" {
		return errors.New("the target has a ) with no (; brackets need a space on each side")
	}
	return fmt.Errorf("the target needs `and` or `or`, in lower case, before %q; within a pattern, write a space as ?", p.words[0])
}

func (p *parser) at(word string) bool { return len(p.words) > 0 && p.words[0] == word }

func (p *parser) take(word string) bool {
	found := p.at(word)
	if found {
		p.words = p.words[1:]
	}
	return found
}

func (p *parser) either() (test, error) {
	return p.chain(p.both, true, func() bool { return p.take("or") })
}

// both reads `a not b` as `a and not b`.
func (p *parser) both() (test, error) {
	return p.chain(p.operand, false, func() bool { return p.take("and") || p.at("not") })
}

// chain reads operands while there are more. The first whose result is decisive decides the whole.
func (p *parser) chain(operand func() (test, error), decisive bool, more func() bool) (test, error) {
	var tests []test
	for again := true; again; again = more() {
		next, err := operand()
		if err != nil {
			return nil, err
		}
		tests = append(tests, next)
	}
	if len(tests) == 1 {
		return tests[0], nil
	}
	return func(m Minion) (bool, error) {
		for _, next := range tests {
			if result, err := next(m); err != nil || result == decisive {
				return decisive && err == nil, err
			}
		}
		return !decisive, nil
	}, nil
}

func (p *parser) operand() (test, error) {
	if p.depth++; p.depth > maxDepth {
		return nil, fmt.Errorf("the target is nested deeper than the limit of %d levels", maxDepth)
	}
	defer func() { p.depth-- }()
	switch {
	case len(p.words) == 0:
		return nil, errors.New("the target ends where a pattern should follow")
	case p.take("not"):
		inner, err := p.operand()
		return func(m Minion) (bool, error) {
			result, err := inner(m)
			return !result && err == nil, err
		}, err
	case p.take("("):
		return p.bracketed()
	case isOperator(p.words[0]):
		return nil, fmt.Errorf("the target has %q where a pattern should be", p.words[0])
	}
	word := p.words[0]
	p.words = p.words[1:]
	return p.compile(splitWord(word))
}

func (p *parser) bracketed() (test, error) {
	inner, err := p.either()
	switch {
	case err != nil || p.take(")"):
		return inner, err
	case len(p.words) > 0:
		return nil, p.unexpected()
	}
	return nil, errors.New("the target has a ( with no ); brackets need a space on each side")
}

func isOperator(word string) bool {
	return slices.Contains([]string{"and", "or", "not", "(", ")"}, word)
}

// splitWord reads G@PATTERN, or G|@PATTERN with a delimiter. Any other word is a glob.
func splitWord(word string) (kind, text, delimiter string) {
	letter := strings.IndexByte("GPIJLNSER", word[0])
	if letter < 0 {
		return "glob", word, ""
	}
	kind = []string{"grain", "grain_pcre", "pillar", "pillar_pcre", "list", "nodegroup", "ipcidr", "pcre", "range"}[letter]
	_, width := utf8.DecodeRuneInString(word[1:])
	if text, ok := strings.CutPrefix(word[1+width:], "@"); ok && letter < len("GPIJ") {
		return kind, text, word[1 : 1+width]
	}
	if text, ok := strings.CutPrefix(word[1:], "@"); ok {
		return kind, text, ":"
	}
	return "glob", word, ""
}

// nodegroup compiles a group by itself, so that its operators never mix with those around it.
func (c *compiler) nodegroup(name string) (test, error) {
	group, ok := c.nodegroups.Entry(name)
	if !ok {
		return nil, fmt.Errorf("there is no nodegroup %q; define it under nodegroups in the master's settings", name)
	}
	if slices.Contains(c.expanding, name) {
		return nil, fmt.Errorf("the nodegroup %q contains itself", name)
	}
	c.expanding = append(c.expanding, name)
	defer func() { c.expanding = c.expanding[:len(c.expanding)-1] }()
	words, err := groupWords(group)
	if err != nil {
		return nil, err
	}
	if err := c.spend(name); err != nil {
		return nil, err
	}
	switch joined := strings.Join(words, ","); {
	case len(words) == 0:
		return idList(nil), nil
	case slices.ContainsFunc(words, isCompoundWord):
		return c.compound(words)
	case strings.ContainsAny(joined, `([{\?}])`): // Salt takes such a group for a regular expression
		return c.compile("pcre", strings.Join(words, "|"), "")
	default:
		return c.compile("list", joined, "")
	}
}

func groupWords(group value.Entry) ([]string, error) {
	if text, ok := group.Text(); ok {
		return strings.Fields(text), nil
	}
	var words []string
	for _, item := range group.Items() {
		word, _ := item.Text()
		if word == "" {
			return nil, value.Errorf(item.Pos, "the nodegroup %q must be a target, or a list of ids or of a target's words", group.KeyText())
		}
		words = append(words, word)
	}
	return words, nil
}

func isCompoundWord(word string) bool {
	kind, _, _ := splitWord(word)
	return kind != "glob" || isOperator(word) || strings.Contains(word, "*")
}
