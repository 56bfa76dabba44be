package top

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// reader renders the top files of one tree for one minion.
type reader struct {
	host         *execution.Host
	file         string
	environments []string
	nodegroups   *value.Map
}

// newReader takes the order of the environments from the setting named roots, after base.
func newReader(ctx context.Context, host *execution.Host, roots, file string) (*reader, error) {
	var options struct {
		File       string      `salt:"state_top"`
		Nodegroups value.Entry `salt:"nodegroups"`
	}
	if err := value.Decode(host.Options, &options); err != nil {
		return nil, err
	}
	served, err := host.Files.Environments(ctx)
	if err != nil {
		return nil, err
	}
	if slices.Contains(served, "__env__") {
		return nil, fmt.Errorf("the environment __env__ in %s is not supported; name each environment", roots)
	}
	order := []string{"base"}
	configured, _ := host.Options.Get(roots)
	if configured, ok := configured.(*value.Map); ok {
		for _, env := range configured.View() {
			order = append(order, env.KeyText())
		}
	}
	r := &reader{host: host, environments: inOrder(served, append(order, served...))}
	r.file = strings.TrimLeft(strings.TrimPrefix(cmp.Or(file, options.File, "top.sls"), "salt://"), "/")
	r.nodegroups, _ = options.Nodegroups.Value.(*value.Map)
	return r, nil
}

// inOrder returns those of names that order has, each once.
func inOrder(names, order []string) []string {
	var ordered []string
	for _, name := range order {
		if slices.Contains(names, name) && !slices.Contains(ordered, name) {
			ordered = append(ordered, name)
		}
	}
	return ordered
}

// read returns the sections of an environment's top file, then of the files that it includes.
// It reports false if there is no top file.
func (r *reader) read(ctx context.Context, env string) ([]section, bool, error) {
	if _, err := r.host.Files.Stat(ctx, env, r.file); errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	var sections []section
	for paths, i := []string{r.file}, 0; i < len(paths); i++ {
		file, err := r.render(ctx, env, paths[i])
		if err != nil {
			return nil, false, err
		}
		for _, e := range file.View() {
			rules, isMapping := e.Value.(*value.Map)
			switch {
			case e.KeyText() == "include":
				if paths, err = r.include(ctx, env, e, paths); err != nil {
					return nil, false, err
				}
			case isMapping:
				sections = append(sections, section{e.KeyText(), rules})
			case e.Value != value.None{}:
				return nil, false, value.Errorf(e.Pos, "an environment in a top file holds targets, as in `'*': [common]`, not %s", e.Value.TypeName())
			}
		}
	}
	return sections, true, nil
}

func (r *reader) render(ctx context.Context, env, path string) (*value.Map, error) {
	rendered, err := render.SLS(ctx, r.host, env, path, nil)
	if err != nil {
		return nil, err
	}
	file, ok := rendered.(*value.Map)
	if !ok && rendered != (value.None{}) {
		return nil, value.Errorf(value.Pos{File: path}, "a top file maps environments to targets; this one is %s", rendered.TypeName())
	}
	return file, nil
}

// include adds to paths those of the named files that it lacks.
func (r *reader) include(ctx context.Context, env string, names value.Entry, paths []string) ([]string, error) {
	for _, item := range names.Items() {
		name, _ := item.Text()
		found, err := render.FindSLS(ctx, r.host.Files, env, name)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 && !glob.IsPattern(name) {
			return nil, value.Errorf(item.Pos, "the included top file %q is not in the environment %s", name, env)
		}
		for _, sls := range found {
			if !slices.Contains(paths, sls.Path) {
				paths = append(paths, sls.Path)
			}
		}
	}
	return paths, nil
}

// rules compiles sections, grouped by environment. With replace, a target that an environment has
// already takes the later one's SLS names.
func (r *reader) rules(sections []section, replace bool) ([][]Rule, error) {
	var grouped []section
	for _, s := range sections {
		i := slices.IndexFunc(grouped, func(earlier section) bool { return earlier.env == s.env })
		if i < 0 || !replace {
			grouped = append(grouped, s)
			continue
		}
		for _, rule := range s.rules.View() {
			grouped[i].rules.SetEntry(rule)
		}
	}
	compiled := make([][]Rule, len(grouped))
	for i, s := range grouped {
		var err error
		if compiled[i], err = r.compile(s); err != nil {
			return nil, err
		}
	}
	return compiled, nil
}

// only returns the sections for one environment.
func only(env string, sections []section) []section {
	return slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return s.env != env })
}
