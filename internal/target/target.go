// Package target decides which minions one of Salt's targets means.
//
// A target is compiled once. Every mistake in it is found then, so a malformed target never passes
// for one that matches nobody. A compiled target may be matched from many goroutines at once.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// MaxLength is the size in bytes of the longest target, with its nodegroups written out.
const MaxLength = 4 << 20

// Types lists the types of target under Salt's names.
func Types() []string {
	return []string{"glob", "list", "pcre", "grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact", "ipcidr", "nodegroup", "compound"}
}

// Minion is what a target looks at. Either map may be nil.
type Minion struct {
	ID             string
	Grains, Pillar *value.Map
}

// Options are the settings that a target may refer to.
type Options struct {
	// Delimiter separates the steps of a path in grains or pillar. Empty means ":".
	Delimiter  string
	Nodegroups *value.Map
}

// Target is a compiled target.
type Target struct {
	test       test
	grains     []string
	listed     []string
	usesPillar bool
}

// test fails only if a regular expression runs past its time limit.
type test func(Minion) (bool, error)

// Compile reads a target of one of Types. An empty type means glob. A list is separated by commas.
func Compile(kind, text string, options Options) (*Target, error) {
	c := compiler{nodegroups: options.Nodegroups}
	var err error
	if c.test, err = c.compile(cmp.Or(kind, "glob"), text, cmp.Or(options.Delimiter, ":")); err != nil {
		return nil, err
	}
	if kind == "list" {
		c.listed = splitList(text)
	}
	slices.Sort(c.grains)
	c.grains = slices.Compact(c.grains)
	return &c.Target, nil
}

// Match reports whether the target means this minion. It fails only if a regular expression takes too long.
func (t *Target) Match(minion Minion) (bool, error) { return t.test(minion) }

// Grains returns the sorted names of the top-level grains that a match can depend on. The name *
// stands for all of them.
func (t *Target) Grains() []string { return t.grains }

// UsesPillar reports whether a match can depend on pillar, which the caller may otherwise leave out.
func (t *Target) UsesPillar() bool { return t.usesPillar }

// Listed returns the ids of a target of type list, so that the caller can report those that it does not know.
func (t *Target) Listed() []string { return t.listed }

type compiler struct {
	Target
	nodegroups *value.Map
	expanding  []string // the nodegroups being read, outermost first
	length     int
	depth      int
}

func (c *compiler) compile(kind, text, delimiter string) (test, error) {
	if err := c.spend(text); err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the target is empty; '*' means every minion")
	}
	switch kind {
	case "glob":
		return idGlob(text), nil
	case "list":
		return idList(splitList(text)), nil
	case "pcre":
		return idRegexp(text)
	case "grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact":
		return c.data(kind, text, delimiter)
	case "ipcidr":
		return c.network(text)
	case "nodegroup":
		return c.nodegroup(text)
	case "compound":
		return c.compound(strings.Fields(text))
	}
	return nil, fmt.Errorf("the target type %q is not supported; use one of %s", kind, strings.Join(Types(), ", "))
}

// spend bounds nodegroups that each name the next several times. A compound's text counts twice,
// whole and word by word.
func (c *compiler) spend(text string) error {
	if c.length += len(text) + 1; c.length > 2*MaxLength || len(text) > MaxLength {
		return errors.New("the target, with its nodegroups, is longer than the limit of 4 MiB")
	}
	return nil
}
