package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

type keyValueParameters struct {
	named
	Key       string      `salt:"key"`
	Value     value.Value `salt:"value"`
	Pairs     *value.Map  `salt:"key_values"`
	Separator string      `salt:"separator"`
	ifNotFound
	ShowChanges   *bool `salt:"show_changes"`
	IgnoreMissing bool  `salt:"ignore_if_missing"`
	// Count is how many lines may have the key. Further ones are removed, unless it is negative.
	Count           *int   `salt:"count"`
	Uncomment       string `salt:"uncomment"`
	KeyIgnoreCase   bool   `salt:"key_ignore_case"`
	ValueIgnoreCase bool   `salt:"value_ignore_case"`
}

func keyvalue(_ context.Context, host *execution.Host, p keyValueParameters) (execution.Outcome, error) {
	if (p.Key != "" && p.Value != nil) == (p.Pairs.Len() > 0) {
		return execution.Outcome{}, errors.New("needs either key and value, or key_values")
	} else if p.Pairs.Len() == 0 {
		p.Pairs = value.NewMap()
		p.Pairs.Set(p.Key, p.Value)
	}
	if err := p.validate(); err != nil {
		return execution.Outcome{}, err
	}
	p.Separator = cmp.Or(p.Separator, "=")
	return edit{name: p.Name, missing: choose(p.IgnoreMissing, skip, fail), hide: !execution.UnlessOff(p.ShowChanges)}.apply(host, func(text string) (string, error) {
		lines, lacking := textfile.Lines(text), ""
		for _, pair := range p.Pairs.View() {
			key, setting := pair.KeyText(), value.Text(pair.Value)
			if _, scalar := pair.Text(); !scalar || strings.Contains(key+setting, "\n") {
				return "", fmt.Errorf("the value of %s must be one line of text", key)
			}
			var settled bool
			if lines, settled = p.set(lines, key, setting); !settled {
				lacking += key + p.Separator + setting + "\n"
			}
		}
		return p.add(textfile.Rejoin(text, lines), lacking), nil
	})
}

// set reports false if the key should be there and no line could take it.
func (p keyValueParameters) set(lines []string, key, setting string) (edited []string, settled bool) {
	room := *cmp.Or(p.Count, new(1))
	settled = room == 0
	for _, text := range lines {
		body := strings.TrimLeft(text, " \t")
		indent := text[:len(text)-len(body)]
		bare := strings.TrimLeft(body, p.Uncomment)
		current, hasKey := p.valueIn(bare, key)
		switch commented := bare != body; {
		case !hasKey, commented && room <= 0:
			edited = append(edited, text)
			continue
		case room == 0:
			continue
		case commented || !equal(current, strings.TrimSpace(setting), p.ValueIgnoreCase):
			text = indent + bare[:len(key)] + p.Separator + setting
		}
		edited, settled, room = append(edited, text), true, room-1
	}
	return edited, settled
}

func equal(a, b string, ignoreCase bool) bool { return a == b || ignoreCase && strings.EqualFold(a, b) }

// valueIn returns what a line sets a key to. Blanks around the separator do not count.
func (p keyValueParameters) valueIn(text, key string) (string, bool) {
	if len(text) < len(key) || !equal(text[:len(key)], key, p.KeyIgnoreCase) {
		return "", false
	}
	rest, separator := text[len(key):], strings.TrimSpace(p.Separator)
	current, separated := strings.CutPrefix(strings.TrimLeft(rest, " \t"), separator)
	return strings.TrimSpace(current), separated && (separator != "" || indentation(rest) != "")
}
