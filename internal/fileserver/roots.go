package fileserver

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync/atomic"

	"github.com/natron-fleet/natron/internal/execution"
)

const (
	baseEnv    = "base"
	dynamicEnv = "__env__"
)

// Roots is the folders of each environment. Where two hold the same path, the first wins.
type Roots struct {
	folders      map[string][]string
	environments map[string]*environment
	// ignored, if set, picks paths that are not served.
	ignored func(path string) bool
}

// environment lets one walk run at a time, and serves all who were waiting when it began.
type environment struct {
	turn    chan struct{}
	started atomic.Uint64
	latest  atomic.Pointer[tree]
	// walked is the number of the walk that gave latest. It is guarded by turn.
	walked uint64
}

// NewRoots takes the folders of each environment, which may be globs. It reads nothing yet.
func NewRoots(folders map[string][]string) *Roots {
	r := &Roots{folders: folders, environments: map[string]*environment{}}
	for name := range folders {
		if name != dynamicEnv {
			r.environments[name] = &environment{turn: make(chan struct{}, 1)}
			r.environments[name].latest.Store(&tree{})
		}
	}
	return r
}

func (r *Roots) names() []string {
	names := slices.Sorted(maps.Keys(r.environments))
	if i := slices.Index(names, baseEnv); i > 0 {
		names = slices.Insert(slices.Delete(names, i, i+1), 0, baseEnv)
	}
	return names
}

// current returns the result of a walk that began after this call did. An unknown environment is empty.
func (r *Roots) current(ctx context.Context, name string) (*tree, error) {
	env, known := r.environments[name]
	if _, dynamic := r.folders[dynamicEnv]; !known && dynamic {
		return nil, fmt.Errorf("roots named %s are not supported; list each environment by its name", dynamicEnv)
	} else if !known {
		return &tree{}, nil
	}
	arrived := env.started.Load()
	select {
	case env.turn <- struct{}{}:
		defer func() { <-env.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if env.walked <= arrived {
		number := env.started.Add(1)
		walked, err := r.walk(name, env.latest.Load())
		if err != nil {
			return nil, err
		}
		env.latest.Store(walked)
		env.walked = number
	}
	return env.latest.Load(), nil
}

// Snapshot returns one job's view. Each environment is read when the job first asks about it.
func (r *Roots) Snapshot() execution.Files {
	return &localSnapshot{roots: r, trees: map[string]*tree{}}
}

type localSnapshot struct {
	roots *Roots
	trees map[string]*tree
}

func (s *localSnapshot) Environments(context.Context) ([]string, error) {
	return s.roots.names(), nil
}

func (s *localSnapshot) nodes(ctx context.Context, env string) ([]*node, error) {
	if s.trees[env] == nil {
		walked, err := s.roots.current(ctx, env)
		if err != nil {
			return nil, err
		}
		s.trees[env] = walked
	}
	return s.trees[env].nodes, nil
}

func (s *localSnapshot) Stat(ctx context.Context, env, name string) (execution.File, error) {
	nodes, err := s.nodes(ctx, env)
	if err != nil {
		return execution.File{}, err
	}
	return stat(nodes, env, name)
}

func (s *localSnapshot) List(ctx context.Context, env, folder string) ([]execution.File, error) {
	nodes, err := s.nodes(ctx, env)
	if err != nil {
		return nil, err
	}
	return list(nodes, folder)
}

func (s *localSnapshot) Fetch(ctx context.Context, env string, files ...execution.File) ([]string, error) {
	nodes, err := s.nodes(ctx, env)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(files))
	for i, file := range files {
		found, ok := find(nodes, file.Path)
		if !ok || found.mode.IsDir() {
			return nil, notFound(env, file.Path)
		}
		paths[i] = filepath.Join(found.root, found.inRoot)
	}
	return paths, nil
}

// entry is an element of a listing, which is sorted by name.
type entry interface {
	name() string
	describe() (execution.File, error)
}

func find[E entry](entries []E, name string) (found E, ok bool) {
	i, ok := sort.Find(len(entries), func(i int) int { return strings.Compare(name, entries[i].name()) })
	if ok {
		found = entries[i]
	}
	return found, ok
}

func stat[E entry](entries []E, env, name string) (execution.File, error) {
	name = path.Clean(name)
	if found, ok := find(entries, name); ok {
		return found.describe()
	}
	if err := checkReadable(entries, name); err != nil {
		return execution.File{}, err
	}
	return execution.File{}, notFound(env, name)
}

// checkReadable keeps what is in an unreadable folder from passing for absent.
func checkReadable[E entry](entries []E, name string) error {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if found, ok := find(entries, name); ok {
			_, err := found.describe()
			return err
		}
	}
	return nil
}

func below[E entry](entries []E, folder string) []E {
	if folder = path.Clean(folder); folder == "." {
		return entries
	}
	from := func(name string) int {
		return sort.Search(len(entries), func(i int) bool { return entries[i].name() >= name })
	}
	return entries[from(folder+"/"):from(folder+string(rune('/'+1)))]
}

func list[E entry](entries []E, folder string) ([]execution.File, error) {
	if err := checkReadable(entries, path.Clean(folder)); err != nil {
		return nil, err
	}
	entries = below(entries, folder)
	files := make([]execution.File, len(entries))
	for i, found := range entries {
		var err error
		if files[i], err = found.describe(); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func notFound(env, name string) error {
	return fmt.Errorf("%s in environment %s: %w", name, env, fs.ErrNotExist)
}
