package testhost

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/sandbox"
)

const cgroupPrefix = "natron-test-"

// claimCgroup makes a cgroup for this run's systemd hosts. The path is empty if there can be none.
// No namespace removes a cgroup, so release also clears away those of runs that were killed.
func claimCgroup() (path string, release func()) {
	parent := ownCgroup()
	var claim *os.File
	// Holding the parent keeps others from clearing away the new cgroup before it is claimed.
	whileLocked(parent, unix.LOCK_EX, func() {
		if path, _ = os.MkdirTemp(parent, cgroupPrefix); path != "" {
			claim, _ = lockFolder(path, unix.LOCK_EX)
		}
	})
	return path, func() {
		claim.Close()
		whileLocked(parent, unix.LOCK_EX, func() {
			runs, _ := filepath.Glob(filepath.Join(parent, cgroupPrefix+"*"))
			for _, run := range runs {
				whileLocked(run, unix.LOCK_EX|unix.LOCK_NB, func() { removeCgroup(run) })
			}
		})
	}
}

// whileLocked does nothing if it cannot get the lock.
func whileLocked(folder string, how int, do func()) {
	if lock, err := lockFolder(folder, how); err == nil {
		defer lock.Close()
		do()
	}
}

// ownCgroup returns this process's folder in the cgroup2 tree, or "".
func ownCgroup() string {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	_, own, found := strings.Cut("\n"+string(memberships), "\n0::")
	for _, tree := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var info unix.Statfs_t
		if found && unix.Statfs(tree, &info) == nil && info.Type == unix.CGROUP2_SUPER_MAGIC {
			return filepath.Join(tree, strings.TrimSpace(own))
		}
	}
	return ""
}

// delegateCgroup makes a cgroup that a host's root may manage.
func delegateCgroup(name string) (string, error) {
	parent := os.Getenv(cgroupVariable)
	if parent == "" {
		return "", errors.New("systemd hosts need a writable cgroup2 tree")
	}
	path := filepath.Join(parent, name)
	if err := os.Mkdir(path, 0o755); err != nil {
		return "", err
	}
	for _, file := range []string{".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"} {
		if err := giveToGuest(filepath.Join(path, file)); err != nil {
			return "", err
		}
	}
	return path, nil
}

func giveToGuest(path string) error { return os.Chown(path, sandbox.RootID, sandbox.RootID) }

// removeCgroup removes a cgroup and those below it. One that still has processes is left for a later run.
func removeCgroup(path string) {
	var folders []string
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			folders = append(folders, path)
		}
		return nil
	})
	for _, folder := range slices.Backward(folders) {
		_ = unix.Rmdir(folder)
	}
}
