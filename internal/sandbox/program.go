package sandbox

import (
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// OwnProgram names the running binary, even after an upgrade has replaced its file.
const OwnProgram = "/proc/self/exe"

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// programForStage opens the current binary in a form that the sandbox's root may execute.
func programForStage(shifted bool) (*os.File, error) {
	info, err := os.Stat(OwnProgram)
	if err != nil {
		return nil, err
	}
	const othersMayRun = 0o005
	if shifted && info.Mode()&othersMayRun != othersMayRun {
		return copyOfProgram()
	}
	return os.Open(OwnProgram)
}

// programForSandbox opens the current binary in a form that cannot be changed through /proc/1/exe.
// That link leads back to the host, where an unshifted root may be the binary's owner.
func programForSandbox(shifted bool) (*os.File, error) {
	if shifted {
		return os.Open(OwnProgram)
	}
	if view := readOnlyViewOfProgram(); view != nil {
		return view, nil
	}
	return copyOfProgram()
}

// readOnlyViewOfProgram returns nil if the binary's path no longer leads to it.
func readOnlyViewOfProgram() *os.File {
	path, err := os.Executable()
	if err != nil {
		return nil
	}
	view, err := cloneMount(path)
	if err != nil {
		return nil
	}
	running, _ := os.Stat(OwnProgram)
	found, _ := view.Stat()
	if !os.SameFile(running, found) || setMountAttr(view, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}) != nil {
		view.Close()
		return nil
	}
	return view
}

func copyOfProgram() (*os.File, error) {
	program, err := os.Open(OwnProgram)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	fd, err := unix.MemfdCreate("natron", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	memory := os.NewFile(uintptr(fd), "natron")
	if _, err := io.Copy(memory, program); err != nil {
		memory.Close()
		return nil, fmt.Errorf("copying the program to memory: %w", err)
	}
	return memory, nil
}
