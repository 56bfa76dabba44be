package install

import (
	"io"
	"os"
	"path/filepath"
)

// logLimit is the size at which LogFile is moved aside.
const logLimit = 4 << 20

// TrimLog rotates standard error, if that is a LogFile past its limit, and keeps one older file. The
// file is copied and emptied, since whatever started the minion holds it open too.
func TrimLog() { trimLog(os.Stderr, "/proc/self/fd/2") }

func trimLog(log *os.File, link string) {
	info, err := log.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() < logLimit {
		return
	}
	path, _ := os.Readlink(link)
	if filepath.Base(path) != LogFile {
		return
	}
	if full, err := os.Open(path); err == nil {
		defer full.Close()
		var older stagedFiles
		defer older.discard()
		// On a full disk the older lines are given up.
		if older.add(path+".1", io.NewSectionReader(full, info.Size()-logLimit, logLimit), 0o600) == nil {
			_ = older.commit()
		}
	}
	if log.Truncate(0) == nil {
		_, _ = log.Seek(0, io.SeekStart) // It may not have been opened for appending.
	}
}
