package pkg

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/internal/glob"
)

const digits = "0123456789"

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// splitVersion takes [EPOCH:]VERSION[-RELEASE] apart.
func splitVersion(text string) (epoch, version, release string) {
	version = text
	if before, after, ok := strings.Cut(text, ":"); ok && strings.Trim(before, digits) == "" {
		epoch, version = before, after
	}
	if i := strings.LastIndexByte(version, '-'); i >= 0 {
		version, release = version[:i], version[i+1:]
	}
	return epoch, version, release
}

func withoutEpoch(text string) string {
	epoch, _, _ := splitVersion(text)
	return strings.TrimPrefix(text, epoch+":")
}

// span splits off the longest prefix whose bytes pass a test.
func span(text string, test func(byte) bool) (prefix, rest string) {
	i := 0
	for i < len(text) && test(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

// compareNumbers compares digits of any length. No digits count as zero.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// compareDeb orders versions as deb-version(7) describes.
func compareDeb(a, b string) int {
	epochA, versionA, releaseA := splitVersion(a)
	epochB, versionB, releaseB := splitVersion(b)
	return cmp.Or(compareNumbers(epochA, epochB), compareDebPart(versionA, versionB), compareDebPart(releaseA, releaseB))
}

func compareDebPart(a, b string) int {
	notDigit := func(c byte) bool { return !isDigit(c) }
	for a != "" || b != "" {
		var partA, partB string
		partA, a = span(a, notDigit)
		partB, b = span(b, notDigit)
		for i := range max(len(partA), len(partB)) {
			if order := cmp.Compare(debWeight(partA, i), debWeight(partB, i)); order != 0 {
				return order
			}
		}
		partA, a = span(a, isDigit)
		partB, b = span(b, isDigit)
		if order := compareNumbers(partA, partB); order != 0 {
			return order
		}
	}
	return 0
}

// debWeight sorts a tilde before the end of the text, then letters, then other signs.
func debWeight(text string, i int) int {
	switch {
	case i >= len(text):
		return 0
	case text[i] == '~':
		return -1
	case isLetter(text[i]):
		return int(text[i])
	}
	return int(text[i]) + 256
}

// compareRPM orders versions as rpm does in dependencies: one with no release equals any release.
func compareRPM(a, b string) int {
	epochA, versionA, releaseA := splitVersion(a)
	epochB, versionB, releaseB := splitVersion(b)
	if releaseA == "" || releaseB == "" {
		releaseA, releaseB = "", ""
	}
	return cmp.Or(compareNumbers(epochA, epochB), compareRPMPart(versionA, versionB), compareRPMPart(releaseA, releaseB))
}

// rpmSegment is a kind of piece of a version. The kinds are in their sorting order.
type rpmSegment int

const (
	rpmTilde rpmSegment = iota
	rpmEnd
	rpmCaret
	rpmLetters
	rpmNumber
)

func nextRPMSegment(text string) (kind rpmSegment, segment, rest string) {
	_, text = span(text, func(c byte) bool { return !isDigit(c) && !isLetter(c) && c != '~' && c != '^' })
	switch {
	case text == "":
		return rpmEnd, "", ""
	case text[0] == '~':
		return rpmTilde, "", text[1:]
	case text[0] == '^':
		return rpmCaret, "", text[1:]
	case isDigit(text[0]):
		segment, rest = span(text, isDigit)
		return rpmNumber, segment, rest
	}
	segment, rest = span(text, isLetter)
	return rpmLetters, segment, rest
}

func compareRPMPart(a, b string) int {
	for a != "" || b != "" {
		kindA, segmentA, restA := nextRPMSegment(a)
		kindB, segmentB, restB := nextRPMSegment(b)
		compare := strings.Compare
		if kindA == rpmNumber {
			compare = compareNumbers
		}
		if order := cmp.Or(cmp.Compare(kindA, kindB), compare(segmentA, segmentB)); order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return 0
}

// condition is one part of a wanted version such as ">=1.2,<2".
type condition struct{ operator, version string }

func parseConditions(text string) ([]condition, error) {
	if text == "" {
		return nil, nil
	}
	var conditions []condition
	for _, part := range strings.Split(text, ",") {
		operator, version := span(strings.TrimSpace(part), func(c byte) bool { return strings.IndexByte("<>=!", c) >= 0 })
		version = strings.TrimSpace(version)
		switch operator {
		case "", "=", "==":
			operator = "=="
		case "<", "<=", ">", ">=", "!=":
		default:
			version = ""
		}
		if version == "" {
			return nil, fmt.Errorf("cannot read the version %q; write it as 1.2-3, 1.2* or >=1.2,<2", text)
		}
		conditions = append(conditions, condition{operator, version})
	}
	return conditions, nil
}

// holds passes over the epoch if the condition names none, unless ignoreEpoch says otherwise.
func (c condition) holds(version string, ignoreEpoch *bool, compare func(a, b string) int) bool {
	wanted := c.version
	if *cmp.Or(ignoreEpoch, new(wanted == withoutEpoch(wanted))) {
		version, wanted = withoutEpoch(version), withoutEpoch(wanted)
	}
	order := compare(version, wanted)
	if glob.Match(wanted, version) {
		order = 0
	}
	switch {
	case c.operator == "!=":
		return order != 0
	case order == 0:
		return strings.Contains(c.operator, "=")
	case order < 0:
		return c.operator[0] == '<'
	}
	return c.operator[0] == '>'
}
