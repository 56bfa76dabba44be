package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// The sandbox is put together on a tmpfs that covers /tmp in the new mount namespace only.
// All of it but newRoot is out of reach after the pivot.
const (
	workshop = "/tmp"
	newRoot  = workshop + "/root"
	disk     = workshop + "/disk"
)

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return unix.Mount(source, target, kind, flags, options)
}

func attach(detached *os.File, target string) error {
	defer detached.Close()
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return unix.MoveMount(int(detached.Fd()), "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func (s *stage) mountRoot() error {
	sources, err := s.openLayers()
	if err != nil {
		return err
	}
	if err := mount("tmpfs", workshop, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	if err := s.mountDisk(); err != nil {
		return err
	}
	if err := os.MkdirAll(disk+"/root", 0o755); err != nil {
		return err
	}
	if err := mount(disk+"/root", newRoot, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	for i, layer := range s.Layers {
		if err := s.mountLayer(strconv.Itoa(i), layer, sources[i]); err != nil {
			return failed("preparing", layer.Source, err)
		}
	}
	return nil
}

// openLayers runs before the workshop covers a part of the host's tree.
func (s *stage) openLayers() ([]*os.File, error) {
	sources := make([]*os.File, len(s.Layers))
	for i, layer := range s.Layers {
		if s.Shifted {
			sources[i] = os.NewFile(uintptr(s.LayerFDs[i]), layer.Source)
			continue
		}
		var err error
		if sources[i], err = cloneMount(layer.Source); err != nil {
			return nil, failed(stepCloneLayer, layer.Source, err)
		}
	}
	return sources, nil
}

func (s *stage) mountDisk() error {
	if s.Disk != "" {
		return attach(os.NewFile(uintptr(s.DiskFD), s.Disk), disk)
	}
	return mount("tmpfs", disk, "tmpfs", 0, fmt.Sprintf("mode=755,size=%d", s.DiskBytes))
}

func (s *stage) mountLayer(id string, layer Layer, source *os.File) error {
	lower, cover := filepath.Join(workshop, id, "lower"), filepath.Join(workshop, id, "cover")
	upper, work := filepath.Join(disk, id, "upper"), filepath.Join(disk, id, "work")
	if err := attach(source, lower); err != nil {
		return err
	}
	for _, folder := range []string{cover, upper, work} {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
	}
	if !s.Shifted {
		if err := copyFolders(lower, cover, ownedDepth); err != nil {
			return err
		}
	}
	for _, path := range layer.Hidden {
		if err := whiteOut(lower, cover, path); err != nil {
			return err
		}
	}
	options := fmt.Sprintf("lowerdir=%s:%s,upperdir=%s,workdir=%s,userxattr", cover, lower, upper, work)
	return failed(stepOverlay, layer.Source, mount("overlay", filepath.Join(newRoot, layer.Target), "overlay", 0, options))
}

// ownedDepth reaches /usr/share/doc and its like. Each further level multiplies the cost.
const ownedDepth = 2

// copyFolders gives the sandbox's root its own empty copy of each open folder. Without shifted ids
// the originals belong to nobody, and nothing could be added to them.
func copyFolders(from, to string, depth int) error {
	if depth == 0 {
		return nil
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		if !entry.IsDir() || unix.Access(source, unix.R_OK|unix.X_OK) != nil {
			continue
		}
		if err := os.Mkdir(target, 0o755); err != nil {
			return err
		}
		if err := copyFolders(source, target, depth-1); err != nil {
			return err
		}
	}
	return nil
}

// whiteOut marks a path as deleted for overlayfs. A mount over it would not do: root inside could unmount that.
func whiteOut(lower, cover, path string) error {
	if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
		return fmt.Errorf("cannot hide %q: it is not below the layer", path)
	}
	// In a folder that only the cover has, overlayfs would list the mark itself.
	for parent := filepath.Dir(path); parent != "."; parent = filepath.Dir(parent) {
		if _, err := os.Lstat(filepath.Join(lower, parent)); err != nil {
			path = parent
		}
	}
	path = filepath.Join(cover, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); errors.Is(err, unix.ENOTDIR) {
		return nil // a parent is hidden already
	} else if err != nil {
		return err
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return unix.Mknod(path, unix.S_IFCHR, 0)
}

func mountDevices() error {
	const dev = newRoot + "/dev"
	if err := mount("tmpfs", dev, "tmpfs", unix.MS_NOSUID, "mode=755,size=1m"); err != nil {
		return err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		if err := os.WriteFile(dev+"/"+name, nil, 0o644); err != nil {
			return err
		}
		if err := unix.Mount("/dev/"+name, dev+"/"+name, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	links := map[string]string{"fd": "/proc/self/fd", "stdin": fdPath(0), "stdout": fdPath(1), "stderr": fdPath(2), "ptmx": "pts/ptmx"}
	for name, target := range links {
		if err := os.Symlink(target, dev+"/"+name); err != nil {
			return err
		}
	}
	if err := mount("tmpfs", dev+"/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777,size=64m"); err != nil {
		return err
	}
	return mount("devpts", dev+"/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620")
}

// mountSystemFolders runs before the pivot: the kernel grants proc and sysfs only to those who can see them already.
func (s *stage) mountSystemFolders() error {
	if err := mount("proc", newRoot+"/proc", "proc", inert, ""); err != nil {
		return failed(stepKernelFS, "/proc", err)
	}
	// A sysfs belongs to a network namespace, so a sandbox on the host's network gets none.
	if !s.HostNetwork {
		if err := mount("sysfs", newRoot+"/sys", "sysfs", inert|unix.MS_RDONLY, ""); err != nil {
			return failed(stepKernelFS, "/sys", err)
		}
	}
	if s.Cgroup {
		if err := mount("cgroup2", newRoot+"/sys/fs/cgroup", "cgroup2", inert, ""); err != nil {
			return err
		}
	}
	return mount("tmpfs", newRoot+"/run", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=128m")
}

func (s *stage) registerBinfmt() error {
	if s.Binfmt == "" {
		return nil
	}
	// The rule lasts only while this mount does, so it has to be inside the new root.
	const folder = newRoot + "/proc/sys/fs/binfmt_misc"
	if err := mount("binfmt_misc", folder, "binfmt_misc", inert, ""); err != nil {
		return err
	}
	return os.WriteFile(folder+"/register", []byte(s.Binfmt), 0)
}

func pivot() error {
	if err := unix.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}

// writeEntries runs after the pivot, so that no link can lead a write to the host.
func (s *stage) writeEntries() error {
	for _, entry := range s.Entries {
		err := entry.write()
		if errors.Is(err, fs.ErrNotExist) {
			if err = os.MkdirAll(filepath.Dir(entry.Path), 0o755); err == nil {
				err = entry.write()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e Entry) write() (err error) {
	switch e.Mode.Type() {
	case fs.ModeSymlink:
		return os.Symlink(string(e.Data), e.Path)
	case fs.ModeDir:
		err = os.MkdirAll(e.Path, 0o755)
	default:
		err = os.WriteFile(e.Path, e.Data, e.Mode)
	}
	if err != nil {
		return err
	}
	return os.Chmod(e.Path, e.Mode)
}
