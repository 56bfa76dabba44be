package minion

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/install"
)

const jobVariablePrefix = "NATRON_JID="

func jobVariable(jid string) string { return jobVariablePrefix + jid }

// stopper is a process such as `systemctl restart natron-minion`. It cannot end before the minion has,
// and under OpenRC nothing would start the minion again if it were killed.
type stopper struct {
	pid     int
	command string
}

func stopsMinion(argv []string) bool {
	return slices.ContainsFunc(argv, func(word string) bool { return strings.TrimSuffix(filepath.Base(word), ".service") == install.Name }) &&
		slices.ContainsFunc(argv, func(word string) bool {
			return word == "stop" || word == "force-reload" || strings.HasSuffix(word, "restart") && !strings.Contains(word, " ")
		})
}

// findStoppers returns those that jobs have started, by the job's variable.
func findStoppers() map[string]stopper {
	words := func(path string) []string {
		text, _ := os.ReadFile(path) // The process may have ended.
		return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 })
	}
	found := map[string]stopper{}
	processes, _ := os.ReadDir("/proc") // Without it, such a job is killed like any other.
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if err != nil {
			continue
		}
		if argv := words(fmt.Sprintf("/proc/%d/cmdline", pid)); stopsMinion(argv) {
			for _, variable := range words(fmt.Sprintf("/proc/%d/environ", pid)) {
				if _, known := found[variable]; !known && strings.HasPrefix(variable, jobVariablePrefix) {
					found[variable] = stopper{pid: pid, command: strings.Join(argv, " ")}
				}
			}
		}
	}
	return found
}

// discardOutput gives the command's pipes a reader that outlives the minion, so that it does not die of SIGPIPE.
func (s stopper) discardOutput() {
	// Each command of a job leads a session.
	leader, err := unix.Getsid(s.pid)
	if err != nil {
		return
	}
	for _, descriptor := range []int{syscall.Stdout, syscall.Stderr} {
		path := fmt.Sprintf("/proc/%d/fd/%d", leader, descriptor)
		if info, err := os.Stat(path); err != nil || info.Mode().Type() != fs.ModeNamedPipe {
			continue
		}
		if pipe, err := os.Open(path); err == nil {
			reader := exec.Command("cat")
			reader.Stdin, reader.SysProcAttr = pipe, &syscall.SysProcAttr{Setsid: true}
			_ = reader.Start() // The command may well print nothing more.
			pipe.Close()
		}
	}
}
