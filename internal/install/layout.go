package install

import (
	"fmt"
	"os"
	"path/filepath"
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
