// Only a minion stores grains. `natron`, which also runs on macOS, needs no more than their names.
//go:build linux

package grains

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

const (
	storedFile   = "grains"
	storedFormat = 1
	lockWait     = 30 * time.Second
)

// Load returns a minion's grains: the core ones, then those of its settings, then those that
// functions have set. Only the id cannot be replaced. The core ones are found out on first use.
func Load(configured settings.Minion) (func() *value.Map, error) {
	changes, err := readStored(configured.DataDir())
	return sync.OnceValue(func() *value.Map {
		all := Core()
		if len(configured.Masters) > 0 {
			host, _, _ := net.SplitHostPort(configured.Masters[0])
			all.Set("master", value.String(host))
		}
		all.Update(configured.Grains, false)
		changes.applyTo(all)
		all.Set("id", value.String(configured.ID))
		return all
	}), err
}

// LastChange returns when a function last changed the grains, or zero.
func LastChange(dataDir string) time.Time {
	if info, err := os.Stat(filepath.Join(dataDir, storedFile)); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// stored is what functions have done to the grains. Each replaces or removes a whole top-level one.
type stored struct {
	Format  int        `salt:"format"`
	Set     *value.Map `salt:"set"`
	Removed []string   `salt:"removed"`
}

func readStored(dataDir string) (stored, error) {
	path, s := filepath.Join(dataDir, storedFile), stored{Set: value.NewMap()}
	file, err := value.ReadYAML(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = value.Decode(file, &s)
	}
	if err == nil && s.Format != storedFormat {
		err = fmt.Errorf("%s has format %d, and this version reads format %d", path, s.Format, storedFormat)
	}
	if err != nil {
		return s, fmt.Errorf("cannot read the stored grains: %w; repair the file, or remove it and set them again", err)
	}
	return s, nil
}

func (s *stored) applyTo(all *value.Map) {
	for _, e := range s.Set.Clone().View() {
		all.SetEntry(e)
	}
	for _, name := range s.Removed {
		all.Delete(name)
	}
}

// record notes how after differs from before, and reports whether it does.
func (s *stored) record(before, after *value.Map) (changed bool) {
	for _, e := range before.View() {
		if _, kept := after.Lookup(e.Key); !kept {
			s.Set.Remove(e.Key)
			s.Removed, changed = append(s.Removed, e.KeyText()), true
		}
	}
	for _, e := range after.View() {
		if old, had := before.Lookup(e.Key); !had || value.Repr(old) != value.Repr(e.Value) {
			s.Set.SetEntry(e)
			s.Removed, changed = slices.DeleteFunc(s.Removed, func(name string) bool { return name == e.KeyText() }), true
		}
	}
	return changed
}

func (s *stored) write(dataDir string) error {
	file, private := value.NewMap(), safefile.Mode(0o600)
	file.Set("format", value.Int(storedFormat))
	file.Set("set", s.Set)
	file.Set("removed", value.Strings(s.Removed))
	text := value.EncodeYAML(file)
	if _, err := value.ParseYAML(storedFile, text); err != nil {
		return fmt.Errorf("these grains could not be read back: %w", err)
	}
	return safefile.WriteText(filepath.Join(dataDir, storedFile), string(text), safefile.Options{New: safefile.Attributes{Mode: &private}})
}

// Change lets edit change a copy of a job's grains, stores the difference, and then applies it to the
// job's own. Changes from several jobs or processes take turns, and each sees those before it.
func Change(dataDir string, current *value.Map, edit func(all *value.Map) error) error {
	if dataDir == "" {
		return errors.New("grains can be changed only on a minion")
	}
	held, err := safefile.Lock(context.Background(), filepath.Join(dataDir, storedFile+".lock"), lockWait, nil)
	if err != nil {
		return err
	}
	defer held.Close()
	s, err := readStored(dataDir)
	if err != nil {
		return err
	}
	s.applyTo(current)
	after := current.Clone()
	if err := edit(after); err != nil {
		return err
	}
	oldID, _ := current.Get("id")
	if newID, _ := after.Get("id"); newID != oldID {
		return errors.New("the grain id is the minion's name, and cannot be changed")
	}
	if !s.record(current, after) {
		return nil
	}
	if err := s.write(dataDir); err != nil {
		return err
	}
	s.applyTo(current)
	return nil
}
