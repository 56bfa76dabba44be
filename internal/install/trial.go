package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// trialFile holds a Trial, as JSON. One version writes it and another reads it, so it may only gain
	// fields. The number is the format's.
	trialFile = "upgrade.1.json"
	// causeFile says why a trial ended.
	causeFile = "upgrade.cause"
)

// Trial is an upgrade, from just before the old process ends until its result has been handed on.
type Trial struct {
	From   string `json:"from"`
	To     string `json:"to"`
	SHA256 string `json:"sha256"`
	// Timeout is how long the new process has to reconnect.
	Timeout time.Duration `json:"timeout"`
	// Result is what to report if it does.
	Result []byte `json:"result"`
	Boot   string `json:"boot"`
}

// trialStderr is the descriptor that holds the real standard error, while the guard reads the trial's.
const trialStderr = 100

// SameBoot reports whether the host has stayed up since the trial was planned.
func (t Trial) SameBoot() bool { return t.Boot == bootID() }

// Plan stores the trial of the staged binary.
func (s Self) Plan(trial Trial) error {
	trial.Boot = bootID()
	data, err := json.Marshal(trial)
	if err != nil {
		return err
	}
	return WritePrivate(filepath.Join(s.DataDir, trialFile), data)
}

// Planned returns the trial that is under way or has yet to be reported, or nil.
func (s Self) Planned() (*Trial, error) {
	data, err := os.ReadFile(filepath.Join(s.DataDir, trialFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if s.OnTrial {
		syscall.CloseOnExec(trialStderr)
	}
	trial := &Trial{}
	return trial, json.Unmarshal(data, trial)
}

// Try replaces this process with the staged binary, under a guard. If that cannot be done, it starts the old one.
func (s Self) Try() error {
	stderr, err := s.startGuard()
	if err == nil {
		err = errors.Join(syscall.Dup3(syscall.Stderr, trialStderr, 0), syscall.Dup3(int(stderr.Fd()), syscall.Stderr, 0))
	}
	if err == nil {
		err = execMinion(s.staged(), s.Binary, os.Args[1:])
	}
	s.noteCause("could not be started: " + err.Error())
	// With nothing staged, the guard leaves this process alone.
	s.Unstage()
	restoreStderr()
	return s.Exec()
}

func (s Self) startGuard() (trialOutput *os.File, err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	guard := exec.Command(s.Binary, append([]string{GuardWord, s.ConfigDir, s.DataDir, fmt.Sprint(os.Getpid())}, os.Args[1:]...)...)
	guard.Stdin, guard.Stdout, guard.Stderr = reader, os.Stdout, os.Stderr
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return writer, guard.Start()
}

// restoreStderr also closes the guard's input.
func restoreStderr() {
	if syscall.Dup3(trialStderr, syscall.Stderr, 0) == nil {
		_ = syscall.Close(trialStderr)
	}
}

func (s Self) noteCause(cause string) {
	_ = os.WriteFile(filepath.Join(s.DataDir, causeFile), []byte(cause), 0o600) // The failure is reported without it too.
}

// Verdict says why the trial failed, in a process that is not on trial. It is nil if the new binary is in place.
func (s Self) Verdict(trial Trial) error {
	if sum, err := s.SHA256(); err == nil && sum == trial.SHA256 {
		return nil
	}
	cause, _ := os.ReadFile(filepath.Join(s.DataDir, causeFile))
	if len(cause) == 0 {
		cause = []byte("had not reconnected when the minion was stopped or the host went down")
	}
	return fmt.Errorf("rolled back to %s, since %s %s", trial.From, trial.To, bytes.ToValidUTF8(cause, []byte("?")))
}

// Commit puts the binary on trial in the old one's place, and dismisses the guard. If it fails, nothing has changed.
func (s Self) Commit() error {
	err := os.Rename(s.staged(), s.Binary)
	if err == nil {
		restoreStderr()
	}
	return err
}

// Finish makes a commit outlast a power cut, and brings the Record up to date. The upgrade stands even if it fails.
func (s Self) Finish(trial Trial) error {
	var binary stagedFiles
	binary.adopt(s.staged(), s.Binary)
	return errors.Join(binary.syncFolders(), s.recordChecksum(trial.SHA256))
}

func (s Self) recordChecksum(sum string) error {
	path := filepath.Join(s.ConfigDir, recordFile)
	record, err := readRecord(path)
	if installed := err == nil && sameFile(record.Binary, s.Binary); !installed {
		return nil
	}
	record.SHA256 = sum
	data, _ := json.Marshal(record) // Text and a number always encode.
	var files stagedFiles
	defer files.discard()
	if err := files.add(path, bytes.NewReader(append(data, '\n')), 0o644); err != nil {
		return err
	}
	return errors.Join(files.commit(), files.syncFolders())
}

// Forget removes every trace of an upgrade.
func (s Self) Forget() {
	s.Unstage()
	_ = removeAll(filepath.Join(s.DataDir, trialFile), filepath.Join(s.DataDir, causeFile)) // A result that is sent twice is stored once.
}
