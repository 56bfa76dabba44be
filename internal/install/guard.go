package install

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// GuardWord is the subcommand that runs Guard.
const GuardWord = "guard-upgrade"

const (
	// quotedOutput is how much of a failed trial's output goes into the result.
	quotedOutput = 2000
	// restartPatience is how long whatever started the minion gets to start it again.
	restartPatience = 5 * time.Second
)

// Guard watches its parent, a minion on trial, whose standard error is its input. It kills one that
// takes too long, notes why a trial has ended, and sees that the old binary runs again. Its arguments
// are the configuration folder, the data folder, the minion's process id, and the minion's own arguments.
func Guard(args []string) int {
	if len(args) < 3 {
		fmt.Fprintln(os.Stderr, Name, GuardWord, "is run by an upgrade; use `natron exec TARGET minion.upgrade`")
		return exitUsage
	}
	if err := guard(args[0], args[1], args[2], args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, Name, GuardWord+":", err)
		return 1
	}
	return 0
}

func guard(configDir, dataDir, minionPid string, args []string) error {
	self, err := FindSelf(configDir, dataDir)
	if err != nil {
		return err
	}
	trial, err := self.Planned()
	if trial == nil || err != nil {
		return err
	}
	said, ended := relayOutput(trial.Timeout)
	if !exists(self.staged()) {
		return nil
	}
	cause := "ended before it had reconnected"
	if !ended {
		cause = fmt.Sprintf("did not reconnect within %v", trial.Timeout)
	}
	if said = bytes.TrimSpace(said); len(said) > 0 {
		cause += ". It said:\n" + string(said)
	}
	self.noteCause(cause)
	// Once the minion has gone, this process has another parent.
	if parent := os.Getppid(); strconv.Itoa(parent) == minionPid {
		_ = syscall.Kill(parent, syscall.SIGKILL)
	}
	return self.revive(minionPid, args)
}

// relayOutput passes the trial's output on until it ends or the time is up, and returns its start,
// which is where a panic says what went wrong.
func relayOutput(limit time.Duration) (said []byte, ended bool) {
	chunks := make(chan []byte)
	go func() {
		defer close(chunks)
		for {
			chunk := make([]byte, 4096)
			count, err := os.Stdin.Read(chunk)
			if err != nil {
				return
			}
			chunks <- chunk[:count]
		}
	}()
	for timeUp := time.After(limit); ; {
		select {
		case <-timeUp:
			return said, false
		case chunk, open := <-chunks:
			if !open {
				return said, true
			}
			_, _ = os.Stderr.Write(chunk)
			said = append(said, chunk[:min(len(chunk), quotedOutput-len(said))]...)
		}
	}
}

// revive starts the old binary where nothing else does.
func (s Self) revive(deadPid string, args []string) error {
	record, err := readRecord(filepath.Join(s.ConfigDir, recordFile))
	layout := Layout{Home: record.Home}
	installed := err == nil && sameFile(s.DataDir, layout.DataDir())
	// An init system that does not start it has been told to stop it.
	if installed && (record.Init == InitSystemd || record.Init == InitOpenRC) {
		return nil
	}
	if waitUntil(restartPatience, func() bool {
		pid, held := holder(s.DataDir)
		return held && strconv.Itoa(pid) != deadPid || !exists(filepath.Join(s.DataDir, trialFile))
	}) {
		return nil
	}
	if installed {
		return launch(layout, s.Binary)
	}
	return execMinion(s.Binary, s.Binary, args)
}
