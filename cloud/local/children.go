package local

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// children starts processes and reaps them, along with every orphan. Package os/exec cannot share
// a process with a reaper, which would take its exit statuses.
type children struct {
	mu      sync.Mutex
	waiting map[int]chan<- syscall.WaitStatus
	closed  bool
}

func watchChildren() *children {
	c := &children{waiting: map[int]chan<- syscall.WaitStatus{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			c.reap()
		}
	}()
	return c
}

func (c *children) start(args []string, attr *syscall.ProcAttr) (<-chan syscall.WaitStatus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the machine is stopping")
	}
	pid, err := syscall.ForkExec(args[0], args, attr)
	if err != nil {
		return nil, &os.PathError{Op: "exec", Path: args[0], Err: err}
	}
	exit := make(chan syscall.WaitStatus, 1)
	c.waiting[pid] = exit
	return exit, nil
}

func (c *children) refuseMore() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
}

// reap collects those that have ended, and tells whether any are left.
func (c *children) reap() (left bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		if exit, ok := c.waiting[pid]; ok {
			exit <- status
			delete(c.waiting, pid)
		}
	}
}
