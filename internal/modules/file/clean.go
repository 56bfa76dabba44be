package file

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// selector matches paths against globs, and against regular expressions that are written E@PATTERN.
type selector []func(string) (bool, error)

func newSelector(patterns []string) (selector, error) {
	var all selector
	for _, text := range patterns {
		expression, isExpression := strings.CutPrefix(text, "E@")
		if !isExpression {
			all = append(all, func(path string) (bool, error) { return glob.Match(text, path), nil })
			continue
		}
		compiled, err := compile(expression, 0)
		if err != nil {
			return nil, err
		}
		all = append(all, compiled.search)
	}
	return all, nil
}

func (s selector) matches(path string) (bool, error) {
	for _, matches := range s {
		if found, err := matches(path); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// clean removes what is below a folder, except for the state's own paths, those that are excluded,
// and those of the file states that it requires. The last two are kept with all that is in them.
func clean(host *execution.Host, top string, own, exclude []string, changes *value.Map) error {
	excluded, err := newSelector(exclude)
	if err != nil {
		return err
	}
	kept, required := map[string]bool{}, map[string]bool{}
	keep := func(path string) {
		for ; !kept[path]; path = filepath.Dir(path) {
			kept[path] = true
		}
	}
	for _, path := range own {
		keep(path)
	}
	if host.Required != nil {
		for _, name := range host.Required("file") {
			required[filepath.Clean(expandHome(name))] = true
		}
	}
	var found []string
	err = safefile.Walk(top, func(relative string, _ *safefile.Place, _ safefile.Info) error {
		path := filepath.Join(top, relative)
		spared, err := excluded.matches(relative)
		if err == nil && (spared || required[path]) {
			keep(path)
			return fs.SkipDir
		}
		found = append(found, path)
		return err
	})
	if err != nil {
		return err
	}
	for path := range required {
		keep(path) // in a dry run it may not exist yet
	}
	removed := value.NewList()
	for _, path := range found {
		if kept[path] || !kept[filepath.Dir(path)] && filepath.Dir(path) != top {
			continue
		}
		if !host.Test {
			if err := safefile.Remove(path); err != nil {
				return err
			}
		}
		removed.Items = append(removed.Items, value.String(path))
		changes.Set("removed", removed)
	}
	return nil
}
