package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

type tokenKind uint8

const (
	endOfFile tokenKind = iota
	data
	printStart
	printEnd
	tagStart
	tagEnd
	word
	operator
	literal
)

type token struct {
	kind  tokenKind
	line  int32
	text  string
	value value.Value // of a literal
}

type lexer struct {
	Options
	source    string
	pos, line int
	tokens    []token
	openers   [3]opener
}

// opener remembers where a delimiter next occurs, so that no text is searched twice.
type opener struct {
	text string
	next int
}

const usualTokensInTag = 12

func newLexer(source string, options Options) *lexer {
	o := options.withDefaults()
	tags := strings.Count(source, o.BlockStart) + strings.Count(source, o.VariableStart)
	return &lexer{
		Options: o, source: source, line: 1,
		tokens:  make([]token, 0, min(tags*usualTokensInTag+2, maxTokens/8)),
		openers: [3]opener{{o.BlockStart, -1}, {o.VariableStart, -1}, {o.CommentStart, -1}},
	}
}

func (l *lexer) rest() string { return l.source[l.pos:] }

func (l *lexer) advanceTo(pos int) {
	l.line += strings.Count(l.source[l.pos:pos], "\n")
	l.pos = pos
}

func (l *lexer) emit(kind tokenKind, text string, v value.Value) {
	if len(l.tokens) >= maxTokens {
		exceed(l.line, "more than the limit of 1,000,000 words and symbols in tags; split the template into several files")
	}
	l.tokens = append(l.tokens, token{kind, int32(l.line), text, v})
}

func (l *lexer) finish() []token { return append(l.tokens, token{line: int32(l.line)}) }

// skipSpace returns the position of the first character from pos on that is no blank.
func (l *lexer) skipSpace(pos int) int {
	return len(l.source) - len(strings.TrimLeftFunc(l.source[pos:], unicode.IsSpace))
}

func (l *lexer) lex() []token {
	for {
		start, delimiter := l.nextOpener()
		if delimiter == "" {
			l.emitData(len(l.source), 0, false)
			return l.finish()
		}
		sign, inside := l.signAt(start + len(delimiter))
		l.emitData(start, sign, delimiter != l.VariableStart)
		l.advanceTo(inside)
		switch delimiter {
		case l.CommentStart:
			l.lexComment()
		case l.VariableStart:
			l.emit(printStart, delimiter, nil)
			l.lexTag(printEnd, l.VariableEnd)
		default:
			if end, ok := l.wholeTag(inside, "raw", false); ok {
				l.lexRaw(end)
			} else {
				l.emit(tagStart, delimiter, nil)
				l.lexTag(tagEnd, l.BlockEnd)
			}
		}
	}
}

// nextOpener finds the nearest opening delimiter, and the longest if several start there.
func (l *lexer) nextOpener() (start int, delimiter string) {
	start = len(l.source)
	for i := range l.openers {
		o := &l.openers[i]
		if o.next < l.pos {
			if o.next = strings.Index(l.rest(), o.text) + l.pos; o.next < l.pos {
				o.next = len(l.source) + 1
			}
		}
		if o.next < start || (o.next == start && len(o.text) > len(delimiter)) {
			start, delimiter = o.next, o.text
		}
	}
	return start, delimiter
}

// signAt reads the - or + that controls whitespace, if there is one.
func (l *lexer) signAt(pos int) (sign byte, after int) {
	if pos < len(l.source) && (l.source[pos] == '-' || l.source[pos] == '+') {
		return l.source[pos], pos + 1
	}
	return 0, pos
}

// emitData emits the text up to end, less the blanks that the tag there removes.
func (l *lexer) emitData(end int, sign byte, beforeBlock bool) {
	text := l.source[l.pos:end]
	if sign == '-' {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	} else if sign == 0 && beforeBlock && l.LstripBlocks {
		lineStart := strings.LastIndexByte(text, '\n') + 1
		startsLine := lineStart > 0 || l.pos == 0 || l.source[l.pos-1] == '\n'
		if startsLine && strings.TrimSpace(text[lineStart:]) == "" {
			text = text[:lineStart]
		}
	}
	if text != "" {
		l.emit(data, text, nil)
	}
	l.advanceTo(end)
}

