package syntax

import (
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

const (
	maxDepth      = 200
	maxTokens     = 1_000_000
	maxParameters = 1_000
	bytesPerToken = 40
)

// Error is a mistake in a template's text.
type Error struct {
	Line     int
	Message  string
	TooLarge bool // the text may be right, but is past a limit
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// fail and exceed unwind to Parse.
func fail(line int, format string, args ...any) {
	panic(&Error{Line: line, Message: fmt.Sprintf(format, args...)})
}

func exceed(line int, message string) { panic(&Error{Line: line, Message: message, TooLarge: true}) }

// Parse reads a template.
func Parse(text string, options Options) (template *Template, problem *Error) {
	defer func() {
		if caught := recover(); caught != nil {
			var ok bool
			if problem, ok = caught.(*Error); !ok {
				panic(caught)
			}
		}
	}()
	if len(text) > value.MaxFileSize {
		exceed(0, "larger than the limit of 16 MiB; split it into several files")
	}
	source := plaintext.Normalize(text)
	p := newParser(tokenize(source, options))
	template = &Template{Source: source, Size: int64(len(source) + bytesPerToken*len(p.tokens))}
	p.inScope(&template.Body, func() { template.Body.Nodes, _ = p.statements(token{}) })
	p.findHiddenNames()
	template.Blocks = p.blocks
	return template, nil
}

// IsPlain reports whether a template is only its own text.
func (t *Template) IsPlain() bool {
	if len(t.Body.Nodes) != 1 {
		return strings.TrimSpace(t.Source) == ""
	}
	only, ok := t.Body.Nodes[0].(*Text)
	return ok && len(only.Text) >= len(strings.TrimSuffix(t.Source, "\n"))
}

func tokenize(source string, options Options) []token {
	h, hasHeader := findHeader(source)
	if hasHeader {
		options = h.apply(source, options)
	}
	if !options.KeepTrailingNewline {
		source = strings.TrimSuffix(source, "\n")
	}
	l := newLexer(source, options)
	if hasHeader {
		l.emitData(h.start, 0, false)
		l.advanceTo(min(h.end, len(source)))
	}
	return l.lex()
}

type parser struct {
	tokens []token // the last is endOfFile, and is never passed
	pos    int
	depth  int
	inLoop bool

	scope      *scopeNotes
	scopes     []*scopeNotes
	macros     []*Macro // those being read, outermost first
	blocks     []*Block
	blockLines map[string]int
}

func newParser(tokens []token) *parser { return &parser{tokens: tokens, scope: &scopeNotes{}} }

func (p *parser) peek() *token { return &p.tokens[p.pos] }

func (p *parser) here() at { return at(p.peek().line) }

func (p *parser) next() token {
	t := *p.peek()
	if t.kind != endOfFile {
		p.pos++
	}
	return t
}

// is reports whether a token is the given word or operator.
func (t *token) is(text string) bool {
	return (t.kind == word || t.kind == operator) && t.text == text
}

func (p *parser) sees(text string) bool { return p.peek().is(text) }

func (p *parser) seesAny(texts ...string) bool {
	t := p.peek()
	return (t.kind == word || t.kind == operator) && slices.Contains(texts, t.text)
}

func (p *parser) skip(text string) bool {
	seen := p.sees(text)
	if seen {
		p.pos++
	}
	return seen
}

// secondIs looks one token further ahead than sees.
func (p *parser) secondIs(text string) bool {
	return p.peek().kind != endOfFile && p.tokens[p.pos+1].is(text)
}

func (p *parser) skipPair(first, second string) bool {
	seen := p.sees(first) && p.secondIs(second)
	if seen {
		p.pos += 2
	}
	return seen
}

func (p *parser) expect(text string) {
	if !p.skip(text) {
		p.unexpected("`" + text + "`")
	}
}

func (p *parser) expectKind(kind tokenKind) token {
	if p.peek().kind != kind && kind == word {
		p.unexpected("a name")
	} else if p.peek().kind != kind {
		p.unexpected("the end of the tag")
	}
	return p.next()
}

func (p *parser) unexpected(wanted string) {
	found := "`" + p.peek().text + "`"
	switch p.peek().kind {
	case literal:
		found = p.peek().value.TypeName()
	case endOfFile:
		found = "the end of the file"
	default:
	}
	fail(p.here().Line(), "expected %s, found %s", wanted, found)
}

// deeper counts one level of nesting. The caller restores p.depth.
func (p *parser) deeper() {
	if p.depth++; p.depth > maxDepth {
		exceed(p.here().Line(), "nested deeper than the limit of 200 levels")
	}
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

// separated reads items up to a closing bracket. A comma may follow the last.
func (p *parser) separated(closer string, item func()) {
	for !p.skip(closer) {
		item()
		if !p.sees(closer) && !p.skip(",") {
			p.unexpected("`,` or `" + closer + "`")
		}
	}
}
