package bus

import (
	"encoding/hex"
	"fmt"
	"strings"
)

const emptyToken = "="

// Escape turns any text into one subject token, which is also a valid key in a bucket. Letters,
// digits, '-' and '_' stand for themselves, any other byte is =XX, and no text at all is "=".
func Escape(text string) string {
	if text == "" {
		return emptyToken
	}
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var token strings.Builder
	for _, c := range []byte(text) {
		if needsEscape(rune(c)) {
			fmt.Fprintf(&token, "=%02X", c)
		} else {
			token.WriteByte(c)
		}
	}
	return token.String()
}

func needsEscape(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-' && c != '_'
}

// Unescape reverses Escape. It refuses any other spelling, so that a text has only one token.
func Unescape(token string) (string, error) {
	if token == emptyToken {
		return "", nil
	}
	plain, rest, escaped := strings.Cut(token, "=")
	text := []byte(plain)
	for escaped && len(rest) >= 2 {
		text, _ = hex.AppendDecode(text, []byte(rest[:2]))
		plain, rest, escaped = strings.Cut(rest[2:], "=")
		text = append(text, plain...)
	}
	if Escape(string(text)) != token {
		return "", fmt.Errorf("%q is not an escaped name", token)
	}
	return string(text), nil
}
