package translate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/natron-fleet/natron/value"
)

const suggestions = 3

// SameName compares names without regard to case, spacing and punctuation.
func SameName(a, b string) bool {
	plain := strings.Join(wordsOf(a), "")
	return plain != "" && plain == strings.Join(wordsOf(b), "")
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// NearestNames returns the few names that are most like a wanted one. Those that start with the same
// word come first, so that a retired Ubuntu leads to the current ones.
func NearestNames(wanted string, names []string) []string {
	words := wordsOf(wanted[:min(len(wanted), 200)])
	distance := func(name string) float64 {
		theirs := wordsOf(name)
		a, b := strings.Join(words, " "), strings.Join(theirs, " ")
		d := float64(levenshtein.ComputeDistance(a, b)) / float64(max(len(a), len(b), 1))
		if len(words) > 0 && len(theirs) > 0 && words[0] == theirs[0] {
			d--
		}
		return d
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	return names[:min(len(names), suggestions)]
}

// Size is a kind of server, as far as it matters in choosing another.
type Size struct {
	Name, Arch  string
	CPUs        int
	MemoryGB    float64
	HourlyPrice float64
}

// String describes a size in a suggestion.
func (s Size) String() string {
	return fmt.Sprintf("%s (%s, %d vCPU, %g GB)", s.Name, s.Arch, s.CPUs, s.MemoryGB)
}

// NearestSizes describes the few current sizes that are most like a wanted one: by architecture,
// memory and price if its memory is known, else by name, and with no name the cheapest.
func NearestSizes(wanted Size, current []Size) []string {
	var names []string
	for _, size := range current {
		names = append(names, size.Name)
	}
	names = NearestNames(wanted.Name, names)
	distance := func(s Size) float64 {
		switch {
		case wanted.MemoryGB > 0 && s.Arch != wanted.Arch:
			return math.Inf(1)
		case wanted.MemoryGB > 0:
			return math.Round(math.Abs(math.Log2(s.MemoryGB / wanted.MemoryGB)))
		case wanted.Name == "":
			return 0
		case slices.Contains(names, s.Name):
			return float64(slices.Index(names, s.Name))
		}
		return math.Inf(1)
	}
	sizes := slices.SortedFunc(slices.Values(current), func(a, b Size) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a.HourlyPrice, b.HourlyPrice), cmp.Compare(a.Name, b.Name))
	})
	return Texts(sizes[:min(len(sizes), suggestions)])
}

// Try ends an error with what to use instead.
func Try(choices []string) string {
	switch last := len(choices) - 1; last {
	case -1:
		return "there are none to choose from"
	case 0:
		return "try " + choices[0]
	default:
		return "try " + strings.Join(choices[:last], ", ") + " or " + choices[last]
	}
}

// Pick returns the one item that a word names, by id or else by name.
func Pick[T any](word Word, what string, items []T, identify func(T) (id, name string)) (T, error) {
	var none, found T
	var names, ids []string
	for _, item := range items {
		id, name := identify(item)
		if id == word.Text {
			return item, nil
		}
		if names = append(names, name); name == word.Text {
			found, ids = item, append(ids, id)
		}
	}
	switch len(ids) {
	case 0:
		return none, value.Errorf(word.Pos, "there is no %s called %q; %s", what, word.Text, Try(NearestNames(word.Text, names)))
	case 1:
		return found, nil
	}
	return none, value.Errorf(word.Pos, "more than one %s is called %q; give its id: %s", what, word.Text, strings.Join(ids, ", "))
}
