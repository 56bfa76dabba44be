// Package plaintexttest saves text as different editors do.
package plaintexttest

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// Forms returns, by name, the ways of saving a text that must all be read alike.
func Forms() map[string]func(text string) string {
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	wide := func(order binary.AppendByteOrder) func(string) string {
		return func(text string) string {
			var saved []byte
			for _, unit := range utf16.Encode([]rune(windows(text))) {
				saved = order.AppendUint16(saved, unit)
			}
			return string(saved)
		}
	}
	return map[string]func(string) string{
		"plain":    func(text string) string { return text },
		"windows":  windows,
		"cr":       func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"utf-16le": wide(binary.LittleEndian),
		"utf-16be": wide(binary.BigEndian),
	}
}
