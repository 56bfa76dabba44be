package pyregexp

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	noAtom   = -1
	maxDepth = 200
)

// translator rewrites a Python pattern in the engine's dialect, which is .NET's. It drops the names
// of groups, since .NET numbers named groups last, and lets through none of .NET's own syntax.
type translator struct {
	rest   string
	out    []byte
	flags  Flags
	atom   int // where in out the item starts that a repeat would apply to
	open   []openGroup
	groups int
	names  map[string]int
}

type openGroup struct {
	start int
	flags Flags // those outside it
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) nextRune() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	if r == utf8.RuneError && size == 1 {
		r = strayBytes + rune(t.rest[0])
	}
	t.rest = t.rest[size:]
	return r
}

func (t *translator) item(text string) { t.atom, t.out = len(t.out), append(t.out, text...) }

func (t *translator) mark(text string) { t.atom, t.out = noAtom, append(t.out, text...) }

func (t *translator) translate() (err error) {
	for t.rest != "" && err == nil {
		switch r := t.nextRune(); {
		case t.flags&Verbose != 0 && r == '#':
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		case t.flags&Verbose != 0 && r < utf8.RuneSelf && unicode.IsSpace(r):
		case r == '\\':
			err = t.escape()
		case r == '[':
			err = t.class()
		case r == '(':
			err = t.openGroup()
		case r == ')':
			err = t.closeGroup()
		case r == '*' || r == '+' || r == '?':
			err = t.repeat(string(r))
		case r == '{':
			err = t.braces()
		case r == '^' || r == '$' || r == '|':
			t.mark(string(r))
		case r == '.':
			t.item(".")
		default:
			t.item(literal(r))
		}
	}
	if err == nil && len(t.open) > 0 {
		return errors.New("a ( is never closed")
	}
	return err
}

// braces reads {m,n}. Anything else in braces is plain text.
func (t *translator) braces() error {
	bounds := t.rest[:len(t.rest)-len(strings.TrimLeft(t.rest, "0123456789,"))]
	if bounds == "" || strings.Count(bounds, ",") > 1 || !t.skip(bounds+"}") {
		t.item(literal('{'))
		return nil
	}
	if bounds[0] == ',' {
		bounds = "0" + bounds
	}
	return t.repeat("{" + bounds + "}")
}

func (t *translator) repeat(text string) error {
	start := t.atom
	if start == noAtom {
		return errors.New("there is nothing to repeat; for any text write .*, and for the sign itself put a backslash before it")
	}
	if t.mark(text); t.skip("?") {
		t.mark("?")
	} else if t.skip("+") {
		t.out = append(slices.Insert(t.out, start, []byte("(?>")...), ')')
	}
	return nil
}

func (t *translator) push(text string) error {
	if len(t.open) >= maxDepth {
		return errors.New("groups are nested deeper than the limit of 200 levels")
	}
	t.open = append(t.open, openGroup{len(t.out), t.flags})
	t.mark(text)
	return nil
}

func (t *translator) closeGroup() error {
	if len(t.open) == 0 {
		return errors.New("a ) closes nothing")
	}
	group := t.open[len(t.open)-1]
	t.out, t.open = append(t.out, ')'), t.open[:len(t.open)-1]
	t.atom, t.flags = group.start, group.flags
	return nil
}

// until takes the text before a closing sign.
func (t *translator) until(closer string) (text string, closed bool) {
	text, t.rest, closed = strings.Cut(t.rest, closer)
	return text, closed
}

func (t *translator) openGroup() error {
	if !t.skip("?") {
		t.groups++
		return t.push("(")
	}
	for _, kind := range []string{":", "=", "!", "<=", "<!", ">"} {
		if t.skip(kind) {
			return t.push("(?" + kind)
		}
	}
	switch {
	case t.skip("P<"):
		return t.namedGroup()
	case t.skip("#"):
		if _, closed := t.until(")"); !closed {
			return errors.New("a comment is never closed")
		}
		return nil
	case t.skip("P="):
		name, _ := t.until(")")
		return t.backReference(t.names[name])
	case t.skip("("):
		name, _ := t.until(")")
		if number, ok := groupNumber(name, t.names); ok && number > 0 && number <= t.groups {
			return t.push("(?(" + strconv.Itoa(number) + ")")
		}
		return errors.New("a condition names no group")
	}
	return t.flagGroup()
}

func (t *translator) namedGroup() error {
	name, closed := t.until(">")
	first, _ := utf8.DecodeRuneInString(name)
	isName := name != "" && !unicode.IsDigit(first) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if !closed || !isName || t.names[name] != 0 {
		return errors.New("a group's name is malformed or repeated; write (?P<name>...)")
	}
	if t.names == nil {
		t.names = map[string]int{}
	}
	t.groups++
	t.names[name] = t.groups
	return t.push("(")
}

func (t *translator) backReference(group int) error {
	if group < 1 || group > t.groups {
		return errors.New("a back-reference names no earlier group")
	}
	t.item(`\k<` + strconv.Itoa(group) + ">")
	return nil
}

// flagGroup reads (?i) or (?i-s:...). Python before 3.11 took the first kind anywhere, and so does this.
func (t *translator) flagGroup() error {
	flags, turnOff := t.flags, false
	for t.rest != "" {
		letter := t.nextRune()
		flag, isFlag := FlagNamed(string(letter))
		switch {
		case letter == ')' && !turnOff:
			t.flags = flags
			for i := range t.open {
				t.open[i].flags |= flags
			}
			return nil
		case letter == ':':
			err := t.push("(?" + flags.letters() + ":")
			t.flags = flags
			return err
		case letter == '-' && !turnOff:
			turnOff = true
		case !isFlag || unicode.IsUpper(letter):
			t.rest = ""
		case turnOff:
			flags &^= flag
		default:
			flags |= flag
		}
	}
	return errors.New("(? starts no kind of group that Python has; a named one is written (?P<name>...)")
}

// letters spells the flags that the engine deals with, turning the others of them off.
func (f Flags) letters() string {
	on, off := "", "-"
	for i, flag := range []Flags{IgnoreCase, Multiline, DotAll} {
		if f&flag != 0 {
			on += "ims"[i : i+1]
		} else {
			off += "ims"[i : i+1]
		}
	}
	return on + strings.TrimSuffix(off, "-")
}
