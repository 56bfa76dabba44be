package testhost

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/sandbox"
)

const bootTimeout = 3 * time.Minute

// session is one boot of a host.
type session struct {
	*sandbox.Process
	cgroup string
	locks  []*os.File
}

// Boot starts a stopped host and waits until SSH answers. For a running host it only waits.
func (h *Host) Boot() error {
	h.mu.Lock()
	err := h.powerOn()
	h.mu.Unlock()
	if err != nil {
		return err
	}
	return h.awaitSSH()
}

// Stop cuts the power. The disk and the address stay, for Boot.
func (h *Host) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.powerOff()
}

// Reboot cuts the power, boots again and waits until SSH answers.
func (h *Host) Reboot(tb testing.TB) {
	tb.Helper()
	h.Stop()
	if err := h.Boot(); err != nil {
		tb.Fatalf("rebooting %s: %v", h.Name, err)
	}
}

func (h *Host) powerOn() error {
	if h.closed {
		return errors.New("the host is closed")
	}
	if h.running != nil {
		return nil
	}
	console, err := guestFile(h.path("console"))
	if err != nil {
		return err
	}
	defer console.Close()
	boot := new(session)
	if h.kind == Systemd || h.kind == CloudInit {
		if boot.cgroup, err = delegateCgroup(cableName(h.number)); err != nil {
			return err
		}
	}
	boot.Process, err = sandbox.Start(sandbox.Spec{
		Contents: h.contents, Cgroup: boot.cgroup, Output: console,
		BeforeRun: func(pid int) error { return plugIn(h.number, pid) },
	})
	if err != nil {
		h.release(boot)
		return err
	}
	h.contents.Entries = nil // they are on the disk now, and the test may change them
	h.running = boot
	go h.follow(boot)
	return nil
}

func (h *Host) powerOff() {
	if h.running != nil {
		h.running.Kill()
		h.release(h.running)
		h.running = nil
	}
}

func (h *Host) release(boot *session) {
	closeAll(boot.locks)
	unplug(h.number)
	if boot.cgroup != "" {
		removeCgroup(boot.cgroup)
	}
}

// follow acts on a reboot or power-off from inside.
func (h *Host) follow(boot *session) {
	status := boot.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running != boot {
		return
	}
	h.powerOff()
	// The kernel reports reboot(2) in a pid namespace as SIGHUP, and the boot script imitates that.
	if sandbox.ExitCode(status) == 128+int(syscall.SIGHUP) {
		if err := h.powerOn(); err != nil {
			fmt.Fprintf(os.Stderr, "testhost: rebooting %s: %v\n", h.Name, err)
		}
	}
}

var errOff = errors.New("the host is off")

func (h *Host) current() (*session, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running == nil {
		return nil, errOff
	}
	return h.running, nil
}

func (h *Host) awaitSSH() error {
	pause := 5 * time.Millisecond
	for deadline := time.Now().Add(bootTimeout); !h.answers(); pause = min(pause+time.Millisecond, 200*time.Millisecond) {
		if _, err := h.current(); err != nil {
			return fmt.Errorf("the host stopped while booting; its console:\n%s", h.Console())
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("SSH did not answer within %v; the host's console:\n%s", bootTimeout, h.Console())
		}
		time.Sleep(pause)
	}
	return nil
}

func (h *Host) answers() bool {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(h.Addr, "22"), time.Second)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	banner, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.HasPrefix(banner, "SSH-")
}
