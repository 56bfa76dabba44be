package streams

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/natron-fleet/natron/proto"
)

// settleTime is how long a snapshot looks for a moment between writes.
const settleTime = time.Minute

// store is where one part of a backup is kept.
type store struct{ stream, prefix string }

func storeOf(part pb.BackupPart) store {
	switch part {
	case pb.BackupPart_BACKUP_PART_KEY:
		return store{keysStream, "$KV." + KeysBucket + "."}
	case pb.BackupPart_BACKUP_PART_REPORT:
		return store{"KV_" + ReportsBucket, "$KV." + ReportsBucket + "."}
	}
	return store{Lifecycle, RecordPrefix}
}

// Snapshot visits the reports, the keys and the machines' records, and holds no writer up. An entry that
// changes meanwhile comes again. The last versions of keys and records were all stored at one moment.
func Snapshot(ctx context.Context, js jetstream.JetStream, visit func(*pb.BackupEntry) error) error {
	// A data folder may have no such bucket until a master has started on it.
	reports := copier{js: js, part: pb.BackupPart_BACKUP_PART_REPORT, visit: visit}
	if _, err := reports.catchUp(ctx); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	one := &copier{js: js, part: pb.BackupPart_BACKUP_PART_KEY, visit: visit}
	other := &copier{js: js, part: pb.BackupPart_BACKUP_PART_RECORD, visit: visit}
	for _, first := range []*copier{one, other} {
		if _, err := first.catchUp(ctx); err != nil {
			return err
		}
	}
	// If one store has not changed while the other was read to its end, both were so at that end.
	for deadline := time.Now().Add(settleTime); time.Now().Before(deadline); one, other = other, one {
		if changed, err := one.catchUp(ctx); err != nil || !changed {
			return err
		}
	}
	return fmt.Errorf("keys and records have changed without a pause for %v: try again", settleTime)
}

// copier follows one store.
type copier struct {
	js    jetstream.JetStream
	part  pb.BackupPart
	visit func(*pb.BackupEntry) error
	tail  *tail
}

func (c *copier) catchUp(ctx context.Context) (changed bool, err error) {
	from := storeOf(c.part)
	if c.tail == nil {
		stream, err := c.js.Stream(ctx, from.stream)
		if err != nil {
			return false, err
		}
		c.tail = &tail{js: c.js, stream: stream, subject: from.prefix + ">"}
	}
	bucket := Bucket{prefix: from.prefix}
	err = c.tail.catchUp(ctx, func(message *jetstream.RawStreamMsg) error {
		changed = true
		change := bucket.change(message)
		if strings.HasPrefix(change.Key, ownPrefix) {
			return nil
		}
		// Only what stands in for a forgotten record expires.
		deleted := change.Deleted || message.Header.Get(jetstream.MsgTTLHeader) != ""
		return c.visit(&pb.BackupEntry{Part: c.part, Name: change.Key, Data: change.Value, Deleted: deleted})
	})
	return changed, err
}
