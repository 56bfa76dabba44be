package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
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

// mine holds one record for each minion's address. Reads come from a copy in memory, which sees
// this master's writes at once and other masters' as soon as the bucket tells of them.
type mine struct {
	bucket *streams.Bucket
	rules  mineRules

	mu      sync.Mutex
	records map[bus.Minion]mineRecord
	// expected holds the new minions for whose first record a reader has waited.
	expected map[bus.Minion]expectation
}

// mineRecord is shared, and must not be changed.
type mineRecord struct {
	*pb.MineRecord
	revision uint64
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
	m := &mine{bucket: config.Reports, rules: rules, records: map[bus.Minion]mineRecord{}, expected: map[bus.Minion]expectation{}}
	if err := m.bucket.Follow(ctx, minePrefix, 2, m.follow); err != nil {
		return nil, err
	}
	m.sweep(ctx, config.Keys, config.Log)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(mineSweep):
				m.sweep(ctx, config.Keys, config.Log)
			}
		}
	}()
	return m, ctx.Err()
}

func (m *mine) follow(change streams.Change) error {
	minion, _ := bus.ParseMinion(strings.TrimPrefix(change.Key, minePrefix)) // A master wrote it.
	if change.Deleted {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.records, minion)
		return nil
	}
	record := &pb.MineRecord{}
	if proto.Unmarshal(change.Value, record) != nil || record.GetFormat() != mineFormat {
		// The minion's next update replaces it.
		record = &pb.MineRecord{}
	}
	m.remember(minion, mineRecord{record, change.Revision})
	return nil
}

func (m *mine) remember(minion bus.Minion, record mineRecord) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if record.revision > m.records[minion].revision {
		m.records[minion] = record
	}
	if awaited, ok := m.expected[minion]; ok {
		close(awaited.arrived)
		delete(m.expected, minion)
	}
}

// record has revision zero if there is none.
func (m *mine) record(minion bus.Minion) mineRecord {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.records[minion]
}

// change writes only if the result differs from what is stored. It fails if ctx ends while another
// master keeps writing the same record.
func (m *mine) change(ctx context.Context, minion bus.Minion, change *pb.MineChange) error {
	for {
		held := m.record(minion)
		record := changed(held.MineRecord, change)
		if proto.Equal(record, held.MineRecord) {
			return nil
		}
		data, err := proto.Marshal(record)
		if err != nil {
			return err
		}
		if len(data) > maxMineBytes || len(record.GetItems()) > maxMineItems {
			return fmt.Errorf("this minion's mine would hold %d KiB under %d names, and the limits are %d KiB and %d; store less, or use mine.delete",
				len(data)>>10, len(record.GetItems()), maxMineBytes>>10, maxMineItems)
		}
		name := minePrefix + minion.String()
		revision, err := m.bucket.Swap(ctx, name, held.revision, data)
		if err == nil {
			m.remember(minion, mineRecord{record, revision})
			return nil
		} else if !streams.IsConflict(err) {
			return fmt.Errorf("storing the mine: %w", err)
		}
		// A deleted entry reads as an empty record, at the revision to write over.
		latest, err := m.bucket.Read(ctx, name)
		if err != nil {
			return fmt.Errorf("storing the mine: %w", err)
		}
		latest.Deleted = latest.Revision == 0
		_ = m.follow(latest)
	}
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
	m.mu.Lock()
	for _, key := range chosen {
		if m.records[key.Address].revision > 0 || key.GetHostNames() == nil || time.Since(key.GetAccepted().AsTime()) > newKeyAge {
			continue
		}
		if _, ok := m.expected[key.Address]; !ok {
			m.expected[key.Address] = expectation{time.Now().Add(firstFillWait), make(chan struct{})}
		}
		pending = append(pending, m.expected[key.Address])
	}
	m.mu.Unlock()
	for _, awaited := range pending {
		select {
		case <-awaited.arrived:
		case <-time.After(time.Until(awaited.until)):
		case <-ctx.Done():
		}
	}
}

func (m *mine) sweep(ctx context.Context, store *keys.Store, log *zap.Logger) {
	// A key that another master has just accepted must not count as gone.
	if store.Sync(ctx) != nil {
		return
	}
	for _, minion := range m.orphans(store) {
		if err := m.bucket.Erase(ctx, minePrefix+minion.String()); err != nil && ctx.Err() == nil {
			log.Warn("the mine of a deleted key was not erased; will try again", zap.String("id", minion.ID), zap.Error(err))
		}
	}
}

// orphans lists the records whose key has gone, and stops expecting any such.
func (m *mine) orphans(store *keys.Store) (gone []bus.Minion) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for minion := range m.records {
		if !store.Accepted(minion) {
			gone = append(gone, minion)
		}
	}
	for minion := range m.expected {
		if !store.Accepted(minion) {
			delete(m.expected, minion)
		}
	}
	return gone
}
