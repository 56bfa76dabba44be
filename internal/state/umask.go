package state

import (
	"context"
	"runtime"
	"strconv"
	"syscall"

	"github.com/natron-fleet/natron/value"
)

// withUmask applies a state that has a umask on a thread of its own, so that the files and commands
// of other jobs keep the minion's.
func (c call) withUmask(ctx context.Context) *result {
	text, ok := c.arg("umask").Text()
	if !ok || c.function.Takes("umask") {
		return c.withRetries(ctx)
	}
	mask, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return failure(value.Errorf(c.arg("umask").Pos, "umask must be octal, such as 022").Error())
	}
	c.host = new(*c.host)
	c.host.OwnUmask = true
	ended := make(chan *result)
	go func() {
		// Never unlocked, so the thread ends with the goroutine.
		runtime.LockOSThread()
		// Docker's default filter refuses this. The umask is then the whole process's for a while.
		_ = syscall.Unshare(syscall.CLONE_FS)
		before := syscall.Umask(int(mask))
		applied := c.withRetries(ctx)
		syscall.Umask(before)
		ended <- applied
	}()
	return <-ended
}
