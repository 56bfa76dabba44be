package render

import (
	"errors"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

const longestShownLine = 200

// Error is a failure to render.
type Error struct {
	Pos     value.Pos
	Message string
	// Line is the text at Pos as it was written. In a pillar file it may be a secret.
	Line string

	// detail, if set, is the whole text, with the imports that led to Pos.
	detail string
}

func (e *Error) Error() string {
	if e.detail != "" {
		return e.detail
	}
	text := (&value.Error{Pos: e.Pos, Message: e.Message}).Error()
	if e.Line != "" {
		text += "\n    " + e.Line
	}
	return text
}

// explain adds the line's text to an error that has a position. The result does not wrap the cause,
// so that a missing import does not pass for a missing SLS.
func (j *job) explain(err error) error {
	var (
		inTemplate *jinja.Error
		located    *value.Error
	)
	if errors.As(err, &inTemplate) {
		return &Error{Pos: inTemplate.Pos, Message: inTemplate.Message, Line: inTemplate.Text, detail: inTemplate.Error()}
	}
	if !errors.As(err, &located) {
		return err
	}
	return &Error{Pos: located.Pos, Message: located.Message, Line: shown(lineOf(j.sources[located.Pos.File], located.Pos.Line))}
}

func lineOf(text string, number int) string {
	for line := range strings.Lines(plaintext.Normalize(text)) {
		if number--; number == 0 {
			return line
		}
	}
	return ""
}

func shown(line string) string {
	if line = strings.TrimSpace(line); len(line) > longestShownLine {
		line = strings.ToValidUTF8(line[:longestShownLine], "") + "..."
	}
	return strings.ToValidUTF8(line, "\ufffd")
}
