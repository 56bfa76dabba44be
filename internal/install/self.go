package install

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// trialPrefix names the folder that holds a new binary. In a folder it can keep its name, which ps shows.
const trialPrefix = StagedPrefix + "trial-"

// Self is the running minion, as far as replacing its process goes.
type Self struct {
	// Binary is the path that the minion is started by.
	Binary             string
	ConfigDir, DataDir string
	// OnTrial says that this process began as an upgrade's new binary, outside that path.
	OnTrial bool
	started os.FileInfo
}

// FindSelf describes this process. It also collects the children that it has inherited through Exec, as they end.
func FindSelf(configDir, dataDir string) (Self, error) {
	binary, err := os.Executable()
	self := Self{Binary: binary, ConfigDir: configDir, DataDir: dataDir}
	self.started, _ = os.Stat(binary) // Without it, the binary counts as replaced.
	if folder := filepath.Dir(binary); strings.HasPrefix(filepath.Base(folder), trialPrefix) {
		self.Binary, self.OnTrial = filepath.Join(filepath.Dir(folder), filepath.Base(binary)), true
	}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())) // Not every kernel has it.
	for word := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(word); err == nil {
			go func() { _, _ = syscall.Wait4(pid, nil, 0, nil) }()
		}
	}
	return self, err
}

// SHA256 returns the checksum of the binary that the next start would run, in hex.
func (s Self) SHA256() (string, error) { return fileSHA256(s.Binary) }

// OwnSHA256 returns the checksum of the running executable, in hex.
func OwnSHA256() (string, error) {
	source, err := os.Executable()
	if err != nil {
		return "", err
	}
	return fileSHA256(source)
}

func fileSHA256(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Replaced reports whether that is another file than this process was started from.
func (s Self) Replaced() bool {
	now, _ := os.Stat(s.Binary)
	return !os.SameFile(s.started, now)
}

// Exec replaces this process with a new start of the minion. It keeps its id, so no init system notices.
func (s Self) Exec() error { return execMinion(s.Binary, s.Binary, os.Args[1:]) }

func execMinion(file, name string, args []string) error {
	return &os.PathError{Op: "exec", Path: file, Err: syscall.Exec(file, append([]string{name}, args...), os.Environ())}
}

// staged is where a new binary waits. Minions that share a binary each have their own.
func (s Self) staged() string {
	owner := sha256.Sum256([]byte(s.DataDir))
	return filepath.Join(filepath.Dir(s.Binary), fmt.Sprintf("%s%x", trialPrefix, owner[:4]), filepath.Base(s.Binary))
}

// Stage writes a new binary beside the old one, and proves that it is whole, that it runs on this host,
// and that it can read the configuration. If it fails, nothing is left.
func (s Self) Stage(ctx context.Context, content io.Reader, sum string) (err error) {
	var files stagedFiles
	defer func() {
		if err != nil {
			s.Unstage()
		}
	}()
	if err := files.add(s.staged(), content, 0o755); err != nil {
		if _, local := errors.AsType[*os.PathError](err); local {
			return fmt.Errorf("cannot write the new binary beside %s, where it needs room and the right to write: %w", s.Binary, err)
		}
		return err
	}
	if err := files.commit(); err != nil {
		return err
	}
	if got, err := fileSHA256(s.staged()); err != nil {
		return err
	} else if got != sum {
		return fmt.Errorf("the new binary is damaged: its SHA-256 is %s, not %s", got, sum)
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if _, err := output(exec.CommandContext(ctx, s.staged(), "call", "-c", s.ConfigDir, "--local", "test.ping")); err != nil {
		return fmt.Errorf("the new binary does not run here, or cannot read this configuration: %w", err)
	}
	return nil
}

// Unstage removes what Stage wrote.
func (s Self) Unstage() { _ = os.RemoveAll(filepath.Dir(s.staged())) }

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, no reboot is noticed.
	return string(bytes.TrimSpace(id))
}
