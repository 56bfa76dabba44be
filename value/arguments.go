package value

import (
	"slices"
	"strings"
	"unicode"
)

// ParseArguments splits command-line words into positional and keyword arguments, and types them as
// the salt command does. The values of the keywords in noParse stay text.
func ParseArguments(words []string, noParse []string) (args *List, kwargs *Map) {
	args, kwargs = NewList(), NewMap()
	for _, word := range words {
		name, text, isKeyword := splitKeyword(word)
		switch {
		case !isKeyword:
			v := typeArgument(word)
			args.AppendEntry(Entry{Value: v, valueSpelling: spellingOf(v, word)})
		case slices.Contains(noParse, name):
			kwargs.Set(name, String(text))
		default:
			v := typeArgument(text)
			kwargs.SetEntry(Entry{Key: String(name), Value: v, valueSpelling: spellingOf(v, text)})
		}
	}
	return args, kwargs
}

func splitKeyword(word string) (name, text string, ok bool) {
	name, text, found := strings.Cut(word, "=")
	text = strings.TrimSuffix(text, "\n") // Salt's pattern lets one final line break through, and drops it
	if !found || name == "" || strings.HasPrefix(text, "=") || strings.Contains(text, "\n") {
		return "", "", false
	}
	for i, r := range name {
		if !unicode.IsLetter(r) && r != '_' && (i == 0 || (!unicode.IsNumber(r) && r != '.' && r != '-')) {
			return "", "", false
		}
	}
	return name, text, true
}

func typeArgument(text string) Value {
	if text == "None" {
		return None{}
	}
	if staysAsTyped(text) {
		return String(text)
	}
	parsed, err := ParseYAML("", []byte(text))
	if err != nil {
		return String(text)
	}
	meant := true
	switch parsed.(type) {
	case String, None:
		meant = !strings.Contains(text, "#") // YAML would drop the rest as a comment
	case *Map:
		meant = text[0] == '{'
	case *List:
		meant = text[0] == '['
	}
	if !meant {
		return String(text)
	}
	Relocate(parsed, func(Pos) Pos { return Pos{} })
	return parsed
}

// staysAsTyped picks out the words that YAML would read as something the user did not mean.
func staysAsTyped(text string) bool {
	switch trimmed := strings.TrimSpace(text); trimmed {
	case "", "---", "...", "|", "!":
		return true
	default:
		groupedDigits := strings.Contains(trimmed, "_") && strings.Trim(trimmed, "0123456789_") == ""
		return groupedDigits || strings.ContainsAny(text, "\t\r\n")
	}
}
