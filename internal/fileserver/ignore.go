package fileserver

import (
	"slices"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/value"
)

// Ignore leaves out what file_ignore_glob and file_ignore_regex in the options name. It is called
// before the roots are first read.
func (r *Roots) Ignore(options *value.Map) error {
	var ignore struct {
		Globs    []string `salt:"file_ignore_glob"`
		Patterns []string `salt:"file_ignore_regex"`
	}
	if err := value.Decode(options, &ignore); err != nil || len(ignore.Globs)+len(ignore.Patterns) == 0 {
		return err
	}
	var patterns []*pyregexp.Regexp
	for _, text := range ignore.Patterns {
		pattern, err := pyregexp.Compile(text, 0)
		if err != nil {
			return value.Errorf(options.Pos("file_ignore_regex"), "file_ignore_regex: %v", err)
		}
		patterns = append(patterns, pattern)
	}
	r.ignored = func(path string) bool {
		return slices.ContainsFunc(ignore.Globs, func(pattern string) bool { return glob.Match(pattern, path) }) ||
			slices.ContainsFunc(patterns, func(pattern *pyregexp.Regexp) bool {
				// A search that runs out of time hides the file.
				match, err := pattern.Search(path)
				return match != nil || err != nil
			})
	}
	return nil
}
