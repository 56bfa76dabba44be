package fileserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// maxEntries bounds an environment, which links between folders could otherwise make huge.
const maxEntries = 1_000_000

// settleTime is the coarsest tick of any file system's clock. A file changed more recently than
// this could change again and keep its times, so its hash is not reused.
const settleTime = 2 * time.Second

// tree is an environment as one walk found it.
type tree struct {
	nodes []*node

	encoding sync.Once
	listing  encodedListing
}

type walker struct {
	// allowed holds the real path of every root, of any environment.
	allowed  []string
	ignored  func(path string) bool
	previous []*node
	began    time.Time
	found    map[string]*node
}

// walk reads an environment. It returns previous itself if nothing can have changed.
func (r *Roots) walk(env string, previous *tree) (*tree, error) {
	w := walker{ignored: r.ignored, previous: previous.nodes, began: time.Now(), found: make(map[string]*node, len(previous.nodes))}
	var own []string
	for name, patterns := range r.folders {
		roots, err := expand(patterns)
		if name == env {
			if own = roots; err != nil {
				return nil, err
			}
		}
		w.allowed = append(w.allowed, roots...)
	}
	slices.Sort(w.allowed)
	for _, root := range own {
		if err := w.readFolder("", root, ".", nil); err != nil {
			return nil, err
		}
	}
	if len(w.found) > maxEntries {
		return nil, fmt.Errorf("environment %s has more than %d files; move some out of its roots", env, maxEntries)
	}
	nodes := make([]*node, 0, len(w.found))
	for _, found := range w.found {
		nodes = append(nodes, found)
	}
	slices.SortFunc(nodes, func(a, b *node) int { return strings.Compare(a.path, b.path) })
	if slices.Equal(nodes, previous.nodes) {
		return previous, nil
	}
	return &tree{nodes: nodes}, nil
}

// expand returns the real paths of the folders that exist.
func expand(patterns []string) ([]string, error) {
	var roots []string
	for _, pattern := range patterns {
		pattern, err := filepath.Abs(pattern)
		if err != nil {
			return nil, err
		}
		matches := []string{pattern}
		if _, err := os.Stat(pattern); err != nil && strings.ContainsAny(pattern, "*?[") {
			if matches, err = filepath.Glob(pattern); err != nil {
				return nil, fmt.Errorf("the root %s: %w", pattern, err)
			}
		}
		for _, match := range matches {
			root, err := filepath.EvalSymlinks(match + "/")
			if err != nil && !isGone(err) {
				return nil, fmt.Errorf("the root %s: %w", match, err)
			}
			if err == nil && !isLeftOut(filepath.Base(match)) {
				roots = append(roots, root)
			}
		}
	}
	return roots, nil
}

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func isLeftOut(name string) bool {
	switch name {
	case ".git", ".hg", ".svn", ".bzr", "lost+found":
		return true
	}
	return false
}

// readFolder adds what is in root/inRoot under the name served. Above holds the folders that led here.
func (w *walker) readFolder(served, root, inRoot string, above []string) error {
	folder := filepath.Join(root, inRoot)
	children, err := os.ReadDir(folder)
	if isGone(err) {
		return nil
	} else if err != nil {
		return err
	}
	above = append(above, folder)
	for _, child := range children {
		if isLeftOut(child.Name()) || len(w.found) > maxEntries {
			continue
		}
		found, err := w.inspect(origin{path: path.Join(served, child.Name()), root: root, inRoot: path.Join(inRoot, child.Name())})
		if err != nil {
			return err
		}
		if found != nil && !w.ignores(found) {
			w.add(found, above)
		}
	}
	return nil
}

// ignores looks at the name that a file is served by and at where it really is, as Salt does.
func (w *walker) ignores(found *node) bool {
	return w.ignored != nil && (w.ignored(found.path) || w.ignored(filepath.Join(found.root, found.inRoot)))
}

func (w *walker) add(found *node, above []string) {
	first, shadowed := w.found[found.path]
	if !shadowed {
		first = w.reuse(found)
		w.found[found.path] = first
	}
	if !found.mode.IsDir() || !first.mode.IsDir() || slices.Contains(above, filepath.Join(found.root, found.inRoot)) {
		return
	}
	if err := w.readFolder(found.path, found.root, found.inRoot, above); err != nil {
		found.unreadable = err
		w.found[found.path] = found
	}
}

// reuse returns the previous walk's node, with its hash, if that is certainly the same file.
func (w *walker) reuse(found *node) *node {
	old, ok := find(w.previous, found.path)
	if ok && old.origin == found.origin && old.settled && old.unreadable == nil && !old.failed.Load() {
		return old
	}
	return found
}

// inspect returns nil for what is not served.
func (w *walker) inspect(o origin) (*node, error) {
	local := filepath.Join(o.root, o.inRoot)
	info, err := os.Lstat(local)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		var inside bool
		if o.root, o.inRoot, inside = w.confine(local); !inside {
			return nil, nil
		}
		if o.link, err = os.Readlink(local); err == nil {
			info, err = os.Lstat(filepath.Join(o.root, o.inRoot))
		}
	}
	switch {
	case isGone(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, nil
	}
	o.mode, o.stamp = info.Mode(), stampOf(info)
	return &node{origin: o, settled: w.began.Sub(time.Unix(0, o.stamp.changed)) > settleTime}, nil
}

// confine returns where a link leads, if that is something that a root serves.
func (w *walker) confine(link string) (root, inRoot string, inside bool) {
	target, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", "", false
	}
	for _, root := range w.allowed {
		inRoot, err := filepath.Rel(root, target)
		if err == nil && filepath.IsLocal(inRoot) && !slices.ContainsFunc(strings.Split(inRoot, "/"), isLeftOut) {
			return root, inRoot, true
		}
	}
	return "", "", false
}
