package reaction

import (
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/guard"
	"github.com/natron-fleet/natron/value"
)

// declaration is one call as it is written.
type declaration struct {
	id, client, function string
	pos                  value.Pos
	settings             *value.Map
	guard                *guard.Guard
}

func (d declaration) sortName() string {
	if name, ok := d.settings.Get("name"); ok {
		return d.client + value.Text(name) + d.function
	}
	return d.client + d.id + d.function
}

// declarations reads the calls under an ID.
func declarations(b block) (declared []declaration, err error) {
	body, ok := b.Value.(*value.Map)
	if name, short := b.Value.(value.String); short {
		body = value.NewMap()
		body.SetEntry(value.Entry{Key: name, Value: value.NewList(), Pos: b.Pos})
	} else if !ok {
		return nil, value.Errorf(b.Pos, "%s must hold a call such as `local.state.apply:`, not %s", b.KeyText(), b.Value.TypeName())
	}
	for entry := range body.All() {
		d := declaration{id: b.KeyText(), pos: entry.Pos, settings: value.NewMap(), guard: b.guard}
		d.client, d.function, _ = strings.Cut(entry.KeyText(), ".")
		if err := d.readItems(entry); err != nil {
			return nil, err
		}
		declared = append(declared, d)
	}
	return declared, nil
}

func (d *declaration) readItems(entry value.Entry) error {
	if _, ok := entry.Value.(*value.List); !ok {
		return value.Errorf(d.pos, "%s takes a list, not %s: start each line under it with `- `", entry.KeyText(), entry.Value.TypeName())
	}
	for _, item := range entry.Items() {
		if function, ok := item.Value.(value.String); ok && d.function == "" {
			d.function = string(function)
		} else if err := addPairs(d.settings, item, entry.KeyText()); err != nil {
			return err
		}
	}
	if d.function == "" {
		return value.Errorf(d.pos, "%s names no function, as `local.state.apply` does", entry.KeyText())
	}
	return nil
}

// addPairs refuses a second value for a name, so that a name from an event cannot replace the author's.
func addPairs(to *value.Map, item value.Entry, under string) error {
	pairs, ok := item.Value.(*value.Map)
	if !ok {
		return value.Errorf(item.Pos, "each item under %s must be `name: value`, not %s", under, item.Value.TypeName())
	}
	for pair := range pairs.All() {
		if _, repeated := to.Lookup(pair.Key); repeated {
			return value.Errorf(pair.Pos, "%s is given twice under %s; keep one", pair.KeyText(), under)
		}
		to.SetEntry(pair)
	}
	return nil
}
