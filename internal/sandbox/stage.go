package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// RunIfReexecuted builds the sandbox and becomes its program when Start ran this process.
// In any other process it returns at once.
func RunIfReexecuted() {
	if len(os.Args) != 2 || os.Args[0] != stageName {
		return
	}
	fd, err := strconv.Atoi(os.Args[1])
	if err != nil || os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, stageName, "is not meant to be run by hand")
		os.Exit(2)
	}
	control := os.NewFile(uintptr(fd), "control")
	stage := &stage{firstPrivateFD: fd}
	if err := gob.NewDecoder(control).Decode(&stage.request); err == nil {
		_ = gob.NewEncoder(control).Encode(stage.run()) // fails only if the parent is gone
	}
	os.Exit(1)
}

// stage is process 1 of the new namespaces, until it becomes the program.
type stage struct {
	request
	firstPrivateFD int
	ownProgram     *os.File
}

// run returns only on failure, with a *stepError.
func (s *stage) run() error {
	// The keyring and the parent-death signal belong to a thread, and must be those of the one that execs.
	runtime.LockOSThread()
	unix.Umask(0o022)
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"making mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") }},
		{"opening the program", s.openOwnProgram},
		{"mounting the root", s.mountRoot},
		{"mounting /dev", mountDevices},
		{"mounting system folders", s.mountSystemFolders},
		{"registering the emulator", s.registerBinfmt},
		{"leaving the host's root", pivot},
		{"writing files", s.writeEntries},
		{"setting the host name", func() error { return unix.Sethostname([]byte(s.Hostname)) }},
		{"bringing up loopback", s.raiseLoopback},
		{"leaving the session keyring", leaveKeyring},
	} {
		if err := step.run(); err != nil {
			return failed(step.name, "", err)
		}
	}
	return failed("starting", s.Args[0], s.exec())
}

func (s *stage) openOwnProgram() (err error) {
	if s.Program == "" {
		s.ownProgram, err = programForSandbox(s.Shifted)
	}
	return err
}

func (s *stage) raiseLoopback() error {
	if s.HostNetwork {
		return nil
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}

// leaveKeyring drops the caller's kernel keys, such as Kerberos tickets, which no namespace hides.
func leaveKeyring() error {
	_, err := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		return nil // keys are out of reach anyway
	}
	return err
}

func (s *stage) exec() error {
	// This also covers descriptors that the parent inherited without knowing of them.
	if err := unix.CloseRange(uint(s.firstPrivateFD), ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	program := s.Program
	if s.ownProgram != nil {
		defer s.ownProgram.Close()
		program = fdPath(int(s.ownProgram.Fd()))
	}
	return syscall.Exec(program, s.Args, s.Env)
}
