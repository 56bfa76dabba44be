package minion

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// keepResult is how long a process offers a result to a master that is away.
	keepResult = 24 * time.Hour
	// spoolFolder has a file for each result that a master did not confirm at once: an encoded Return.
	// The number is the format's.
	spoolFolder = "results.1"
	// mostKept bounds the bytes of the results that wait, in memory and on disk. Each counts as leastKept or more.
	mostKept     = 128 << 20
	roomForNotes = 16 << 20
	leastKept    = 16 << 10
)

func newReturn(jid string, result execution.Result) *pb.Return {
	whole := &pb.Return{Jid: jid, Value: value.ToProto(result.Value), Retcode: int32(result.Retcode)}
	if size := proto.Size(whole.GetValue()); size > bus.MaxPieces*bus.PieceSize {
		whole.Value = value.ToProto(value.String(fmt.Sprintf("[cut: the result has %d MiB, past the limit of 64 MiB]", size>>20)))
	}
	return whole
}

func (m *minion) spool() string { return filepath.Join(m.link.config.Settings.DataDir(), spoolFolder) }

// deliver sends a result until it is confirmed. If that does not work at once, it goes to disk
// meanwhile, where the next process finds it. It calls safe as soon as either is done.
func (m *minion) deliver(ctx context.Context, whole *pb.Return, safe func()) {
	if sendResult(ctx, whole, m.link.request) == nil {
		safe()
		return
	}
	if whole = m.reserve(whole); whole == nil {
		safe()
		return
	}
	path, err := m.keep(whole)
	if err != nil {
		m.link.config.Log.Warn("cannot keep a result on disk", zap.String("jid", whole.GetJid()), zap.Error(err))
	}
	safe()
	m.deliverFile(ctx, whole, path)
}

func keptSize(whole *pb.Return) int { return max(proto.Size(whole), leastKept) }

// reserve counts a result among those that wait. Past the limit it returns a note in its place, and nil
// once there is no room for notes either.
func (m *minion) reserve(whole *pb.Return) *pb.Return {
	m.mu.Lock()
	defer m.mu.Unlock()
	if size := keptSize(whole); m.keptBytes+size > mostKept-roomForNotes {
		m.link.config.Log.Warn("dropped a result, since too many wait for the master already", zap.String("jid", whole.GetJid()))
		if m.keptBytes+leastKept > mostKept {
			return nil
		}
		whole = newReturn(whole.GetJid(), failure(fmt.Errorf("the job ran and ended with code %d, but its result was dropped: %d MiB of others waited for the master already",
			whole.GetRetcode(), m.keptBytes>>20)))
	}
	m.keptBytes += keptSize(whole)
	return whole
}

func (m *minion) keep(whole *pb.Return) (path string, err error) {
	path = filepath.Join(m.spool(), bus.Escape(whole.GetJid()))
	data, err := proto.Marshal(whole)
	return path, errors.Join(err, os.MkdirAll(m.spool(), 0o700), renameio.WriteFile(path, data, 0o600))
}

// deliverFile takes a result that counts in keptBytes.
func (m *minion) deliverFile(ctx context.Context, whole *pb.Return, path string) {
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.keptBytes -= keptSize(whole)
	}()
	offering, cancel := context.WithTimeout(ctx, keepResult)
	defer cancel()
	if err := sendResult(offering, whole, m.link.insist); err != nil && ctx.Err() != nil {
		return
	} else if err != nil {
		m.link.config.Log.Warn("the result was not delivered", zap.String("jid", whole.GetJid()), zap.Error(err))
	}
	_ = os.Remove(path) // One that stays is sent again, and the master drops it.
}

// deliverSpooled takes up the results that an earlier process left.
func (m *minion) deliverSpooled(ctx context.Context) {
	files, _ := os.ReadDir(m.spool()) // Mostly there is no such folder.
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, file := range files {
		path, whole := filepath.Join(m.spool(), file.Name()), &pb.Return{}
		data, err := os.ReadFile(path)
		if err != nil || proto.Unmarshal(data, whole) != nil || bus.Escape(whole.GetJid()) != file.Name() {
			m.link.config.Log.Warn("dropped an unreadable result", zap.String("file", path), zap.Error(errors.Join(err, os.Remove(path))))
			continue
		}
		m.running[whole.GetJid()] = &runningJob{}
		m.keptBytes += keptSize(whole)
		m.jobs.Go(func() {
			defer m.release(whole.GetJid())
			m.deliverFile(ctx, whole, path)
		})
	}
}

// sendResult sends a large result in pieces.
func sendResult(ctx context.Context, whole *pb.Return, send func(ctx context.Context, patience time.Duration, kind string, message, answer proto.Message) error) error {
	if proto.Size(whole.GetValue()) <= bus.MaxWholeResult {
		return send(ctx, requestTimeout, bus.UpReturn, whole, &pb.Confirmation{})
	}
	encoded, err := proto.Marshal(whole.GetValue())
	if err != nil {
		return err
	}
	final := &pb.Return{Jid: whole.GetJid(), Retcode: whole.GetRetcode()}
	for data := range slices.Chunk(encoded, bus.PieceSize) {
		if err := send(ctx, requestTimeout, bus.UpPiece, &pb.Piece{Jid: whole.GetJid(), Index: final.GetPieces(), Data: data}, &pb.Confirmation{}); err != nil {
			return err
		}
		final.Pieces++
	}
	return send(ctx, requestTimeout, bus.UpReturn, final, &pb.Confirmation{})
}
