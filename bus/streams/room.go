package streams

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

// ErrNoRoom marks a refusal because the disk, or the lifecycle stream, is full or nearly so.
var ErrNoRoom = errors.New("the master is out of room")

// ReserveFile holds disk space that the master gives up once others have taken the rest.
const ReserveFile = "reserve"

const reserveSize = 32 << 20

// Each kind of work must leave so many bytes, the reserve included, to the kinds below it.
const (
	leftByNewWork = 128 << 20
	leftByBulk    = 64 << 20
	leftByEvents  = 12 << 20
	leftByRecords = 0
)

const (
	// writeMargin is for the folders and indexes that come with a write, and for writes beside it.
	writeMargin = 1 << 20
	// serverMargin is for what the server writes unasked: at most a copy of one block, as it compacts.
	serverMargin = 9 << 20
	// fewestFiles is how many more files the disk must have room for.
	fewestFiles = 256
)

// Room keeps an embedded server from meeting a full disk. After one failed write, the server answers no
// other to that stream until it is restarted.
type Room struct {
	dir string
	log *zap.Logger

	mu      sync.Mutex
	reserve *os.File
	low     bool
}

// OpenRoom waits until the disk that holds a folder has room to start a server. The caller closes it.
func OpenRoom(ctx context.Context, dir string, log *zap.Logger) (*Room, error) {
	reserve, err := os.OpenFile(filepath.Join(dir, ReserveFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	r := &Room{dir: dir, log: log, reserve: reserve}
	// Room that came out of the reserve counts only if it is still there a moment later.
	for said := false; ; {
		free, _, err := r.measure()
		if r.tend(); err == nil && free >= writeMargin/2 {
			return r, nil
		}
		if err := r.claim(0, leftByRecords); err != nil && !said {
			said = true
			log.Error("waiting to start", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), reserve.Close())
		case <-time.After(time.Second):
		}
	}
}

// Close leaves the reserve on the disk.
func (r *Room) Close() { r.reserve.Close() }

// Tend looks after the reserve, and logs when room runs out and comes back, until ctx ends.
func (r *Room) Tend(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			r.tend()
		}
	}
}

func (r *Room) tend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	free, held, err := r.measure()
	switch {
	case err != nil:
	case held < reserveSize && free > reserveSize-held+2*serverMargin:
		// A file system that cannot set space aside does without a reserve.
		_ = unix.Fallocate(int(r.reserve.Fd()), 0, 0, reserveSize)
	// This is done once, or whatever fills the disk would get all of the reserve.
	case held == reserveSize && free < serverMargin:
		_ = r.reserve.Truncate(held - serverMargin)
	}
	if err == nil && free+held < leftByNewWork {
		err = r.shortage(free)
	}
	if err != nil && !r.low {
		r.log.Error("new work is refused", zap.Error(err))
	} else if err == nil && r.low {
		r.log.Info("the disk has room again")
	}
	r.low = err != nil
}

// measure returns the bytes that this process may still write, and those in the reserve.
func (r *Room) measure() (free, held int64, err error) {
	var disk unix.Statfs_t
	reserve, err := r.reserve.Stat()
	if err = errors.Join(err, unix.Statfs(r.dir, &disk)); err != nil {
		return 0, 0, err
	}
	if disk.Files > 0 && disk.Ffree < fewestFiles {
		return 0, 0, fmt.Errorf("%w: the disk of %s is full of files, with %d inodes free; delete some", ErrNoRoom, r.dir, disk.Ffree)
	}
	blocks := disk.Bavail
	if os.Geteuid() == 0 {
		blocks = disk.Bfree
	}
	return int64(blocks * uint64(disk.Frsize)), reserve.Size(), nil
}

func (r *Room) shortage(free int64) error {
	return fmt.Errorf("%w: the disk of %s has %d MiB free; free %d MiB there, or lower keep_jobs_seconds and restart", ErrNoRoom, r.dir, free>>20, leftByNewWork>>20)
}

// claim makes room for a write, out of the reserve if need be, unless too little would be left.
func (r *Room) claim(size int, leaving int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	free, held, err := r.measure()
	// The server writes an atomic batch twice.
	switch needed := 2*int64(size) + writeMargin; {
	case err != nil:
		return err
	case free+held-needed < leaving:
		return r.shortage(free)
	case free < needed:
		return r.reserve.Truncate(held - (needed - free))
	}
	return nil
}
