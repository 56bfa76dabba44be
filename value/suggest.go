package value

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Suggest returns the known name that name is most likely a misspelling of.
// It reports false for a name that is known, or close to none.
func Suggest(name string, known []string) (string, bool) {
	if slices.Contains(known, name) {
		return "", false
	}
	best, fewest, found := "", 0, false
	name = foldName(name)
	for _, candidate := range known {
		if slips, near := countSlips(name, foldName(candidate)); near && (!found || slips < fewest) {
			best, fewest, found = candidate, slips, true
		}
	}
	return best, found
}

// CheckNames looks for unknown keys in m. A near miss of a known name is an error, or a warning if
// strict is false. Any other unknown name is a warning.
func CheckNames(m *Map, known []string, strict bool) (warnings []string, err error) {
	for _, e := range m.View() {
		name := e.KeyText()
		if slices.Contains(known, name) {
			continue
		}
		problem := Error{e.Pos, fmt.Sprintf("unknown setting %q", name)}
		if meant, ok := Suggest(name, known); ok {
			problem.Message += fmt.Sprintf("; did you mean %q?", meant)
			if strict {
				problem.Message += " (`strict: False` makes this a warning)"
				return warnings, &problem
			}
		}
		warnings = append(warnings, problem.Error())
	}
	return warnings, nil
}

func foldName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// countSlips returns how many typing mistakes separate two names, and whether that is few enough for
// one to be the other misspelt. Short words are close to many others, so they get less room.
func countSlips(a, b string) (int, bool) {
	longer, gap := max(len(a), len(b)), max(len(a)-len(b), len(b)-len(a))
	switch {
	case a == b:
		return 0, true
	case gap > 2:
		return 0, false
	case gap == 0 && differsBySwap(a, b):
		return 1, true
	case longer < 4, longer == 4 && gap == 0:
		return 0, false
	}
	allowed := 1
	if longer >= 12 {
		allowed = 2
	}
	slips := levenshtein.ComputeDistance(a, b)
	return slips, slips <= allowed && !differsByNumber(a, b)
}

// differsBySwap reports whether two names of one length differ by two neighbours changing places.
func differsBySwap(a, b string) bool {
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

// differsByNumber tells ipv4_address and ipv6_address apart from a misspelling.
func differsByNumber(a, b string) bool {
	return slices.Equal(strings.FieldsFunc(a, unicode.IsDigit), strings.FieldsFunc(b, unicode.IsDigit)) &&
		strings.ContainsFunc(a, unicode.IsDigit) && strings.ContainsFunc(b, unicode.IsDigit)
}
