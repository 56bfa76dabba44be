// Package doctortest holds findings to the marks in a test's own files.
//
// An archive is files that each follow a line `-- NAME --`. A line that ends in `<< LEVEL CODE WORDS`
// is to have a finding whose message holds the words; several marks may follow one another.
package doctortest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/doctor"
	"github.com/natron-fleet/natron/value"
)

// Mark is a finding that a test expects.
type Mark struct {
	pos                value.Pos
	level, code, words string
}

// Unpack writes an archive's files without their marks, through change if that is not nil.
func Unpack(tb testing.TB, archive string, change func(string) string) (dir string, marks []Mark) {
	tb.Helper()
	dir = tb.TempDir()
	files, at := map[string]string{}, value.Pos{}
	for line := range strings.Lines(archive) {
		line = strings.TrimSuffix(line, "\n")
		if name, ok := strings.CutPrefix(line, "-- "); ok {
			at = value.Pos{File: filepath.Join(dir, strings.TrimSuffix(name, " --"))}
			files[at.File] = ""
			continue
		}
		at.Line++
		parts := strings.Split(line, " << ")
		files[at.File] += strings.ReplaceAll(parts[0], "$DIR", dir) + "\n"
		for _, mark := range parts[1:] {
			fields := append(strings.SplitN(mark, " ", 3), "")
			marks = append(marks, Mark{at, fields[0], fields[1], fields[2]})
		}
	}
	for path, text := range files {
		if change != nil {
			text = change(text)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return dir, marks
}

// Compare fails for each mark with no finding, and each finding about a file that has no mark. One about
// a whole file is marked on its first line.
func Compare(tb testing.TB, exam *doctor.Exam, marks []Mark) {
	tb.Helper()
	for _, f := range exam.Findings() {
		pos := value.Pos{File: f.Pos.File, Line: max(f.Pos.Line, 1)}
		if i := slices.IndexFunc(marks, func(m Mark) bool {
			return m.pos == pos && m.level == f.Level.String() && m.code == string(f.Code) && strings.Contains(f.Message, m.words)
		}); i >= 0 {
			marks = slices.Delete(marks, i, i+1)
		} else if f.Pos.File != "" || f.Level < doctor.Undecided {
			tb.Errorf("unexpected: %s: %s %s %s", f.Pos, f.Level, f.Code, f.Message)
		}
	}
	for _, m := range marks {
		tb.Errorf("missed: %s: %s %s %s", m.pos, m.level, m.code, m.words)
	}
}
