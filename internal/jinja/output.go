package jinja

import (
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// Lines maps the lines of a render's output to the templates that wrote them.
type Lines struct {
	origins []origin
	settled bool // the last line has more than blanks
}

type origin struct {
	file *string
	line int
}

const originSize = 16

// Source returns where the first word of an output line was written, counting from 1. For the output
// of a macro or a set block, that is the line that printed it. A line past the end counts as the last.
func (l *Lines) Source(line int) value.Pos {
	if len(l.origins) == 0 {
		return value.Pos{}
	}
	from := l.origins[min(max(line, 1), len(l.origins))-1]
	return value.Pos{File: *from.file, Line: from.line}
}

// note records text that was written at from. Each line of literal text stands on a line of its own.
func (l *Lines) note(text string, from origin, isLiteral bool) {
	if len(l.origins) == 0 {
		l.origins = append(l.origins, from)
	}
	for more := true; more; {
		var line string
		line, text, more = strings.Cut(text, "\n")
		if !l.settled && strings.TrimLeft(line, " \t") != "" {
			l.origins[len(l.origins)-1], l.settled = from, true
		}
		if more {
			if isLiteral {
				from.line++
			}
			l.origins, l.settled = append(l.origins, from), false
		}
	}
}

// buffer collects the output of a render, or of a part of it whose text becomes a value.
type buffer struct {
	text  strings.Builder
	lines *Lines
	outer *buffer
	// muted is set from an extends tag on, when the child's own text no longer counts.
	muted bool
}

func (b *buffer) size() int64 {
	size := int64(b.text.Len())
	if b.lines != nil {
		size += python.Times(len(b.lines.origins), originSize)
	}
	return size
}

func (r *renderer) write(text string, isLiteral bool) {
	r.Spend(int64(len(text)))
	if r.out.lines != nil {
		r.Spend(python.Times(strings.Count(text, "\n"), originSize))
		r.out.lines.note(text, origin{r.file.label, r.line}, isLiteral)
	}
	r.out.text.WriteString(text)
}

// capture returns what run writes.
func (r *renderer) capture(run func()) value.Value {
	out := &buffer{outer: r.out}
	r.out = out
	run()
	r.out = out.outer
	r.Spend(out.size())
	if r.env.Guard == nil {
		return r.captured(out.text.String())
	}
	return r.remember(r.captured(r.env.Guard.Reveal(out.text.String())), out.text.String())
}

func (r *renderer) captured(text string) value.Value {
	if r.escaping {
		return python.Markup(text)
	}
	return value.String(text)
}

func (r *renderer) print(node *syntax.Print) {
	v := r.eval(node.Value)
	r.line = node.Line()
	if r.escaping {
		v = r.Escape(v)
	}
	switch node.Value.(type) {
	case *syntax.Attribute, *syntax.Index:
		// An empty field keeps its place in a list. Other expressions are often meant to print nothing.
		if r.env.Guard != nil {
			r.write(r.masked(v), false)
			return
		}
	}
	r.write(r.shown(v), false)
}
