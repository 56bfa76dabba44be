package streams

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/natron-fleet/natron/proto"
)

const (
	epochKey = ownPrefix + "epoch"
	// restoringStream is empty, and exists on a cluster from the start of a restore to its end.
	restoringStream = "RESTORING"
)

// Load stores a backup's keys, records or reports, by name, in streams that are new.
func Load(ctx context.Context, js jetstream.JetStream, part pb.BackupPart, entries map[string][]byte) error {
	if err := allowBatches(ctx, js, storeOf(part).stream); err != nil {
		return err
	}
	var (
		batch []*nats.Msg
		size  int
		left  = len(entries)
	)
	for name, data := range entries {
		batch, size, left = append(batch, &nats.Msg{Subject: storeOf(part).prefix + name, Data: data}), size+len(data), left-1
		if left > 0 && len(batch) < batchMessages && size < batchBytes {
			continue
		}
		if _, err := Write(ctx, js, batch); err != nil {
			return fmt.Errorf("filling %s: %w", storeOf(part).stream, err)
		}
		batch, size = nil, 0
	}
	return nil
}

// allowBatches spares a bucket an fsync for each entry. The next Create takes that back.
func allowBatches(ctx context.Context, js jetstream.JetStream, name string) error {
	stream, err := js.Stream(ctx, name)
	if err != nil || stream.CachedInfo().Config.AllowAtomicPublish {
		return err
	}
	config := stream.CachedInfo().Config
	// A cluster's handle hides that direct reads are on.
	config.AllowAtomicPublish, config.AllowDirect = true, true
	_, err = js.UpdateStream(ctx, config)
	return err
}

// BeginEpoch tells the stores from all that came before them, those from the same backup included.
func BeginEpoch(ctx context.Context, js jetstream.JetStream) error {
	// With a letter in front, it is neither an installation's id nor read as a number.
	epoch := "r" + strings.ToLower(rand.Text()[:7])
	return Load(ctx, js, pb.BackupPart_BACKUP_PART_KEY, map[string][]byte{epochKey: []byte(epoch)})
}

// Epoch returns the name of the restore that made the stores, or nothing if none did.
func Epoch(ctx context.Context, keys *Bucket) (string, error) {
	entry, err := keys.Read(ctx, epochKey)
	return string(entry.Value), err
}

func exists(ctx context.Context, js jetstream.JetStream, name string) (bool, error) {
	_, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Restoring reports whether a restore has begun on a cluster and not ended.
func Restoring(ctx context.Context, js jetstream.JetStream) (bool, error) {
	return exists(ctx, js, restoringStream)
}

// Occupied reports whether a cluster has an installation's stores, as opposed to none or half a restore.
func Occupied(ctx context.Context, js jetstream.JetStream) (bool, error) {
	if restoring, err := Restoring(ctx, js); err != nil || restoring {
		return false, err
	}
	if found, err := exists(ctx, js, Lifecycle); err != nil || found {
		return found, err
	}
	return exists(ctx, js, keysStream)
}

// InUse reports whether a master or a worker is connected. Each has a Feed, which listens and never answers.
func InUse(ctx context.Context, js jetstream.JetStream) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	_, err := js.Conn().RequestWithContext(ctx, activityStored, nil)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return false, nil
	case errors.Is(err, context.DeadlineExceeded):
		return true, nil
	}
	return false, err
}

// BeginRestore deletes a cluster's stores. Restoring holds from before that until EndRestore.
func BeginRestore(ctx context.Context, js jetstream.JetStream) error {
	if _, err := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{Name: restoringStream, Replicas: replicas(js)}); err != nil {
		return err
	}
	return deleteStreams(ctx, js, Lifecycle, Activity, keysStream, "KV_"+ReportsBucket, "KV_"+RunsBucket)
}

// EndRestore lets masters start.
func EndRestore(ctx context.Context, js jetstream.JetStream) error {
	return deleteStreams(ctx, js, restoringStream)
}

func deleteStreams(ctx context.Context, js jetstream.JetStream, names ...string) error {
	for _, name := range names {
		if err := js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("deleting stream %s: %w", name, err)
		}
	}
	return nil
}
