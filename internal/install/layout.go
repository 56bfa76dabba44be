// Package install puts a minion on the host it runs on, and takes it off again. It is part of the
// minion's own binary, so a deploy needs next to nothing from the host's shell.
//
// Everything new is written and synced beside its place before the old minion is stopped, so a bad
// binary or a full disk leaves that minion running. Installs and removals on one host take turns.
// Only the minion's own files are touched, never a master's or Salt's, and the only process ever
// signalled is a minion: the one that holds the lock on the data folder, or the one on trial.
//
// An upgrade runs the new binary on trial from a folder beside the old one, which stays in its place
// until the new one has reached the master. So whatever ends the trial, a power cut included, the next
// start is the old binary's. A guard, which is the old binary too, ends a trial that hangs.
package install

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Files in the data folder.
const (
	// KeyFile holds the minion's nkey seed.
	KeyFile = "minion.key"
	// CAFile holds the certificate that the master is checked against.
	CAFile = "master-ca.pem"
	// LogFile takes the minion's output, except under systemd, which has the journal.
	LogFile = "minion.log"
)

// Name is the name of the binary and of the service.
const Name = "natron-minion"

// StagedPrefix and the uploading shell's process id name a binary that is on its way in.
const StagedPrefix = "." + Name + "."

// Layout says where a minion's files go: over the whole system, or under one user's home.
type Layout struct {
	// Home is empty for the system-wide layout.
	Home string
}

// ConfigDir is the folder that the minion is started with.
func (l Layout) ConfigDir() string {
	if l.Home == "" {
		return "/etc/natron"
	}
	return filepath.Join(l.Home, ".config/natron")
}

// ConfigPath is the minion's main configuration file.
func (l Layout) ConfigPath() string { return filepath.Join(l.ConfigDir(), "minion") }

// RecordPath is where the Record is kept, as one line of JSON.
func (l Layout) RecordPath() string { return filepath.Join(l.ConfigDir(), recordFile) }

// Record reads the record of the minion that is installed here.
func (l Layout) Record() (Record, error) { return readRecord(l.RecordPath()) }

// DataDir holds the minion's key, the CA and whatever the minion stores.
func (l Layout) DataDir() string { return filepath.Join(l.rootDir(), "var/lib/natron/minion") }

// BinDirs lists the folders that may hold the binary, best first.
func (l Layout) BinDirs() []string {
	if l.Home == "" {
		return []string{"/usr/local/bin", "/opt/natron/bin", "/var/lib/natron/bin"}
	}
	return []string{filepath.Join(l.Home, ".local/bin")}
}

func (l Layout) rootDir() string {
	if l.Home == "" {
		return "/"
	}
	return filepath.Join(l.Home, ".local/share/natron")
}

func (l Layout) logPath() string { return filepath.Join(l.DataDir(), LogFile) }

// ownLayout returns the layout that this process may write to.
func ownLayout(homeOnly bool) (Layout, error) {
	if os.Geteuid() == 0 && !homeOnly {
		return Layout{}, nil
	}
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		return Layout{}, fmt.Errorf("HOME is %q, which is no absolute path; give the user a home folder, or run as root", home)
	}
	return Layout{Home: home}, nil
}

const (
	recordFile    = "minion.installed"
	recordVersion = 1
)

// Record describes an installed minion. It holds no secret, and anyone on the host may read it.
type Record struct {
	Version   int    `json:"version"`
	ID        string `json:"id"`
	PublicKey string `json:"public_key"`
	Binary    string `json:"binary"`
	SHA256    string `json:"sha256"`
	Init      string `json:"init"`
	Home      string `json:"home,omitempty"`
	// Host is the host's name at the time, which tells it from one with a copy of its disk.
	Host string `json:"host,omitempty"`
}

// ParseRecord reads the content of a record file.
func ParseRecord(data []byte) (Record, error) {
	var record Record
	if err := json.Unmarshal(data, &record); err != nil {
		return Record{}, err
	}
	if record.Version != recordVersion {
		return Record{}, fmt.Errorf("it has format %d, and this version of Natron reads format %d", record.Version, recordVersion)
	}
	return record, nil
}

func readRecord(path string) (Record, error) {
	// Root reads other users' records too, and those could be a pipe or endless.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return Record{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return Record{}, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, 64<<10))
	if err != nil {
		return Record{}, err
	}
	record, err := ParseRecord(data)
	if err != nil {
		return Record{}, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return record, nil
}
