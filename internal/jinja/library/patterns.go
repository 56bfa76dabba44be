package library

import (
	"errors"
	"slices"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/value"
)

func checkPattern(err error) {
	if errors.Is(err, pyregexp.ErrLimit) {
		panic(&python.Failure{Kind: python.Limit, Message: err.Error(), Cause: err})
	}
	python.Check(err)
}

func found(match *pyregexp.Match, err error) *pyregexp.Match {
	checkPattern(err)
	return match
}

func compile(c *call, pattern string, flags pyregexp.Flags) *pyregexp.Regexp {
	type key struct {
		pattern string
		flags   pyregexp.Flags
	}
	return python.Memo(c.Runtime, key{pattern, flags}, func() *pyregexp.Regexp {
		re, err := pyregexp.Compile(pattern, flags)
		checkPattern(err)
		return re
	})
}

// searchable accounts for the four bytes a character in which the engine holds a text.
func searchable(c *call, text string) string {
	c.Afford(python.Times(len(text), 4))
	return text
}

func substitute(c *call, re *pyregexp.Regexp, replacement, text string) string {
	result, _, err := re.Sub(replacement, searchable(c, text), 0)
	checkPattern(err)
	return result
}

// patternArg compiles the arguments that Salt's regex filters share.
func patternArg(c *call) *pyregexp.Regexp {
	var flags pyregexp.Flags
	if c.Flag("ignorecase") {
		flags |= pyregexp.IgnoreCase
	}
	if c.Flag("multiline") {
		flags |= pyregexp.Multiline
	}
	return compile(c, c.TextArg("rgx"), flags)
}

func matches(c *call) value.Value {
	return value.Bool(found(patternArg(c).Match(searchable(c, c.SelfText()))) != nil)
}

// groupsOf makes a filter that gives None, or the groups: a pattern without any gives (), which is false.
func groupsOf(find func(*pyregexp.Regexp, string) (*pyregexp.Match, error)) func(*call) value.Value {
	return func(c *call) value.Value {
		re := patternArg(c)
		match := found(find(re, searchable(c, c.SelfText())))
		if match == nil {
			return value.None{}
		}
		groups := make([]value.Value, re.Groups())
		for i := range groups {
			groups[i] = value.None{}
			if text, ok := match.Group(i + 1); ok {
				groups[i] = c.Part(text)
			}
		}
		return c.Tuple(groups...)
	}
}

func replaceMatches(c *call) value.Value {
	return value.String(substitute(c, patternArg(c), c.TextArg("val"), c.SelfText()))
}

// isListed reports whether the subject fits any of the globs or patterns in an argument.
func isListed(c *call, name string) bool {
	patterns := []value.Value{c.Arg(name)}
	if !python.IsText(patterns[0]) {
		patterns = c.Items(patterns[0])
	}
	text := searchable(c, c.SelfText())
	return slices.ContainsFunc(patterns, func(pattern value.Value) bool {
		c.Tick()
		c.Afford(python.Times(len(text), len(c.Str(pattern))) / 16) // bounds the work, as a glob cannot be interrupted
		if glob.Match(c.Str(pattern), text) {
			return true
		}
		re, err := pyregexp.Compile(`\A`+c.Str(pattern)+`\Z`, 0)
		return err == nil && found(re.Match(text)) != nil
	})
}

func checkLists(c *call) value.Value {
	return value.Bool((!c.Flag("blacklist") || !isListed(c, "blacklist")) && (!c.Flag("whitelist") || isListed(c, "whitelist")))
}
