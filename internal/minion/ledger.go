package minion

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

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
	// jids is replaced and never changed, so that asking after a job does not wait for the disk.
	jids atomic.Pointer[[]string]

	writing sync.Mutex
	// whole is false until the file is known to end in a complete line.
	whole bool
}

func openLedger(dataDir string, log *zap.Logger) *ledger {
	l := &ledger{path: filepath.Join(dataDir, ledgerFile), log: log}
	text, err := os.ReadFile(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("cannot read which jobs have run", zap.Error(err))
	}
	var jids []string
	if lines, ours := strings.CutPrefix(string(text), ledgerFormat+"\n"); ours {
		jids, l.whole = strings.Fields(lines), strings.HasSuffix(string(text), "\n")
	}
	l.jids.Store(&jids)
	return l
}

func (l *ledger) has(jid string) bool { return slices.Contains(*l.jids.Load(), jid) }

// add returns once a job is noted on disk.
func (l *ledger) add(jid string) {
	l.writing.Lock()
	defer l.writing.Unlock()
	jids := append(*l.jids.Load(), jid)
	var err error
	if len(jids) >= 2*ledgerJobs || !l.whole {
		jids = slices.Clone(jids[max(len(jids)-ledgerJobs, 0):])
		err = l.rewrite(jids)
	} else {
		err = l.append(jid)
	}
	l.jids.Store(&jids)
	if l.whole = err == nil; err != nil {
		l.log.Warn("cannot note a job on disk, so it could run again after a restart", zap.Error(err))
	}
}

func (l *ledger) rewrite(jids []string) error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(l.path, []byte(ledgerFormat+"\n"+strings.Join(jids, "\n")+"\n"), 0o600)
}

func (l *ledger) append(jid string) error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(jid + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}
