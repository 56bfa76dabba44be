package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	minePrefix = "mine."
	mineFormat = 1
	// maxMineBytes and maxMineItems bound one minion's data.
	maxMineBytes = 512 << 10
	maxMineItems = 1000
	// mineSweep is how often the data of deleted keys is erased. Nobody can read it meanwhile.
	mineSweep = time.Minute
	// firstFillWait is how long readers wait for a minion that has just joined, and newKeyAge how
	// old its key may be.
	firstFillWait = 10 * time.Second
	newKeyAge     = time.Hour
)

// mine holds one record for each minion's address.
type mine struct {
	records streams.Mirror[bus.Minion, *pb.MineRecord]
	rules   mineRules

	// mu is taken inside the lock of records, and never around it.
	mu sync.Mutex
	// expected holds the new minions for whose first record a reader has waited.
	expected map[bus.Minion]expectation
}

type expectation struct {
	until   time.Time
	arrived chan struct{}
}

func openMine(ctx context.Context, config Config) (*mine, error) {
	rules, err := readMineRules(config.Settings.Options)
	if err != nil {
		return nil, err
	}
	m := &mine{rules: rules, expected: map[bus.Minion]expectation{}}
	m.records.Index = func(minion bus.Minion, _, _ *pb.MineRecord) { m.stopExpecting(minion) }
	if err := m.records.Open(ctx, config.Reports, streams.ByMinion(minePrefix), decodeMineRecord); err != nil {
		return nil, err
	}
	m.sweep(ctx, config.Keys, config.Log)
	go func() {
		for process.Sleep(ctx, mineSweep) == nil {
			m.sweep(ctx, config.Keys, config.Log)
		}
	}()
	return m, ctx.Err()
}

// decodeMineRecord takes one that it cannot read for empty. The minion's next update replaces it.
func decodeMineRecord(data []byte) (*pb.MineRecord, error) {
	if record, err := streams.DecodeAs[pb.MineRecord](data); err == nil && record.GetFormat() == mineFormat {
		return record, nil
	}
	return &pb.MineRecord{}, nil
}

// record is nil if there is none. It is shared, and must not be changed.
func (m *mine) record(minion bus.Minion) *pb.MineRecord { return m.records.Get(minion) }

// change writes only if the result differs from what is stored.
func (m *mine) change(ctx context.Context, minion bus.Minion, change *pb.MineChange) error {
	_, err := m.records.Change(ctx, minion, func(held *pb.MineRecord) (*pb.MineRecord, error) {
		record := changed(held, change)
		if proto.Equal(record, held) {
			return held, nil
		}
		if size := proto.Size(record); size > maxMineBytes || len(record.GetItems()) > maxMineItems {
			return nil, fmt.Errorf("this minion's mine would hold %d KiB under %d names, and the limits are %d KiB and %d; store less, or use mine.delete",
				size>>10, len(record.GetItems()), maxMineBytes>>10, maxMineItems)
		}
		return record, nil
	})
	return err
}

func changed(held *pb.MineRecord, change *pb.MineChange) *pb.MineRecord {
	before, after := map[string]*pb.MineItem{}, map[string]*pb.MineItem{}
	for _, item := range held.GetItems() {
		before[item.GetName()] = item
		if !change.GetClear() && (!change.GetClearConfigured() || !item.GetConfigured()) {
			after[item.GetName()] = item
		}
	}
	for _, item := range change.GetPut() {
		if old := before[item.GetName()]; item.Value == nil && old == nil {
			continue
		} else if item.Value == nil {
			item = proto.CloneOf(item)
			item.Value = append([]byte{}, old.GetValue()...)
		}
		after[item.GetName()] = item
	}
	for _, name := range change.GetDelete() {
		delete(after, name)
	}
	record := &pb.MineRecord{Format: mineFormat}
	for _, item := range after {
		record.Items = append(record.Items, item)
	}
	slices.SortFunc(record.Items, func(a, b *pb.MineItem) int { return strings.Compare(a.GetName(), b.GetName()) })
	return record
}

// awaitNew waits for the first record of each minion that has just joined. A minion's start event
// does not wait for its mine, so whatever the event sets off waits here instead. Every minion
// sends a record, if only an empty one, and one that does not is waited for only once.
func (m *mine) awaitNew(ctx context.Context, chosen []*keys.Key) {
	var pending []expectation
	for _, key := range chosen {
		if m.record(key.Address) != nil || key.GetHostNames() == nil || time.Since(key.GetAccepted().AsTime()) > newKeyAge {
			continue
		}
		// The record may have come just before it was expected.
		if pending = append(pending, m.expect(key.Address)); m.record(key.Address) != nil {
			m.stopExpecting(key.Address)
		}
	}
	for _, awaited := range pending {
		select {
		case <-awaited.arrived:
		case <-time.After(time.Until(awaited.until)):
		case <-ctx.Done():
		}
	}
}

func (m *mine) expect(minion bus.Minion) expectation {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.expected[minion]; !ok {
		m.expected[minion] = expectation{time.Now().Add(firstFillWait), make(chan struct{})}
	}
	return m.expected[minion]
}

func (m *mine) stopExpecting(minion bus.Minion) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if awaited, ok := m.expected[minion]; ok {
		close(awaited.arrived)
		delete(m.expected, minion)
	}
}

func (m *mine) sweep(ctx context.Context, store *keys.Store, log *zap.Logger) {
	// A key that another master has just accepted must not count as gone.
	if store.Sync(ctx) != nil {
		return
	}
	for _, minion := range m.orphans(store) {
		if err := m.records.Erase(ctx, minion); err != nil && ctx.Err() == nil {
			log.Warn("the mine of a deleted key was not erased; will try again", zap.String("id", minion.ID), zap.Error(err))
		}
	}
}

// orphans lists the records whose key has gone, and stops expecting any such.
func (m *mine) orphans(store *keys.Store) []bus.Minion {
	gone := slices.DeleteFunc(m.records.Names(), store.Accepted)
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.expected, func(minion bus.Minion, _ expectation) bool { return !store.Accepted(minion) })
	return gone
}
