package minion

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"
)

const (
	ledgerFile = "jobs.seen"
	// ledgerFormat is the file's first line. Each further one is a job's id.
	ledgerFormat = "format 1"
	// ledgerJobs is how many ids are kept at least. Only a job with no stored result is ever sent again.
	ledgerJobs = 2048
)

// ledger is the jobs that have reached this minion, so that none runs twice across a restart. If its
// file cannot be used, jobs still run: they are how a full disk gets mended.
type ledger struct {
	path string
	log  *zap.Logger
	jids []string
	// whole is false until the file is known to end in a complete line.
	whole bool
}

func openLedger(dataDir string, log *zap.Logger) *ledger {
	l := &ledger{path: filepath.Join(dataDir, ledgerFile), log: log}
	text, err := os.ReadFile(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("cannot read which jobs have run", zap.Error(err))
	}
	if jids, ours := strings.CutPrefix(string(text), ledgerFormat+"\n"); ours {
		l.jids, l.whole = strings.Fields(jids), strings.HasSuffix(string(text), "\n")
	}
	return l
}

func (l *ledger) has(jid string) bool { return slices.Contains(l.jids, jid) }

// add returns once a job is noted on disk.
func (l *ledger) add(jid string) {
	l.jids = append(l.jids, jid)
	var err error
	if len(l.jids) >= 2*ledgerJobs || !l.whole {
		err = l.rewrite()
	} else {
		err = l.append(jid)
	}
	if l.whole = err == nil; err != nil {
		l.log.Warn("cannot note a job on disk, so it could run again after a restart", zap.Error(err))
	}
}

func (l *ledger) rewrite() error {
	l.jids = slices.Clone(l.jids[max(len(l.jids)-ledgerJobs, 0):])
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(l.path, []byte(ledgerFormat+"\n"+strings.Join(l.jids, "\n")+"\n"), 0o600)
}

func (l *ledger) append(jid string) error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(jid + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}
