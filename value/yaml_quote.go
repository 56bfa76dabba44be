package value

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"
)

// neverFold is the indentation given for a scalar that must stay on one line.
const neverFold = -1

// Salt reads dates as text, but other YAML readers do not.
var datePattern = onFirstUse(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]| +)\d\d?:\d\d:\d\d(\.\d*)?( *(Z|[-+]\d\d?(:\d\d)?))?)$`)

func (w *yamlWriter) scalar(v Value, indent int) {
	switch v := v.(type) {
	case String:
		w.text(string(v), indent)
	case Float:
		w.word(yamlFloat(v))
	case Bool, Int:
		w.word(strings.ToLower(Repr(v)))
	default:
		w.word("null")
	}
}

func yamlFloat(f Float) string {
	switch text := Repr(f); {
	case text == "nan" || text == "inf":
		return "." + text
	case text == "-inf":
		return "-.inf"
	case !strings.Contains(text, "."):
		return strings.Replace(text, "e", ".0e", 1) // 1e+20 would be read as text
	default:
		return text
	}
}

func (w *yamlWriter) text(text string, indent int) {
	switch {
	case !utf8.ValidString(text):
		w.word(`!!binary "` + base64.StdEncoding.EncodeToString([]byte(text)) + `"`)
	case strings.ContainsFunc(text, needsEscape) || strings.Contains(text, " \n") || strings.Contains(text, "\n "):
		w.folded(text, `"`, indent)
	case readsAsText(text) && isPlainSafe(text, w.style.Flow) && lookalike(text) == "":
		w.folded(text, "", indent)
	default:
		w.folded(text, "'", indent)
	}
}

func needsEscape(r rune) bool {
	return (r < ' ' && r != '\n') || (r > '~' && r < 0xa0) || r == 0x2028 || r == 0x2029 || r == 0xfeff || r > 0xfffd
}

// readsAsText reports whether every YAML 1.1 reader takes text, unquoted, for a string.
func readsAsText(text string) bool {
	if _, ok := plainScalar(text).(String); !ok || text == "<<" || text == "=" {
		return false
	}
	return text[0] > '9' || (!intPattern().MatchString(text) && !datePattern().MatchString(text))
}

// isPlainSafe reports whether text holds nothing that is YAML syntax where it stands.
func isPlainSafe(text string, inFlow bool) bool {
	if strings.ContainsAny(text[:1], " #,[]{}&*!|>'\"%@`") || strings.HasSuffix(text, " ") || (inFlow && strings.ContainsAny(text, ",?[]{}:")) {
		return false
	}
	text += " "
	for _, prefix := range []string{"---", "...", "- ", "? "} {
		if strings.HasPrefix(text, prefix) {
			return false
		}
	}
	return !strings.Contains(text, ": ") && !strings.Contains(text, " #") && !strings.Contains(text, "\n")
}

// folded writes text between quotes, moving to a new line at the first space past foldColumn.
func (w *yamlWriter) folded(text, quote string, indent int) {
	w.word(quote)
	double := quote == `"`
	for i, r := range text {
		if w.inMargin && r != '\n' {
			w.startLine(indent)
		}
		canFold := r == ' ' && indent != neverFold && w.column > foldColumn && i > 0 && i < len(text)-1 && text[i-1] != ' '
		switch {
		case canFold && text[i+1] != ' ':
			w.startLine(indent)
		case canFold && double:
			w.startLine(indent)
			w.write(`\`) // keeps the next space, which would count as indentation
		case double:
			w.write(yamlEscape(r))
		case r == '\n':
			if !w.inMargin {
				w.lineBreak() // a lone line break would be read as a space
			}
			w.lineBreak()
		case r == '\'' && quote != "":
			w.write("''")
		default:
			w.write(string(r))
		}
	}
	if w.inMargin {
		w.startLine(indent)
	}
	w.write(quote)
}

func yamlEscape(r rune) string {
	const named, names = "\x00\a\b\t\n\v\f\r\x1b\"\\", `0abtnvfre"\`
	switch i := strings.IndexRune(named, r); {
	case i >= 0:
		return `\` + names[i:i+1]
	case r == 0x85:
		return `\N`
	case r == 0x2028:
		return `\L`
	case r == 0x2029:
		return `\P`
	case !needsEscape(r):
		return string(r)
	case r <= 0xff:
		return fmt.Sprintf(`\x%02X`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04X`, r)
	}
	return fmt.Sprintf(`\U%08X`, r)
}