// closerAt matches a closing delimiter at pos, and returns the position after the blanks that it removes.
func (l *lexer) closerAt(pos int, delimiter string, trims bool) (int, bool) {
	sign, end := l.signAt(pos)
	if strings.HasPrefix(l.source[pos:], delimiter) { // it may itself start with a sign, as --> does
		sign, end = 0, pos
	}
	if !strings.HasPrefix(l.source[end:], delimiter) || (sign == '+' && delimiter == l.VariableEnd) {
		return 0, false
	}
	end += len(delimiter)
	if sign == '-' {
		end = l.skipSpace(end)
	} else if sign == 0 && trims && l.TrimBlocks && strings.HasPrefix(l.source[end:], "\n") {
		end++
	}
	return end, true
}

// wholeTag matches the rest of a tag that holds only name.
func (l *lexer) wholeTag(pos int, name string, trims bool) (int, bool) {
	if pos = l.skipSpace(pos); !strings.HasPrefix(l.source[pos:], name) {
		return 0, false
	}
	return l.closerAt(l.skipSpace(pos+len(name)), l.BlockEnd, trims)
}

func (l *lexer) lexComment() {
	length := strings.Index(l.rest(), l.CommentEnd)
	if length < 0 {
		fail(l.line, "this comment is never closed; add `%s`, or put text such as ${#name} between `raw` and `endraw` tags", l.CommentEnd)
	}
	end, ok := l.closerAt(l.pos+max(length-1, 0), l.CommentEnd, true)
	if !ok {
		end, _ = l.closerAt(l.pos+length, l.CommentEnd, true)
	}
	l.advanceTo(max(end, l.pos+length+len(l.CommentEnd)))
}

func (l *lexer) lexRaw(start int) {
	for from := start; ; {
		offset := strings.Index(l.source[from:], l.BlockStart)
		if offset < 0 {
			fail(l.line, "this `raw` is never closed; add `endraw`")
		}
		sign, inside := l.signAt(from + offset + len(l.BlockStart))
		if end, ok := l.wholeTag(inside, "endraw", true); ok {
			l.advanceTo(start)
			l.emitData(from+offset, sign, true)
			l.advanceTo(end)
			return
		}
		from += offset + 1
	}
}

// lexTag reads up to the closing delimiter, which does not count inside brackets.
func (l *lexer) lexTag(kind tokenKind, closer string) {
	var awaited []byte
	for firstLine := l.line; ; {
		if l.advanceTo(l.skipSpace(l.pos)); l.pos == len(l.source) {
			fail(firstLine, "this tag is never closed; add `%s`", closer)
		}
		if len(awaited) == 0 {
			if end, ok := l.closerAt(l.pos, closer, kind == tagEnd); ok {
				l.emit(kind, closer, nil)
				l.advanceTo(end)
				return
			}
		}
		switch r, _ := utf8.DecodeRuneInString(l.rest()); {
		case r == '\'' || r == '"':
			l.lexString()
		case r >= '0' && r <= '9':
			l.lexNumber()
		case r == '_' || unicode.IsLetter(r):
			l.lexWord()
		default:
			awaited = l.balance(awaited, l.lexOperator(r))
		}
	}
}

func (l *lexer) lexWord() {
	length := len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), func(r rune) bool {
		return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || (r >= utf8.RuneSelf && unicode.IsMark(r))
	}))
	l.emit(word, l.rest()[:length], nil)
	l.pos += length
}

func (l *lexer) lexOperator(first rune) string {
	text := l.rest()[:min(2, len(l.rest()))]
	switch text {
	case "//", "**", "==", "!=", "<=", ">=":
	default:
		if first == utf8.RuneError {
			fail(l.line, "this tag is not UTF-8; save the file as UTF-8")
		} else if !strings.ContainsRune("+-/*%~[](){}<>=.:|,", first) {
			fail(l.line, "unexpected character %q inside a tag", first)
		}
		text = text[:1]
	}
	l.emit(operator, text, nil)
	l.pos += len(text)
	return text
}

func (l *lexer) balance(awaited []byte, operator string) []byte {
	const opening, closing = "([{", ")]}"
	if i := strings.IndexByte(opening, operator[0]); i >= 0 {
		return append(awaited, closing[i])
	}
	last := len(awaited) - 1
	switch {
	case strings.IndexByte(closing, operator[0]) < 0:
		return awaited
	case last < 0:
		fail(l.line, "unexpected `%s`, which closes nothing", operator)
	case awaited[last] != operator[0]:
		fail(l.line, "unexpected `%s`; expected `%c`", operator, awaited[last])
	}
	return awaited[:last]
}
