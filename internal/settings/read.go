package settings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// maxIncludes stops files that include each other many times over.
const maxIncludes = 10_000

// Read reads the file name in dir, the files that includeGlob matches (such as "master.d/*.conf") and
// those that `include:` names, as Salt does. The files of one pattern or list are merged in name order,
// joining lists; the result then replaces whole top-level entries of the file that included them.
func Read(dir, name, includeGlob string) (*value.Map, error) {
	return new(Reader).Read(dir, name, includeGlob)
}

// Reader is Read for callers that show warnings.
type Reader struct {
	// Warnings names each `include:` of a single file that does not exist.
	Warnings []string
	// Unreadable, if not nil, makes an included file that is not YAML a warning. Each top-level name
	// that the file seems to set is entered here with the error, and must then not be used.
	Unreadable map[string]error

	// lenient makes a lookalike of YAML's punctuation a warning. A minion that refused its files could not be reached to mend them.
	lenient   bool
	including []fs.FileInfo // the files whose includes are being read
	included  int
}

// Read is like the function Read.
func (r *Reader) Read(dir, name, includeGlob string) (*value.Map, error) {
	path, err := Path(dir, name)
	if err != nil {
		return nil, err
	}
	main, err := r.readOptional(path)
	if err != nil {
		return nil, err
	}
	dropIns, ok := main.Entry("default_include")
	if !ok {
		dropIns = value.Entry{Value: value.String(includeGlob)}
	}
	includes, _ := main.Entry("include")
	for _, patterns := range []value.Entry{dropIns, includes} {
		if err := r.includeInto(main, path, patterns); err != nil {
			return nil, err
		}
	}
	main.Delete("default_include")
	main.Delete("include")
	return main, nil
}

func (r *Reader) readFile(path string) (*value.Map, error) {
	m, slip := value.ReadWrittenYAML(path)
	if slip == nil || !r.lenient {
		return m, slip
	}
	m, err := value.ReadYAML(path)
	if err == nil {
		r.Warnings = append(r.Warnings, slip.Error())
	}
	return m, err
}

func (r *Reader) readOptional(path string) (*value.Map, error) {
	m, err := r.readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewMap(), nil
	}
	return m, err
}

// includeInto reads the files that patterns names into m, which came from the file at path.
func (r *Reader) includeInto(m *value.Map, path string, patterns value.Entry) error {
	joined := value.NewMap()
	for _, pattern := range patterns.Items() {
		matches, err := r.expand(filepath.Dir(path), pattern)
		if err != nil {
			return err
		}
		for _, match := range matches {
			included, err := r.readIncluded(match, pattern.Pos)
			if err != nil {
				return err
			}
			join(joined, included)
		}
	}
	for _, e := range joined.View() {
		m.SetEntry(e)
	}
	return nil
}

func (r *Reader) readIncluded(path string, from value.Pos) (*value.Map, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return value.NewMap(), nil
	}
	if slices.ContainsFunc(r.including, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }) {
		return nil, value.Errorf(from, "including %s makes a loop; remove one of the includes", path)
	}
	if r.included++; r.included > maxIncludes {
		return nil, value.Errorf(from, "more than the limit of 10,000 included files, at %s", path)
	}
	m, err := r.readFile(path)
	if _, malformed := errors.AsType[*value.Error](err); malformed && r.Unreadable != nil && info.Size() <= value.MaxFileSize {
		return value.NewMap(), r.skip(path, err)
	}
	if err != nil {
		return nil, err
	}
	r.including = append(r.including, info)
	defer func() { r.including = r.including[:len(r.including)-1] }()
	includes, _ := m.Entry("include")
	return m, r.includeInto(m, path, includes)
}

func (r *Reader) skip(path string, cause error) error {
	text, err := plaintext.ReadFile(path)
	r.Warnings = append(r.Warnings, "skipped a file: "+cause.Error())
	for line := range strings.Lines(text) {
		if name, _, ok := strings.Cut(line, ":"); ok && !strings.ContainsAny(line[:1], " \t#") {
			r.Unreadable[strings.Trim(name, `"' `)] = cause
		}
	}
	return err
}

// expand lists the files that one path or pattern names, in name order.
func (r *Reader) expand(dir string, item value.Entry) ([]string, error) {
	text, ok := item.Text()
	if !ok {
		return nil, value.Errorf(item.Pos, "include takes a path or a list of paths, not %s", item.Value.TypeName())
	}
	if text == "" {
		return nil, nil
	}
	matches, err := Glob(dir, text)
	if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !unreadable {
		return nil, value.Errorf(item.Pos, "%v", err)
	}
	if err == nil && len(matches) == 0 && !glob.IsPattern(text) {
		literal, _ := Path(dir, text) // Glob would have failed
		r.Warnings = append(r.Warnings, value.Errorf(item.Pos, "the included file %s does not exist", literal).Error())
	}
	return matches, err
}

// join merges from into m at every depth. Unlike value.Merge it adds to a list what is not yet in it.
func join(m, from *value.Map) {
	for _, e := range from.View() {
		earlier, _ := m.Lookup(e.Key)
		switch later := e.Value.(type) {
		case *value.Map:
			if earlier, ok := earlier.(*value.Map); ok {
				join(earlier, later)
				continue
			}
		case *value.List:
			if earlier, ok := earlier.(*value.List); ok {
				joinList(earlier, later)
				continue
			}
		}
		m.SetEntry(e)
	}
}

func joinList(list, from *value.List) {
	present := make(map[string][]value.Value, len(list.Items))
	for _, item := range list.Items {
		present[likeness(item)] = append(present[likeness(item)], item)
	}
	for _, item := range from.Entries() {
		if !slices.ContainsFunc(present[likeness(item.Value)], func(v value.Value) bool { return value.Equal(v, item.Value) }) {
			list.AppendEntry(item)
		}
	}
}

// likeness is the same for equal values, and keeps the joining of long lists of names linear.
func likeness(v value.Value) string {
	text, _ := v.(value.String)
	return string(text)
}
