// Package plaintext turns what an editor or a shell saved into UTF-8 text.
//
// A byte order mark is dropped, and UTF-16 that starts with one, as Notepad and PowerShell write it, is
// converted. All other bytes pass as they are, so that whoever parses them can name the line of a bad one.
package plaintext

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the size in bytes of the largest file that is read.
const MaxFileSize = 16 << 20

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode leaves line ends alone, for content such as a script, in which a CR may be meant.
func Decode(saved string) string {
	text, _, _ := transform.String(decoder(), saved) // Neither decoder refuses any input.
	return text
}

// NewReader is Decode for a stream.
func NewReader(saved io.Reader) io.Reader { return transform.NewReader(saved, decoder()) }

// Normalize is Decode that also turns every line end into LF.
func Normalize(saved string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Decode(saved), "\r\n", "\n"), "\r", "\n")
}

// ReadFile returns a file's text, normalized.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	saved, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(saved) > MaxFileSize {
		return "", fmt.Errorf("%s is larger than the limit of 16 MiB", path)
	}
	return Normalize(string(saved)), err
}
