package install

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// uninstall stops and removes a layout's minion; with a public key, only if that is the minion's.
func uninstall(layout Layout, publicKey string) (removed bool, err error) {
	if !exists(layout.RecordPath()) {
		return false, nil
	}
	turn, err := takeTurn(layout)
	if err != nil {
		return false, err
	}
	defer turn.end()
	record, err := readRecord(layout.RecordPath())
	if errors.Is(err, fs.ErrNotExist) || err == nil && publicKey != "" && record.PublicKey != publicKey {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("%w; deploy the minion again to mend it", err)
	}
	if err := removeService(serviceFor(record.Init)); err != nil {
		return false, err
	}
	if err := stopHolder(layout.DataDir()); err != nil {
		return false, err
	}
	return true, removeFiles(layout, record)
}

// Retire removes the calling minion's service, binary, configuration, key and data, and leaves the
// process alive. The caller then calls stop and exits; nothing restarts it, even if it dies first.
// A minion that no install put in place is refused, since its folders may be anyone's.
func Retire(configDir string) (stop func(), err error) {
	record, err := readRecord(filepath.Join(configDir, recordFile))
	layout := Layout{Home: record.Home}
	if errors.Is(err, fs.ErrNotExist) || err == nil && !sameFile(configDir, layout.ConfigDir()) {
		return nil, fmt.Errorf("the minion in %s was set up by hand, not by Natron; stop and remove it the same way", configDir)
	} else if err != nil {
		return nil, err
	}
	turn, err := takeTurn(layout)
	if err != nil {
		return nil, err
	}
	finish, err := serviceFor(record.Init).disable()
	if err == nil {
		err = removeFiles(layout, record)
	}
	if err != nil || finish == "" {
		turn.end()
		return func() {}, err
	}
	return finishLater(finish, turn)
}

// finishLater hands a script and the turn to a shell that outlives this process. The shell waits
// for its input to close, which stop does, and so does the end of this process.
func finishLater(script string, t turn) (stop func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", `read -r _; `+script+`; rm -f "$0"; rmdir "${0%/*}"`, t.file.Name())
	cmd.ExtraFiles = []*os.File{t.file}
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.end()
		return nil, err
	}
	return sync.OnceFunc(func() { _ = input.Close() }), t.file.Close()
}

// removeFiles takes the record last, so that a removal that fails can be repeated.
func removeFiles(layout Layout, record Record) error {
	config := layout.ConfigDir()
	err := removeAll(layout.DataDir(), layout.ConfigPath(), layout.ConfigPath()+".d",
		filepath.Join(config, "grains"), filepath.Join(config, "grains.replaced"), filepath.Join(config, "minion_id"))
	if err != nil {
		return err
	}
	if err := removeBinary(layout, record.Binary); err != nil {
		return err
	}
	removeEmptyFolders(layout, filepath.Dir(layout.DataDir()))
	return removeAll(layout.RecordPath())
}

func removeBinary(layout Layout, path string) error {
	if filepath.Base(path) != Name || !slices.Contains(layout.BinDirs(), filepath.Dir(path)) {
		return nil
	}
	Self{Binary: path, DataDir: layout.DataDir()}.Unstage()
	// A copy on a file system that has since become read-only harms no one.
	if err := cmp.Or(unlinkSaltCall(path), os.Remove(path)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	removeEmptyFolders(layout, filepath.Dir(path))
	return nil
}

// removeEmptyFolders works upwards from dir through the folders that are Natron's own, and stops
// at the first that holds anything, such as a master's files.
func removeEmptyFolders(layout Layout, dir string) {
	for strings.Contains(strings.TrimPrefix(dir, filepath.Clean(layout.Home)), "/natron") && syscall.Rmdir(dir) == nil {
		dir = filepath.Dir(dir)
	}
}
