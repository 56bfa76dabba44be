package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Steps whose failure can mean that the host forbids sandboxes.
const (
	stepNamespaces = "creating namespaces"
	stepCloneLayer = "opening"
	stepShiftLayer = "shifting the owners of"
	stepOverlay    = "mounting an overlay of"
	stepKernelFS   = "mounting the kernel's"
)

// stepError says which step failed, in a form that can travel from the stage to the parent.
type stepError struct {
	Step, Path, Text string
	Errno            syscall.Errno
}

func (e *stepError) Error() string {
	return strings.TrimSpace(e.Step+" "+e.Path) + ": " + e.Text
}

// failed returns nil if err is nil, and keeps an earlier, more exact step.
func failed(step, path string, err error) error {
	if _, named := errors.AsType[*stepError](err); named || err == nil {
		return err
	}
	failure := &stepError{Step: step, Path: path, Text: err.Error()}
	if errors.As(err, &failure.Errno) && step == stepNamespaces {
		failure.Text = failure.Errno.Error()
	}
	return failure
}

// RefusedError means that the host does not allow sandboxes.
type RefusedError struct {
	Cause string
	// Fix is what the user can do, as a phrase that starts with a verb.
	Fix string
}

func (e *RefusedError) Error() string { return e.Cause + ": " + e.Fix }

// host holds what tells apart the causes that share an errno.
type host struct {
	root, appArmorRestricts, userCloneOff bool
}

func currentHost() host {
	sysctl := func(name string) string {
		text, _ := os.ReadFile("/proc/sys/kernel/" + name) // most kernels lack these
		return strings.TrimSpace(string(text))
	}
	return host{
		root:              os.Geteuid() == 0,
		appArmorRestricts: sysctl("apparmor_restrict_unprivileged_userns") == "1",
		userCloneOff:      sysctl("unprivileged_userns_clone") == "0",
	}
}

// explain turns a failure that the host's set-up causes into a RefusedError.
func explain(err error, on host) error {
	failure, ok := errors.AsType[*stepError](err)
	if !ok {
		return err
	}
	refused := func(cause, fix string) error {
		return &RefusedError{Cause: fmt.Sprintf("%s (%v)", cause, failure), Fix: fix}
	}
	step, errno := failure.Step, failure.Errno
	denied := errno == syscall.EPERM || errno == syscall.EACCES
	switch {
	case step == stepNamespaces && errno == syscall.ENOSPC:
		return refused("the limit on user namespaces is 0 or used up",
			"raise it with `sysctl -w user.max_user_namespaces=15000` and check the other user.max_*_namespaces")
	case denied && !on.root && on.userCloneOff:
		return refused("the kernel allows user namespaces to root only",
			"run as root or allow them with `sysctl -w kernel.unprivileged_userns_clone=1`")
	case denied && !on.root && on.appArmorRestricts:
		return refused("AppArmor restricts user namespaces",
			"run as root or lift that with `sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`")
	case denied && step == stepKernelFS:
		return refused("parts of "+failure.Path+" are masked, as Docker does by default",
			"start the container with `--security-opt systempaths=unconfined`")
	case denied && step == stepNamespaces && on.root:
		// A container with a user namespace of its own lacks the range of ids that root's sandboxes take.
		return refused("root may not make these namespaces here, as in most containers",
			"try as another user, run outside the container or start it with `--privileged`")
	case denied && (step == stepNamespaces || step == stepCloneLayer):
		return refused("namespaces are forbidden here, as in most containers",
			"run outside the container or start it with `--privileged`")
	case step == stepCloneLayer && errno == syscall.EINVAL && !on.root:
		return refused("another file system is mounted below "+failure.Path, "run as root")
	case step == stepShiftLayer:
		return refused("the file system of "+failure.Path+" has no id-mapped mounts",
			"run as a user other than root")
	case errno == syscall.ENOSYS, step == stepOverlay, step == stepNamespaces && errno == syscall.EINVAL:
		return refused("the kernel lacks a feature that sandboxes need",
			"use Linux 5.19 or later with user namespaces and overlayfs")
	}
	return err
}
