// Package diskcache keeps files under their hash in a private folder.
//
// An entry is checked against its name when it is stored and each time it is used, so a crash or a
// damaged disk costs only a download. Any number of processes may share a folder without locks.
package diskcache

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sort"
	"time"

	"github.com/natron-fleet/natron/internal/digest"
)

const (
	// DefaultLimit is the size of a minion's cache.
	DefaultLimit = 1 << 30
	// format names the layout. Another version of it would use a folder of its own.
	format = "v1"
	// inUse protects an entry from eviction, since another process may be about to open it.
	inUse  = 10 * time.Minute
	maxAge = 30 * 24 * time.Hour
	// block is roughly what the smallest file takes on a disk.
	block = 4096
)

// Folder is a cache. It is made when the first entry is stored.
type Folder struct {
	dir   string
	limit int64
}

// New returns the cache below a data folder.
func New(dataDir string, limit int64) Folder {
	return Folder{filepath.Join(dataDir, "cache", format), limit}
}

func (f Folder) path(d digest.Digest) string { return filepath.Join(f.dir, d.Algorithm+"-"+d.Hex) }

// Has reports whether there is an entry, without checking it.
func (f Folder) Has(d digest.Digest) bool {
	_, err := os.Lstat(f.path(d))
	return err == nil
}

// Get returns the path of an entry, if it is there and intact.
func (f Folder) Get(d digest.Digest) (string, bool) {
	path := f.path(d)
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	_ = os.Chtimes(path, time.Time{}, time.Now())
	got, err := digest.Of(d.Algorithm, file)
	return path, err == nil && got == d
}

// Put stores what fill writes, and returns its path and hash. If want is set and the content
// differs, nothing is stored and the error is a *digest.Mismatch.
func (f Folder) Put(want digest.Digest, fill func(*os.File) error) (string, digest.Digest, error) {
	file, err := f.create()
	if err != nil {
		return "", want, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return "", want, err
	}
	got, err := digest.Of(cmp.Or(want.Algorithm, digest.Default), io.NewSectionReader(file, 0, 1<<62))
	if err != nil {
		return "", want, err
	}
	if want.Hex != "" && got != want {
		return "", want, &digest.Mismatch{Want: want, Got: got}
	}
	return f.path(got), got, os.Rename(file.Name(), f.path(got))
}

// PutBytes is Put for content in memory.
func (f Folder) PutBytes(want digest.Digest, content []byte) (string, digest.Digest, error) {
	return f.Put(want, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}

func (f Folder) create() (*os.File, error) {
	file, err := os.CreateTemp(f.dir, "partial-")
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(f.dir, 0o700); err == nil {
			return os.CreateTemp(f.dir, "partial-")
		}
	}
	return file, err
}

func (f Folder) notePath(key string) string {
	return filepath.Join(f.dir, "note-"+digest.OfBytes([]byte(key)).Hex)
}

// Note remembers a hash under a key, for as long as it is recalled now and then.
func (f Folder) Note(key string, d digest.Digest) error {
	file, err := f.create()
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(d.String())
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), f.notePath(key))
}

// Recall returns the hash last noted under a key.
func (f Folder) Recall(key string) (digest.Digest, bool) {
	_ = os.Chtimes(f.notePath(key), time.Time{}, time.Now())
	text, _ := os.ReadFile(f.notePath(key))
	return digest.Parse(string(text))
}

// MakeRoom evicts the entries that were used longest ago until so many more bytes fit, and those
// unused for a month. It spares any used in the last ten minutes, even if the limit is then passed.
func (f Folder) MakeRoom(needed int64) {
	names, _ := os.ReadDir(f.dir)
	var entries []fs.FileInfo
	for _, name := range names {
		if info, err := name.Info(); err == nil {
			entries = append(entries, info)
			needed += max(info.Size(), block)
		}
	}
	sort.Slice(entries, func(i, j int) bool { return entries[i].ModTime().Before(entries[j].ModTime()) })
	for _, entry := range entries {
		age := time.Since(entry.ModTime()).Abs() // a board's clock may have been set back
		if age > inUse && (needed > f.limit || age > maxAge) && os.Remove(filepath.Join(f.dir, entry.Name())) == nil {
			needed -= max(entry.Size(), block)
		}
	}
}
