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
