package python

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Lower is text.lower().
func Lower(text string) string { return strings.ToLower(text) }

// Upper is text.upper().
func Upper(text string) string { return strings.ReplaceAll(strings.ToUpper(text), "ß", "SS") }

// Capitalize is text.capitalize().
func Capitalize(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToTitle(text[:size]) + Lower(text[size:])
}

func isCased(r rune) bool { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }

// IsLower is text.islower().
func IsLower(text string) bool { return strings.ContainsFunc(text, isCased) && text == Lower(text) }

// IsUpper is text.isupper().
func IsUpper(text string) bool { return strings.ContainsFunc(text, isCased) && text == Upper(text) }

func isTitle(text string) bool { return strings.ContainsFunc(text, isCased) && text == title(text) }

func title(text string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		change := unicode.ToTitle
		if inWord {
			change = unicode.ToLower
		}
		inWord = isCased(r)
		return change(r)
	}, text)
}

func swapCase(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsUpper(r) {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}, text)
}
