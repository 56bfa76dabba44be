package value

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value/plaintext"
)

// ParseWrittenYAML is ParseYAML for a file that a person wrote. It also refuses unquoted text in which a
// character only looks like a space, a quote or a dash, as pasting from a web page leaves them: YAML
// would silently give such a file other values or another shape. If the context has a share of a
// Budget, that pays for the copies of aliases.
func ParseWrittenYAML(ctx context.Context, file string, data []byte) (Value, error) {
	return ParseRenderedYAML(ctx, file, data, everyLine)
}

// ParseRenderedYAML is ParseWrittenYAML for a text of which a template printed parts. It asks typed about
// each line that has a lookalike, and refuses that only if a person typed it.
func ParseRenderedYAML(ctx context.Context, file string, data []byte, typed func(line int) bool) (Value, error) {
	return (&builder{ctx: ctx, file: file, typed: typed}).parse(data)
}

func everyLine(int) bool { return true }

// ReadWrittenYAML is to ReadYAML what ParseWrittenYAML is to ParseYAML.
func ReadWrittenYAML(path string) (*Map, error) {
	return (&builder{ctx: context.Background(), file: path, typed: everyLine}).read()
}

// ParseWrittenJSON is ParseJSON for a file that a person wrote. Its errors name the line, and bytes that
// are not UTF-8 are refused, where ParseJSON replaces them.
func ParseWrittenJSON(file string, data []byte) (Value, error) {
	text, number := plaintext.Normalize(string(data)), 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return nil, Errorf(Pos{file, number}, "invalid JSON: this line is not UTF-8; %s", saveAsUTF8)
		}
	}
	v, offset, err := parseJSON(text)
	if err != nil {
		// The offset is that of the last token that was right.
		fault := len(text) - len(strings.TrimLeft(text[offset:], " \t\n"))
		return nil, Errorf(Pos{file, min(1+strings.Count(text[:fault], "\n"), number)}, "invalid JSON: %v", err)
	}
	return v, nil
}

const (
	curlyQuotes = "“”„‘’"
	curlyHint   = "curly quotes do not quote; type plain ones"
)

// lookalike says what in unquoted text was probably meant as YAML's punctuation, or returns "".
func lookalike(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text[size:])
	switch {
	case strings.ContainsRune(curlyQuotes, first) && strings.ContainsRune(curlyQuotes+`"'`, last):
		return curlyHint
	case strings.HasPrefix(text, "– "):
		return "a long dash starts no list item; type a plain `-`"
	}
	for i, r := range text {
		if name := unseen(r); name != "" {
			before, after := text[:i], text[i+utf8.RuneLen(r):]
			if before == "" || before == "-" || strings.HasSuffix(before, ":") || after == "" || after[0] == '#' {
				return name + " does not count as a blank; delete it or type a plain space"
			}
		}
	}
	return ""
}

// unseen names a character that shows as a space or not at all, and that YAML takes for a letter.
func unseen(r rune) string {
	switch {
	case r == '\u00a0':
		return "a no-break space"
	case r == '\ufeff':
		return "a byte order mark"
	case r == '\u200b' || r == '\u2060':
		return "a zero-width space"
	case r != ' ' && unicode.Is(unicode.Zs, r):
		return "a typographic space"
	}
	return ""
}
