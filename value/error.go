package value

import "fmt"

// Error is a mistake in something a user wrote.
type Error struct {
	Pos     Pos
	Message string
}

// Error returns "file:line: message", or the message alone if the position is unknown.
func (e *Error) Error() string {
	if e.Pos == (Pos{}) {
		return e.Message
	}
	return e.Pos.String() + ": " + e.Message
}

// Errorf returns an *Error at pos.
func Errorf(pos Pos, format string, args ...any) error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

// Relocate replaces the position of every entry and item in v.
func Relocate(v Value, move func(Pos) Pos) {
	switch v := v.(type) {
	case *List:
		for i := range v.origins {
			v.origins[i].pos = move(v.origins[i].pos)
		}
		for _, item := range v.Items {
			Relocate(item, move)
		}
	case *Map:
		for i := range v.entries {
			v.entries[i].Pos = move(v.entries[i].Pos)
			Relocate(v.entries[i].Value, move)
		}
	}
}
