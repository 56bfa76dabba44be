package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	stageName    = "natron-sandbox"
	startTimeout = 2 * time.Minute
	firstExtraFD = 3
)

// request is what the parent sends to the stage that builds the sandbox from inside.
type request struct {
	Contents
	Shifted, Cgroup bool
	// LayerFDs and DiskFD are detached mounts. Only root can make them from outside, and only root
	// has to: its shifted ids cannot reach the host's paths.
	LayerFDs []int
	DiskFD   int
}

// Process is the first process of a running sandbox.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Pid is the process id as the caller sees it.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once every process in the sandbox has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done and tells how the program ended.
func (p *Process) Wait() syscall.WaitStatus {
	<-p.done
	return p.cmd.ProcessState.Sys().(syscall.WaitStatus)
}

// Kill ends every process in the sandbox and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
}

// ExitCode reports a death by signal as a shell does: 128 plus its number.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Start builds a sandbox and returns once its program runs. Where the host does not allow
// sandboxes, the error is a *RefusedError.
func Start(spec Spec) (*Process, error) {
	launch := &launch{spec: spec, request: request{Contents: spec.Contents, Shifted: os.Geteuid() == 0, Cgroup: spec.Cgroup != ""}}
	defer launch.closeFiles()
	for _, step := range []func() error{launch.openControl, launch.cloneMounts, launch.spawn, launch.shiftLayers, launch.handOver} {
		if err := step(); err != nil {
			if launch.process != nil {
				launch.process.Kill()
			}
			return nil, explain(err, currentHost())
		}
	}
	return launch.process, nil
}

type launch struct {
	spec    Spec
	request request
	control *os.File
	// inherited follows Spec.Files in the stage: its end of control, then the layers and the disk.
	inherited []*os.File
	process   *Process
}

func (l *launch) inherit(file *os.File) (fd int) {
	l.inherited = append(l.inherited, file)
	return firstExtraFD + len(l.spec.Files) + len(l.inherited) - 1
}

func (l *launch) closeFiles() {
	l.control.Close()
	for _, file := range l.inherited {
		file.Close()
	}
}

func (l *launch) openControl() error {
	ours, theirs, err := SocketPair()
	if err != nil {
		return err
	}
	l.control = ours
	l.inherit(theirs)
	return ours.SetDeadline(time.Now().Add(startTimeout))
}

// SocketPair returns two connected Unix sockets. The first supports deadlines; the second is for a child.
func SocketPair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

func (l *launch) cloneMounts() error {
	if !l.request.Shifted {
		return nil
	}
	for _, layer := range l.spec.Layers {
		mount, err := cloneMount(layer.Source)
		if err != nil {
			return failed(stepCloneLayer, layer.Source, err)
		}
		l.request.LayerFDs = append(l.request.LayerFDs, l.inherit(mount))
	}
	if l.spec.Disk != "" {
		mount, err := cloneMount(l.spec.Disk)
		if err != nil {
			return failed(stepCloneLayer, l.spec.Disk, err)
		}
		l.request.DiskFD = l.inherit(mount)
	}
	return nil
}

// cloneMount returns a view of path that is attached nowhere and passes no mount events to the host.
func cloneMount(path string) (*os.File, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return nil, err
	}
	mount := os.NewFile(uintptr(fd), path)
	if err := setMountAttr(mount, unix.MountAttr{Propagation: unix.MS_PRIVATE}); err != nil {
		mount.Close()
		return nil, err
	}
	return mount, nil
}

func setMountAttr(mount *os.File, attr unix.MountAttr) error {
	return unix.MountSetattr(int(mount.Fd()), "", unix.AT_EMPTY_PATH, &attr)
}

func (l *launch) spawn() error {
	program, err := programForStage(l.request.Shifted)
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path:        fdPath(l.inherit(program)),
		Args:        []string{stageName, strconv.Itoa(firstExtraFD + len(l.spec.Files))},
		Env:         []string{},
		Dir:         "/",
		ExtraFiles:  slices.Concat(l.spec.Files, l.inherited),
		SysProcAttr: l.namespaces(),
	}
	if l.spec.Output != nil {
		cmd.Stdout, cmd.Stderr = l.spec.Output, l.spec.Output
	}
	if l.spec.Cgroup != "" {
		cgroup, err := os.Open(l.spec.Cgroup)
		if err != nil {
			return err
		}
		defer cgroup.Close()
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(cgroup.Fd())
	}
	process := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Process.Wait reports the status
			close(process.done)
		}
	}()
	if err := <-started; err != nil {
		return failed(stepNamespaces, "", err)
	}
	l.process = process
	// Only the stage may hold its end, or its exec would not show as end of file.
	return l.inherited[0].Close()
}

func (l *launch) namespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Setsid:      true,
		Pdeathsig:   syscall.SIGKILL,
	}
	if !l.spec.HostNetwork {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	if l.request.Shifted {
		// Root mapped to root could still write the host's /proc/sys.
		ids := []syscall.SysProcIDMap{{HostID: RootID, Size: idCount}}
		attr.UidMappings, attr.GidMappings = ids, ids
		attr.GidMappingsEnableSetgroups = true
		attr.Credential = &syscall.Credential{}
	}
	return attr
}

// shiftLayers makes the layers' owners appear inside as they are on the host.
func (l *launch) shiftLayers() error {
	if !l.request.Shifted {
		return nil
	}
	users, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", l.process.Pid()))
	if err != nil {
		return err
	}
	defer users.Close()
	for i, layer := range l.spec.Layers {
		attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Userns_fd: uint64(users.Fd())}
		if err := setMountAttr(l.inherited[1+i], attr); err != nil {
			return failed(stepShiftLayer, layer.Source, err)
		}
	}
	return nil
}

// handOver sends the request and waits for the stage to fail or to become the program.
func (l *launch) handOver() error {
	if l.spec.BeforeRun != nil {
		if err := l.spec.BeforeRun(l.process.Pid()); err != nil {
			return err
		}
	}
	if err := gob.NewEncoder(l.control).Encode(l.request); err != nil {
		return fmt.Errorf("configuring the sandbox: %w", err)
	}
	failure := new(stepError)
	switch err := gob.NewDecoder(l.control).Decode(failure); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return fmt.Errorf("waiting for the sandbox: %w", err)
	}
	return failure
}
