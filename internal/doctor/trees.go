package doctor

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/value"
)

// checkTrees reads the pillar first, since its folders are often inside those of the states.
func (e *Exam) checkTrees(ctx context.Context, options *value.Map, trees settings.Trees, reactions map[string]bool) {
	isPillar := map[string]bool{}
	for _, env := range e.open(ctx, options, "pillar_roots", trees.PillarRoots) {
		for _, f := range env.files {
			isPillar[f.path] = true
		}
		env.checkPillar(ctx)
	}
	states := e.open(ctx, options, "file_roots", trees.FileRoots)
	for _, env := range states {
		for _, f := range env.files {
			if reactions[f.path] {
				delete(reactions, f.path)
				reactions[f.name] = true
			}
		}
		env.checkStates(ctx, reactions, isPillar)
	}
	alone := &environment{Exam: e, options: options, python: map[[2]string]error{}}
	for name := range reactions {
		if filepath.IsAbs(name) {
			alone.checkFile(ctx, outsideReaction(ctx, options, name), e.master)
		}
	}
}

// open reads each environment of a tree.
func (e *Exam) open(ctx context.Context, options *value.Map, setting string, roots map[string][]string) (opened []*environment) {
	server := fileserver.NewRoots(roots)
	if setting == "file_roots" {
		e.AddError(Error, Setting, options.Pos(setting), server.Ignore(options))
	}
	served, names := server.Snapshot(), environmentsOf(roots)
	for _, name := range names {
		if name == "__env__" {
			e.Add(Error, Roots, options.Pos(setting), "the environment __env__ in %s is not supported; name each environment", setting)
			continue
		}
		env := &environment{Exam: e, name: name, options: options, served: served, siblings: names, files: map[string]*file{}, python: map[[2]string]error{}}
		// This first question reads the environment, after which the snapshot may be shared.
		_, _ = served.Stat(ctx, name, "top.sls")
		for _, root := range roots[name] {
			if _, err := os.Stat(root); err == nil {
				env.list(ctx, root, "")
			} else if isSet(options, setting) || !os.IsNotExist(err) {
				e.Add(Warning, Roots, options.Pos(setting), "%s: %v", setting, err)
			}
		}
		env.read(ctx)
		opened = append(opened, env)
	}
	return opened
}

func (env *environment) sorted() []*file {
	return slices.SortedFunc(maps.Values(env.files), func(a, b *file) int { return cmp.Compare(a.name, b.name) })
}

func (env *environment) topFile() string {
	return strings.TrimPrefix(cmp.Or(textOf(env.options, "state_top"), "top.sls"), "salt://")
}

func (env *environment) checkPillar(ctx context.Context) {
	files := env.sorted()
	for _, f := range files {
		if f.isSLS() {
			env.markImports(f)
		}
	}
	for _, f := range files {
		env.checkFile(ctx, f, env.minion)
		switch {
		case f.root == nil:
		case f.name == env.topFile():
			env.checkTop(ctx, f, true)
		default:
			env.checkIncludes(ctx, f, true)
			env.checkNumbers(f.path, "", f.root)
			routines{Exam: env.Exam, file: f.path, scheduled: env.minion, partial: true}.check(f.root)
		}
	}
}

func (env *environment) checkStates(ctx context.Context, reactions, isPillar map[string]bool) {
	files := slices.DeleteFunc(env.sorted(), func(f *file) bool { return isPillar[f.path] })
	for _, f := range files {
		if f.isTemplate() {
			env.markImports(f)
		}
	}
	top := env.files[env.topFile()]
	if top != nil && top.root != nil && !isPillar[top.path] {
		env.checkTop(ctx, top, false)
	}
	// A state may name any file as its template, so all states come before any template.
	onMaster := map[*file]bool{}
	for _, f := range files {
		switch {
		case reactions[f.name]:
			onMaster[f] = true
		case f != top:
			onMaster[f] = env.checkDeclarations(ctx, f)
		}
	}
	for _, f := range files {
		table := env.minion
		if onMaster[f] {
			table = env.master
		}
		env.checkFile(ctx, f, table)
		if folder, _, _ := strings.Cut(f.name, "/"); isExtensionFolder(folder) && path.Ext(f.name) == ".py" && path.Base(f.name) != "__init__.py" {
			env.Add(Warning, Python, value.Pos{File: f.path}, "Salt would load this from %s, and Natron will not", folder)
		}
	}
}

func isExtensionFolder(name string) bool {
	kind, ok := strings.CutPrefix(name, "_")
	return ok && slices.Contains(strings.Fields(`auth beacons cache clouds engines executors fileserver grains log_handlers matchers modules netapi output
		pillar proxy queues renderers returners roster runners sdb serializers states thorium tokens tops utils wheel`), kind)
}

func (env *environment) checkIncludes(ctx context.Context, f *file, pillar bool) {
	for _, includes := range f.root.Named("include") {
		check := func(at *outline.Node, in, given string) {
			name, inside := written.Included(given, f.name)
			// Pillar also looks for a relative name at the top of the tree.
			if !outline.Known(in+given) || inside && env.hasSLS(ctx, in, name) || pillar && env.hasSLS(ctx, in, strings.TrimLeft(given, ".")) {
				return
			}
			env.addIn(f.path, at.Place, Error, MissingSLS, "the included SLS "+name+" is not in the environment "+in)
		}
		for _, item := range includes.Scalars() {
			check(item, env.name, item.Text)
		}
		for _, field := range includes.Fields() {
			if pillar {
				check(field, env.name, field.Key)
			} else {
				check(field, field.Key, field.Text)
			}
		}
	}
}
