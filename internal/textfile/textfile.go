// Package textfile reads a file for editing. An edit sees plain lines, and a file that had a byte
// order mark or CRLF line ends gets them back.
package textfile

import (
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
)

const byteOrderMark = "\ufeff"

// File is a file's content. One that does not exist is empty.
type File struct {
	Exists bool
	// Raw is what is on disk. Text is the same without the mark, and with LF for CRLF.
	Raw, Text string
	mark      string
	crlf      bool
}

// Read reads the file that a path leads to.
func Read(path string) (File, error) {
	opened, err := safefile.Open(path)
	if safefile.IsMissing(err) {
		return File{}, nil
	} else if err != nil {
		return File{}, err
	}
	defer opened.Close()
	raw, err := source.ReadText(path, opened)
	return Decode(raw), err
}

// Decode is Read for content in hand. Mixed line ends are left as they are.
func Decode(raw string) File {
	f := File{Exists: true, Raw: raw, Text: strings.TrimPrefix(raw, byteOrderMark)}
	f.mark = raw[:len(raw)-len(f.Text)]
	if ends := strings.Count(raw, "\r\n"); ends > 0 && ends == strings.Count(raw, "\n") {
		f.Text, f.crlf = strings.ReplaceAll(f.Text, "\r\n", "\n"), true
	}
	return f
}

// Encode returns an edited Text in the file's own form.
func (f File) Encode(text string) string {
	if f.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return f.mark + text
}

// Lines splits at each LF. A final one starts no further line.
func Lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// Join ends each line with LF.
func Join(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// Rejoin is Join for the edited lines of a text. A last line that had no LF, and is still last, gains none.
func Rejoin(text string, lines []string) string {
	old := Lines(text)
	if len(old) == 0 || len(lines) == 0 || strings.HasSuffix(text, "\n") || !slices.Equal(old[len(old)-1:], lines[len(lines)-1:]) {
		return Join(lines)
	}
	return strings.Join(lines, "\n")
}
