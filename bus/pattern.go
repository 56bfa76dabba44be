package bus

import (
	"fmt"
	"strings"
	"unicode"
)

const (
	anySegment       = "*"
	maxPatternLength = 1000
)

// Pattern is a set of tags that a NATS subject can express. A segment that is * stands for any one
// segment, or at the end for one or more.
type Pattern string

// EveryTag is the Pattern that leaves nothing out.
const EveryTag Pattern = anySegment

// Check refuses a pattern that would not mean what it seems to.
func (p Pattern) Check() error {
	if p == "" || len(p) > maxPatternLength || strings.ContainsFunc(string(p), unicode.IsControl) {
		return fmt.Errorf("a pattern has 1 to %d bytes and no control character, such as salt/cloud/*/created", maxPatternLength)
	}
	for segment := range strings.SplitSeq(string(p), "/") {
		if segment == "" || segment != strings.TrimSpace(segment) || segment != anySegment && strings.ContainsAny(segment, "*?[>") {
			return fmt.Errorf("the pattern %q has the segment %q: each must be a whole name or a lone *, as in salt/cloud/*/created", p, segment)
		}
	}
	return nil
}

// Match reports whether a tag is in the set.
func (p Pattern) Match(tag string) bool {
	for rest := string(p); rest != anySegment; {
		wanted, afterWanted, moreWanted := strings.Cut(rest, "/")
		segment, afterSegment, moreSegments := strings.Cut(tag, "/")
		if wanted != anySegment && wanted != segment || moreWanted != moreSegments {
			return false
		}
		if !moreWanted {
			break
		}
		rest, tag = afterWanted, afterSegment
	}
	return true
}

// Subject returns the same set as a NATS subject. It never ends in *, which as a permission would
// also admit a subscription that ends in >.
func (p Pattern) Subject() string {
	tokens := strings.Split(string(p), "/")
	for i, segment := range tokens {
		if segment != anySegment {
			tokens[i] = Escape(segment)
		} else if i == len(tokens)-1 {
			tokens[i] = ">"
		}
	}
	return strings.Join(tokens, ".")
}
