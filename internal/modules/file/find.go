package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

type findParameters struct {
	pathParameter
	Name      string `salt:"name"`
	NameCI    string `salt:"iname"`
	Regex     string `salt:"regex"`
	RegexCI   string `salt:"iregex"`
	Kinds     string `salt:"type"`
	Users     string `salt:"owner"`
	Groups    string `salt:"group"`
	Size      string `salt:"size"`
	Age       string `salt:"mtime"`
	Grep      string `salt:"grep"`
	MinDepth  int    `salt:"mindepth"`
	MaxDepth  *int   `salt:"maxdepth"`
	Print     string `salt:"print"`
	DeleteAll string `salt:"delete"`
}

// criterion is one test of file.find.
type criterion func(path string, info fs.FileInfo) (bool, error)

func find(ctx context.Context, _ *execution.Host, p findParameters) (value.Value, error) {
	criteria, err := p.criteria(ctx)
	if err != nil {
		return nil, err
	}
	tops, err := filepath.Glob(p.expanded())
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, top := range tops {
		found, err := p.walk(ctx, top, criteria)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	slices.Sort(paths)
	results := value.NewList()
	for _, path := range paths {
		printed, err := p.print(path)
		if err != nil && !safefile.IsMissing(err) {
			return nil, err
		} else if err == nil {
			results.Items = append(results.Items, printed)
		}
	}
	for _, path := range paths {
		if p.DeleteAll != "" {
			err = errors.Join(err, safefile.Remove(path))
		}
	}
	return results, err
}

func (p findParameters) walk(ctx context.Context, top string, criteria []criterion) (found []string, err error) {
	start := top
	if has, err := safefile.Stat(top, true); err == nil && has.IsDir() {
		start = strings.TrimSuffix(top, "/") + "/" // enters a link to a folder
	}
	err = filepath.WalkDir(start, func(path string, entry fs.DirEntry, _ error) error {
		depth := 0
		if path == start {
			path = top
		} else if relative, err := filepath.Rel(top, path); err == nil {
			depth = strings.Count(relative, "/") + 1
		}
		// As in Salt, what vanishes or cannot be read is passed over.
		if entry == nil || len(found) > 0 && found[len(found)-1] == path {
			return nil
		}
		info, unreadable := entry.Info()
		matches := unreadable == nil && depth >= p.MinDepth
		for i := 0; matches && i < len(criteria); i++ {
			if matches, err = criteria[i](path, info); err != nil {
				return err
			}
		}
		if matches {
			found = append(found, path)
		}
		if entry.IsDir() && p.MaxDepth != nil && depth >= *p.MaxDepth {
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return found, err
}

func words(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func kindLetter(mode fs.FileMode) string { return kindName(mode)[:1] }

func (p findParameters) criteria(ctx context.Context) (all []criterion, err error) {
	add := func(argument string, test func(fs.FileInfo) bool) {
		if argument != "" {
			all = append(all, func(_ string, info fs.FileInfo) (bool, error) { return test(info), nil })
		}
	}
	addPattern := func(expression string, flags pyregexp.Flags) {
		if expression != "" {
			compiled, invalid := compile(expression, flags)
			err = errors.Join(err, invalid)
			all = append(all, func(_ string, info fs.FileInfo) (bool, error) { return compiled.matchesStart(info.Name()) })
		}
	}
	ownedBy := func(names string, id uint32, name func(uint32) string) bool {
		return slices.Contains(words(names), strconv.FormatUint(uint64(id), 10)) || slices.Contains(words(names), name(id))
	}
	add(p.Name, func(info fs.FileInfo) bool { return glob.Match(p.Name, info.Name()) })
	add(p.NameCI, func(info fs.FileInfo) bool {
		return glob.Match(strings.ToLower(p.NameCI), strings.ToLower(info.Name()))
	})
	addPattern(p.Regex, 0)
	addPattern(p.RegexCI, pyregexp.IgnoreCase)
	add(p.Kinds, func(info fs.FileInfo) bool { return strings.Contains(p.Kinds, kindLetter(info.Mode())) })
	add(p.DeleteAll, func(info fs.FileInfo) bool { return strings.ContainsAny(p.DeleteAll, "a"+kindLetter(info.Mode())) })
	add(p.Users, func(info fs.FileInfo) bool {
		return ownedBy(p.Users, info.Sys().(*syscall.Stat_t).Uid, safefile.UserName)
	})
	add(p.Groups, func(info fs.FileInfo) bool {
		return ownedBy(p.Groups, info.Sys().(*syscall.Stat_t).Gid, safefile.GroupName)
	})
	sizeFits, sizeErr := parseSize(p.Size)
	add(p.Size, func(info fs.FileInfo) bool { return sizeFits(info.Size()) })
	ageFits, ageErr := parseAge(p.Age)
	add(p.Age, func(info fs.FileInfo) bool { return ageFits(time.Since(info.ModTime())) })
	if p.Grep != "" {
		all = append(all, func(path string, info fs.FileInfo) (bool, error) {
			if !info.Mode().IsRegular() {
				return false, nil
			}
			found, err := search(ctx, nil, searchParameters{pathParameter: pathParameter{path}, Pattern: p.Grep, IgnoreMissing: true})
			return found == value.Bool(true), err
		})
	}
	if strings.Trim(p.DeleteAll, "abcdflps, ") != "" || strings.Trim(p.Kinds, "bcdflps, ") != "" {
		err = errors.Join(err, errors.New("type and delete take the letters b, c, d, f, l, p and s, and delete also a for all"))
	}
	return all, errors.Join(err, sizeErr, ageErr)
}

// parseSize reads [+-]NUMBER[bkmgt]: at least, at most, or that many whole units.
func parseSize(text string) (func(int64) bool, error) {
	digits, unit := strings.ToLower(strings.TrimLeft(text, "+-")), 1.0
	for i, letter := range []string{"b", "k", "m", "g", "t"} {
		if number, ok := strings.CutSuffix(digits, letter); ok {
			digits, unit = number, float64(int64(1)<<(10*i))
		}
	}
	amount, err := strconv.ParseFloat(digits, 64)
	if err != nil && text != "" {
		return nil, fmt.Errorf("size must be like +10m, -1k or 512, not %q", text)
	}
	return func(size int64) bool {
		units := float64(size) / unit
		return text[0] == '+' && units >= amount || text[0] == '-' && units <= amount || text[0] != '-' && units >= amount && units < amount+1
	}, nil
}

// parseAge reads [+-]1w2d3h4m5s, or a number of days. With a minus it means newer than that, and otherwise older.
func parseAge(text string) (func(time.Duration) bool, error) {
	units := map[byte]time.Duration{'w': 7 * 24 * time.Hour, 'd': 24 * time.Hour, 'h': time.Hour, 'm': time.Minute, 's': time.Second}
	var limit time.Duration
	for rest := strings.TrimLeft(text, "+-"); rest != ""; {
		if !strings.ContainsAny(rest, "wdhms") {
			rest += "d"
		}
		end := strings.IndexAny(rest, "wdhms")
		amount, err := strconv.ParseFloat(strings.TrimSpace(rest[:end]), 64)
		if err != nil {
			return nil, fmt.Errorf("mtime must be like 30d or -1h30m, not %q", text)
		}
		limit, rest = limit+time.Duration(amount*float64(units[rest[end]])), rest[end+1:]
	}
	return func(age time.Duration) bool { return (age < limit) == strings.HasPrefix(text, "-") }, nil
}

func (p findParameters) print(path string) (value.Value, error) {
	fields := words(p.Print)
	if len(fields) == 0 {
		return value.String(path), nil
	}
	described, err := describe(path, false)
	if err != nil {
		return nil, err
	}
	kind, _ := described.Get("type")
	described.Set("type", value.String(value.Text(kind)[:1]))
	described.Set("path", value.String(path))
	described.Set("name", value.String(filepath.Base(path)))
	row := value.NewList()
	for _, field := range fields {
		found, ok := described.Get(field)
		if !ok {
			return nil, fmt.Errorf("print takes path, name, type, size, mode, mtime, user and group, not %q", field)
		}
		row.Items = append(row.Items, found)
	}
	if len(row.Items) == 1 {
		return row.Items[0], nil
	}
	return row, nil
}
