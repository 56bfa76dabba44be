package file

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

// filesAtOnce is how many files of a tree are read or written at a time.
const filesAtOnce = 16

type recurseParameters struct {
	Name    string   `salt:"name"`
	Sources []string `salt:"source"`
	source.Template
	owner
	DirMode       string      `salt:"dir_mode"`
	FileMode      string      `salt:"file_mode"`
	Clean         bool        `salt:"clean"`
	Replace       *bool       `salt:"replace"`
	ShowChanges   *bool       `salt:"show_changes"`
	Backup        value.Value `salt:"backup"`
	IncludeEmpty  bool        `salt:"include_empty"`
	Include       []string    `salt:"include_pat"`
	Exclude       []string    `salt:"exclude_pat"`
	MaxDepth      *int        `salt:"maxdepth"`
	KeepSymlinks  bool        `salt:"keep_symlinks"`
	ForceSymlinks bool        `salt:"force_symlinks"`
}

// mirror copies one folder of the file server.
type mirror struct {
	recurseParameters
	host             *execution.Host
	top, env, folder string
	folders, files   wanted
	changes          *value.Map
	// own holds every path that the state looks after. Fresh holds the folders that it makes.
	own   []string
	fresh map[string]bool
}

func recurse(ctx context.Context, host *execution.Host, p recurseParameters) (execution.Outcome, error) {
	m := &mirror{recurseParameters: p, host: host, changes: value.NewMap(), fresh: map[string]bool{}}
	if err := m.prepare(); err != nil {
		return execution.Outcome{}, err
	}
	entries, err := m.list(ctx)
	if err == nil {
		entries, err = m.choose(entries)
	}
	if err == nil {
		err = m.copy(ctx, entries)
	}
	if err == nil && p.Clean && !m.fresh[m.top] {
		err = clean(host, m.top, m.own, p.Exclude, m.changes)
	}
	return treeOutcome(host, "The directory "+m.top, m.changes, err)
}

func (m *mirror) prepare() (err error) {
	if m.top, err = absolute(m.Name); err != nil {
		return err
	}
	if m.folders, err = m.with(m.host, m.DirMode); err != nil {
		return err
	}
	if m.files, _ = m.folders.withMode(""); !isKeep(m.FileMode) {
		m.files, err = m.files.withMode(m.FileMode)
	}
	return err
}

// list returns what is in the first source that exists.
func (m *mirror) list(ctx context.Context) ([]execution.File, error) {
	if len(m.Sources) == 0 {
		return nil, errors.New("needs a source")
	}
	for _, address := range m.Sources {
		var ok bool
		if m.env, m.folder, ok = source.ParseSalt(m.host, address, ""); !ok {
			return nil, fmt.Errorf("invalid source '%s' (must be a salt:// URI)", source.Redact(address))
		}
		entries, err := m.host.Files.List(ctx, m.env, m.folder)
		if err != nil || len(entries) > 0 {
			return entries, err
		}
		if empty, err := m.host.Files.Stat(ctx, m.env, m.folder); err == nil && empty.Mode.IsDir() {
			return nil, nil
		}
	}
	return nil, fmt.Errorf("the directory '%s' does not exist on the salt fileserver in saltenv '%s'", strings.Join(m.Sources, "', '"), m.env)
}

func (m *mirror) relative(entry execution.File) string {
	return strings.TrimPrefix(entry.Path, path.Clean(m.folder)+"/")
}

// isKeptLink is false for a link that would lead out of the copy. Its content is copied instead.
func (m *mirror) isKeptLink(entry execution.File) bool {
	return m.KeepSymlinks && entry.Link != "" && !path.IsAbs(entry.Link) && filepath.IsLocal(path.Join(path.Dir(m.relative(entry)), entry.Link))
}

func (m *mirror) choose(entries []execution.File) ([]execution.File, error) {
	included, includeErr := newSelector(m.Include)
	excluded, excludeErr := newSelector(m.Exclude)
	if err := errors.Join(includeErr, excludeErr); err != nil {
		return nil, err
	}
	var chosen []execution.File
	linked := map[string]bool{}
	for _, entry := range entries {
		relative := m.relative(entry)
		inLink := linked[path.Dir(relative)]
		linked[relative] = inLink || m.isKeptLink(entry)
		if inLink || entry.Mode.IsDir() && !m.IncludeEmpty && !m.isKeptLink(entry) || m.MaxDepth != nil && strings.Count(relative, "/") > *m.MaxDepth {
			continue
		}
		in, includeErr := included.matches(relative)
		out, excludeErr := excluded.matches(relative)
		if err := errors.Join(includeErr, excludeErr); err != nil {
			return nil, err
		}
		if (in || len(included) == 0) && !out {
			chosen = append(chosen, entry)
		}
	}
	return chosen, nil
}

