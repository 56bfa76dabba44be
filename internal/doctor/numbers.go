package doctor

import (
	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/value"
)

// isMode matches the keys under which a leading zero is dropped on purpose.
var isMode = lazy.Regexp(`(?i)mode|mask|perm`)

// checkNumbers finds the unquoted values in pillar or grains that a template would print differently.
// Unlike a setting, these have no type of their own that would keep them as text.
func (e *Exam) checkNumbers(file, key string, n *outline.Node) {
	for _, child := range n.Children {
		if child.Item {
			e.checkNumbers(file, key, child)
		} else {
			e.checkNumbers(file, child.Key, child)
		}
	}
	if loss := lossOf(key, n.Text); loss != "" {
		switch n.Entry(file).Value.(type) {
		case value.Int, value.Float:
			e.addIn(file, n.Place, Warning, Number, "as in Salt, this is read as a number, "+loss)
		}
	}
}

var (
	base60       = lazy.Regexp(`^\d+(:\d\d?)+$`)
	trailingZero = lazy.Regexp(`^\d+\.\d+0$`)
	leadingZero  = lazy.Regexp(`^0\d+$`)
)

func lossOf(key, text string) string {
	switch {
	case base60().MatchString(text):
		return "in base 60: 22:22 becomes 1342"
	case trailingZero().MatchString(text):
		return "without its last zero: 1.10 becomes 1.1"
	case leadingZero().MatchString(text) && !isMode().MatchString(key):
		return "without its first zero: 0123 becomes 123"
	}
	return ""
}

// CheckGrains checks the numbers among custom grains, which may come from several files.
func (e *Exam) CheckGrains(grains *value.Map) {
	for grain := range grains.All() {
		alone := value.NewMap()
		alone.SetEntry(grain)
		e.checkNumbers(grain.Pos.File, "", outline.FromValue(alone))
	}
}
