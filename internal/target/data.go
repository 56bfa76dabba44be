package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// maxSteps bounds a path, every split of which is tried.
const maxSteps = 32

// dataTarget is PATH:PATTERN. The pattern may hold the delimiter too, so any of them may be the split.
type dataTarget struct {
	delimiter string
	steps     []string
	// tails[i] is the steps from i on, read as a pattern.
	tails []tail
}

type tail struct {
	text string
	// matches is nil if the text is not a regular expression.
	matches matcher
}

func (c *compiler) data(kind, text, delimiter string) (test, error) {
	d := &dataTarget{delimiter: delimiter, steps: strings.Split(text, delimiter)}
	if len(d.steps) < 2 || len(d.steps) > maxSteps {
		return nil, fmt.Errorf("a %s target is written NAME%sPATTERN, in 2 to %d parts", kind, delimiter, maxSteps)
	}
	if err := d.compileTails(kind); err != nil {
		return nil, err
	}
	onPillar := strings.HasPrefix(kind, "pillar")
	if c.usesPillar = c.usesPillar || onPillar; !onPillar {
		c.grains = append(c.grains, d.steps[0])
	}
	return func(m Minion) (bool, error) {
		s, data := search{dataTarget: d}, m.Grains
		if onPillar {
			data = m.Pillar
		}
		found := s.bySplit(data, 0)
		return found, s.err
	}, nil
}

// compileTails fails only if no split leaves a valid pattern, as in os:(?:a|b) the last does not.
func (d *dataTarget) compileTails(kind string) error {
	d.tails = make([]tail, len(d.steps))
	var problem error
	usable := false
	for i := len(d.steps) - 1; i >= 0; i-- {
		t := &d.tails[i]
		t.text = strings.Join(d.steps[i:], d.delimiter)
		switch {
		case i == 0:
			continue
		case strings.HasSuffix(kind, "_pcre"):
			t.matches, problem = regexpMatcher(t.text, true)
		case strings.HasSuffix(kind, "_exact"):
			t.matches = exactMatcher(strings.ToLower(t.text))
		default:
			t.matches = globMatcher(strings.ToLower(t.text))
		}
		usable = usable || problem == nil
	}
	if usable {
		return nil
	}
	return problem
}

// search is one match of a dataTarget. Its methods take the index of the first step still to match.
type search struct {
	*dataTarget
	err error
	// tried keeps the work polynomial, since many splits lead to the same mapping.
	tried map[visit]bool
}

type visit struct {
	mapping *value.Map
	from    int
}

func (s *search) bySplit(data *value.Map, from int) bool {
	for split := len(s.steps) - 1; split > from; split-- {
		whole := s.tails[from].text
		path := whole[:len(whole)-len(s.tails[split].text)-len(s.delimiter)]
		if path == "*" {
			return s.inMapping(data, from)
		}
		if found, ok := value.Traverse(data, path, s.delimiter); ok && s.inValue(found, split) {
			return true
		}
	}
	return false
}

func (s *search) inValue(v value.Value, from int) bool {
	switch v := v.(type) {
	case *value.Map:
		return v.Len() > 0 && s.inMapping(v, from)
	case *value.List:
		for _, item := range v.Items {
			if inner, ok := item.(*value.Map); ok && s.inMapping(inner, from) || s.asText(item, from) {
				return true
			}
		}
		return false
	}
	return s.asText(v, from)
}

// inMapping matches the name of a key, *, a further path, or after a step of * any value at any depth.
func (s *search) inMapping(m *value.Map, from int) bool {
	anyKey := s.steps[from] == "*" && from+1 < len(s.steps)
	if anyKey {
		from++
	}
	if s.tails[from].text == "*" {
		return true
	}
	if _, ok := m.Get(s.tails[from].text); ok {
		return true
	}
	if from+1 < len(s.steps) && s.isNew(m, from) && s.bySplit(m, from) {
		return true
	}
	if anyKey {
		for _, e := range m.View() {
			// Here Salt does not look inside the mappings of a list.
			if list, ok := e.Value.(*value.List); ok {
				if slices.ContainsFunc(list.Items, func(item value.Value) bool { return s.asText(item, from) }) {
					return true
				}
			} else if s.inValue(e.Value, from) {
				return true
			}
		}
	}
	return false
}

func (s *search) isNew(m *value.Map, from int) bool {
	if s.tried[visit{m, from}] {
		return false
	}
	if s.tried == nil {
		s.tried = map[visit]bool{}
	}
	s.tried[visit{m, from}] = true
	return true
}

func (s *search) asText(v value.Value, from int) bool {
	if s.err != nil || s.tails[from].matches == nil {
		return false
	}
	var found bool
	found, s.err = s.tails[from].matches(strings.ToLower(value.Text(v)))
	return found
}
