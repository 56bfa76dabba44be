package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// stagedFiles are complete, synced files that wait beside their places to be renamed together.
// Their names are fixed, which is safe during a turn and means that a rerun leaves no litter.
type stagedFiles struct {
	files []stagedFile
}

type stagedFile struct{ temporary, path string }

func (s *stagedFiles) add(path string, content io.Reader, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	temporary := filepath.Join(dir, "."+filepath.Base(path)+".new")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, mode)
	if err != nil {
		return err
	}
	s.adopt(temporary, path)
	if err = file.Chmod(mode); err == nil {
		_, err = io.Copy(file, content)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *stagedFiles) adopt(temporary, path string) {
	s.files = append(s.files, stagedFile{temporary, path})
}

func (s *stagedFiles) holds(name string) bool {
	return slices.ContainsFunc(s.files, func(f stagedFile) bool { return filepath.Base(f.temporary) == name })
}

func (s *stagedFiles) commit() error {
	for _, file := range s.files {
		if err := os.Rename(file.temporary, file.path); err != nil {
			return err
		}
	}
	return nil
}

// syncFolders makes the renames outlast a power cut.
func (s *stagedFiles) syncFolders() error {
	var synced []string
	for _, file := range s.files {
		path := filepath.Dir(file.path)
		if slices.Contains(synced, path) {
			continue
		}
		synced = append(synced, path)
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		// Some file systems cannot sync a folder, and say so with EINVAL.
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	return nil
}

func (s *stagedFiles) discard() {
	for _, file := range s.files {
		_ = os.Remove(file.temporary) // After a commit it is gone already.
	}
}

// replaceFile gives a file the content, atomically, and reports whether it held other content before.
func replaceFile(path, content string, mode fs.FileMode) (differed bool, err error) {
	old, err := os.ReadFile(path)
	if err == nil && string(old) == content {
		return false, nil
	}
	differed = err == nil
	var staged stagedFiles
	defer staged.discard()
	if err := staged.add(path, strings.NewReader(content), mode); err != nil {
		return differed, err
	}
	return differed, staged.commit()
}

// WritePrivate puts a file that only its owner can read in a data folder, whole and on disk.
func WritePrivate(path string, content []byte) error {
	if err := makePrivateDir(filepath.Dir(path)); err != nil {
		return err
	}
	var staged stagedFiles
	defer staged.discard()
	if err := staged.add(path, bytes.NewReader(content), 0o600); err != nil {
		return err
	}
	return errors.Join(staged.commit(), staged.syncFolders())
}

// Discard removes a file from the data folder, and the folders that it alone kept in being.
func (l Layout) Discard(name string) {
	_ = os.Remove(filepath.Join(l.DataDir(), name)) // It may be gone already.
	removeEmptyFolders(l, l.DataDir())
}

func ensureLink(target, link string) error {
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	if err := os.Symlink(target, link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func makePrivateDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o700)
}

func removeAll(paths ...string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	if err != nil {
		return fmt.Errorf("cannot remove all of the minion: %w", err)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