func (m *mirror) copy(ctx context.Context, entries []execution.File) error {
	if err := m.makeFolders(entries); err != nil {
		return err
	}
	var files []*wholeFile
	for _, entry := range entries {
		target := filepath.Join(m.top, m.relative(entry))
		m.own = append(m.own, target)
		if m.isKeptLink(entry) {
			linked, err := symlink(ctx, m.host, symlinkParameters{Name: target, Target: entry.Link, owner: m.owner, obstacle: obstacle{Force: m.ForceSymlinks}})
			if err != nil {
				return err
			}
			m.note(target, linked.Changes)
		} else if !entry.Mode.IsDir() {
			f, err := m.examine(target, entry)
			if err != nil {
				return err
			}
			files = append(files, f)
		}
	}
	if err := m.compare(ctx, files); err != nil {
		return err
	}
	return m.write(ctx, files)
}

// write has several files wait for the disk at once, so that they share its flushes.
func (m *mirror) write(ctx context.Context, files []*wholeFile) error {
	width := filesAtOnce
	if m.host.Test || m.host.OwnUmask {
		width = 1
	}
	written := make([]execution.Outcome, len(files))
	var large sync.Mutex
	err := sideBySide(ctx, width, len(files), func(i int) (err error) {
		// Until it takes the old file's place, each needs room of its own.
		if served := files[i].content.file; served != nil && served.Served.Size > maxDiffed {
			large.Lock()
			defer large.Unlock()
		}
		written[i], err = files[i].apply(ctx)
		return err
	})
	for i, f := range files {
		m.note(f.path, written[i].Changes)
	}
	return err
}

func (m *mirror) note(path string, changes *value.Map) {
	if changes.Len() > 0 {
		m.changes.Set(path, changes)
	}
}

func (m *mirror) makeFolders(entries []execution.File) error {
	done := map[string]bool{}
	var ensure func(folder string) error
	ensure = func(folder string) error {
		if done[folder] {
			return nil
		}
		if done[folder] = true; folder != m.top {
			if err := ensure(filepath.Dir(folder)); err != nil {
				return err
			}
		}
		return m.makeFolder(folder)
	}
	err := ensure(m.top)
	for _, entry := range entries {
		folder := filepath.Join(m.top, m.relative(entry))
		if !entry.Mode.IsDir() || m.isKeptLink(entry) {
			folder = filepath.Dir(folder)
		}
		if err == nil {
			err = ensure(folder)
		}
	}
	return err
}

func (m *mirror) makeFolder(folder string) error {
	has, err := safefile.Stat(folder, true)
	if err != nil {
		return err
	} else if has.IsDir() {
		return adjust(m.host, folder, has, m.folders, m.changes, func() error { return m.folders.set(folder, true) })
	}
	made, err := directoryParameters{Makedirs: true, obstacle: obstacle{Force: m.Clean && folder != m.top}}.create(m.host, folder, m.folders)
	m.changes.Update(made.Changes, false)
	m.fresh[folder] = true
	return err
}

func (m *mirror) examine(target string, entry execution.File) (*wholeFile, error) {
	f := &wholeFile{
		host: m.host, path: target, want: m.files, content: &content{file: source.Served(m.host, m.env, entry)},
		handling: handling{Replace: m.Replace, ShowChanges: m.ShowChanges, Backup: m.Backup},
	}
	if isKeep(m.FileMode) {
		f.want.Mode = f.content.file.Mode
	}
	err := f.examine()
	if f.has.IsDir() && m.Clean {
		if f.has, err = (safefile.Info{}), nil; !m.host.Test {
			err = safefile.Remove(target)
		}
	}
	return f, err
}

// compare finds the files that differ, and fetches all that is needed at once. Every template is
// rendered before any file is written.
func (m *mirror) compare(ctx context.Context, files []*wholeFile) error {
	if !m.IsSet() {
		if err := sideBySide(ctx, filesAtOnce, len(files), func(i int) error { return files[i].compare(ctx) }); err != nil {
			return err
		}
	}
	var needed []*source.File
	for _, f := range files {
		onlyNamed := m.host.Test && (!f.has.Exists() || f.content.file.Served.Size > maxDiffed)
		if m.IsSet() && f.needsContent() || f.stale && !onlyNamed {
			needed = append(needed, f.content.file)
		}
	}
	if err := source.Fetch(ctx, needed); err != nil || !m.IsSet() {
		return err
	}
	for _, f := range files {
		if !f.needsContent() {
			continue
		}
		if err := f.useSource(ctx, f.content.file, m.Template, false); err != nil {
			return err
		}
		if err := f.compare(ctx); err != nil {
			return err
		}
	}
	return nil
}
