package chaos

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/natron-fleet/natron/internal/testenv"
)

var newLeader = regexp.MustCompile("new.* metadata leader")

// role is what a victim is.
type role string

const (
	master role = "master"
	worker role = "worker"
	node   role = "node"
	minion role = "minion"
)

// daemon is a master, a worker or a node: one process at a time, at a site of its own.
type daemon struct {
	*site
	round   *round
	role    role
	name    string
	command []string
	// harmed is held for the length of a fault.
	harmed sync.Mutex
	ready  atomic.Bool

	mu sync.Mutex
	// process is nil while the daemon is meant to be down.
	process *os.Process
	ended   chan struct{}
}

func (d *daemon) dir() string { return filepath.Join(d.round.dir, d.name) }

func (d *daemon) start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.launch()
}

func (d *daemon) launch() {
	command := exec.Command(d.command[0], d.command[1:]...)
	command.Dir, command.Env = d.dir(), d.environment()
	output := testenv.Must(command.StdoutPipe())
	command.Stderr = command.Stdout
	testenv.Must(0, d.within(command.Start))
	ended := make(chan struct{})
	d.process, d.ended = command.Process, ended
	go func() {
		defer close(ended)
		last := d.follow(bufio.NewScanner(output))
		d.bury(command.Process, fmt.Sprintf("%v: %s", command.Wait(), last))
	}()
}

func (d *daemon) environment() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.dir(), "NATRON_CONFIG_DIR=" + d.dir(), "AWS_EC2_METADATA_DISABLED=true"}
}

// follow copies the process's log into the round's, gives the cues in it, and returns its last line.
func (d *daemon) follow(lines *bufio.Scanner) (last string) {
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		last = lines.Text()
		d.round.note(d.name, "%s", last)
		if strings.Contains(last, string(d.role)+" is ready") || d.role == node && newLeader.MatchString(last) {
			d.ready.Store(true)
		}
		for _, step := range loggedSteps() {
			if strings.Contains(last, "\t"+string(step)+"\t") {
				d.round.ambushes.spring(step, d)
			}
		}
	}
	return last
}

// bury starts a process again that has ended by itself, as a service manager would. Only one that
// never got ready has a right to that.
func (d *daemon) bury(process *os.Process, cause string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	wasReady := d.ready.Swap(false)
	if d.process != process {
		return
	}
	d.round.history.write(func(h *history) {
		if wasReady {
			h.crashes = append(h.crashes, d.name+" ended by itself: "+cause)
		} else {
			h.falseStarts++
		}
	})
	d.launch()
}

func (d *daemon) kill() {
	d.mu.Lock()
	process, ended := d.process, d.ended
	d.process = nil
	d.mu.Unlock()
	if process != nil {
		_ = process.Kill() // It may have just ended.
		<-ended
	}
}

func (d *daemon) signal(signal syscall.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_ = d.process.Signal(signal) // It may have just ended.
}
