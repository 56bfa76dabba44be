package sandbox

import (
	"errors"
	"strings"
	"syscall"
	"testing"
)

func TestEachRefusalNamesItsOwnFix(t *testing.T) {
	for _, c := range []struct {
		step  string
		errno syscall.Errno
		on    host
		fix   string
	}{
		{stepNamespaces, syscall.ENOSPC, host{appArmorRestricts: true}, "user.max_user_namespaces"},
		{stepNamespaces, syscall.EPERM, host{userCloneOff: true}, "unprivileged_userns_clone=1"},
		{stepNamespaces, syscall.EPERM, host{}, "--privileged"},
		{stepCloneLayer, syscall.EPERM, host{root: true, appArmorRestricts: true}, "--privileged"},
		{"making mounts private", syscall.EACCES, host{appArmorRestricts: true}, "apparmor_restrict_unprivileged_userns=0"},
		{stepKernelFS, syscall.EPERM, host{}, "systempaths=unconfined"},
		{stepCloneLayer, syscall.EINVAL, host{}, "run as root"},
		{stepShiftLayer, syscall.EINVAL, host{root: true}, "other than root"},
		{stepCloneLayer, syscall.ENOSYS, host{}, "Linux 5.19"},
	} {
		refused, ok := errors.AsType[*RefusedError](explain(failed(c.step, "/path", c.errno), c.on))
		if !ok || !strings.Contains(refused.Fix, c.fix) {
			t.Errorf("%s, %v on %+v: got %v, want %s", c.step, c.errno, c.on, refused, c.fix)
		}
	}
}

func TestAFullDiskIsNotBlamedOnTheNamespaceLimit(t *testing.T) {
	if refused, ok := errors.AsType[*RefusedError](explain(failed("writing files", "", syscall.ENOSPC), host{})); ok {
		t.Errorf("got %v", refused)
	}
}
