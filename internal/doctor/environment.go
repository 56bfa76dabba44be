package doctor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// largestTemplate keeps archives and packages in a tree from being read. An SLS is read whatever its size.
const largestTemplate = 1 << 20

// environment is one environment of a state or a pillar tree.
type environment struct {
	*Exam
	name    string
	options *value.Map
	served  execution.Files
	// siblings names every environment of the tree.
	siblings []string
	files    map[string]*file
	// python remembers, by folder and function, whether the tree's own Python stands behind a name.
	python map[[2]string]error
}

func environmentsOf(roots map[string][]string) []string {
	names := slices.Sorted(maps.Keys(roots))
	if i := slices.Index(names, "base"); i > 0 {
		names = slices.Insert(slices.Delete(names, i, i+1), 0, "base")
	}
	return names
}

// list finds the files below a folder. The file server's own listing would hash every one, and fail as
// a whole for one that cannot be read; it is asked only whether it serves each.
func (env *environment) list(ctx context.Context, root, folder string) {
	children, err := os.ReadDir(filepath.Join(root, folder))
	env.AddError(Error, Unreadable, value.Pos{File: filepath.Join(root, folder)}, err)
	for _, child := range children {
		name := path.Join(folder, child.Name())
		f := &file{name: name, path: filepath.Join(root, name)}
		info, err := os.Stat(f.path)
		switch {
		case err != nil || strings.HasPrefix(child.Name(), "."):
		case info.IsDir():
			if _, err := env.served.Stat(ctx, env.name, name); !errors.Is(err, fs.ErrNotExist) {
				env.list(ctx, root, name)
			}
		case env.files[name] == nil && info.Mode().IsRegular() && (f.isSLS() || info.Size() <= largestTemplate):
			env.files[name] = f
		}
	}
}

// read parses the listed files side by side, and drops those that are not served.
func (env *environment) read(ctx context.Context) {
	var reading errgroup.Group
	reading.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range env.files {
		reading.Go(func() error {
			if f.unreadable = ctx.Err(); f.unreadable != nil {
				return f.unreadable
			}
			text, err := render.Read(ctx, env.served, env.name, f.name)
			if f.unreadable = err; err == nil && (f.isSLS() || mayBeTemplate(f.name, text)) {
				f.parse(ctx, env.options, text, f.isSLS())
			}
			return nil
		})
	}
	_ = reading.Wait()
	maps.DeleteFunc(env.files, func(_ string, f *file) bool { return errors.Is(f.unreadable, fs.ErrNotExist) })
}

func mayBeTemplate(name, text string) bool {
	isManual := slices.Contains([]string{".md", ".rst", ".example"}, path.Ext(name))
	return path.Ext(name) == ".jinja" || !isManual && (strings.Contains(text, "{{") || strings.Contains(text, "{%"))
}

// markImports finds the files that templates import, and those that these import in turn.
func (env *environment) markImports(from *file) {
	if from.template == nil {
		return
	}
	for _, use := range from.template.Uses {
		if use.Kind != outline.Import && use.Kind != outline.Include {
			continue
		}
		name := strings.TrimLeft(use.Name, "/")
		if strings.HasPrefix(name, ".") {
			name = path.Join(path.Dir(from.name), name)
		}
		if f := env.files[path.Clean(name)]; f != nil && use.Kind == outline.Include && (from.isSLS() || from.pasted) {
			f.pasted = true
		}
		env.markRendered(name)
	}
}

func (env *environment) markRendered(name string) {
	if f := env.files[path.Clean(name)]; f != nil && !f.rendered {
		f.rendered = true
		env.markImports(f)
	}
}

// slsFile returns the file that a plain SLS name means, or nil.
func (env *environment) slsFile(name string) *file {
	stem := strings.ReplaceAll(name, ".", "/")
	return cmp.Or(env.files[stem+".sls"], env.files[stem+"/init.sls"])
}

// hasSLS reports whether a name or a glob means any file of an environment of the same tree.
func (env *environment) hasSLS(ctx context.Context, in, name string) bool {
	if in == env.name && !glob.IsPattern(name) {
		return env.slsFile(name) != nil
	}
	found, err := render.FindSLS(ctx, env.served, in, name)
	// A file that cannot be read has a finding of its own.
	return len(found) > 0 || err != nil
}

// refusePython is the minion's own refusal of a function that Salt would load from _states or _modules.
func (env *environment) refusePython(ctx context.Context, folder, function string, builtIn bool) error {
	key := [2]string{folder, function}
	if _, asked := env.python[key]; !asked {
		env.python[key] = (&execution.Host{Files: env.served, Env: env.name}).RefusePython(ctx, folder, function, builtIn)
	}
	return env.python[key]
}
