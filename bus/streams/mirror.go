package streams

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
)

// Mirror is a copy in memory of a bucket's entries under one prefix. It sees its own writes at
// once, and other masters' as soon as the bucket tells of them. Its records must not be changed.
type Mirror[Name comparable, Record interface {
	comparable
	proto.Message
}] struct {
	Bucket *Bucket
	// Index, if set before Open, is told of each change, with nil for no record. The Mirror is locked meanwhile.
	Index func(name Name, old, fresh Record)

	naming Naming[Name]
	decode func([]byte) (Record, error)

	mu      sync.RWMutex
	records map[Name]Record
	// latest is each name's last known revision, deletes included, so that an echo undoes nothing.
	latest map[Name]uint64
	// forgotten stands in for the revision of each name that is not in latest. The bucket has told of all up to it.
	forgotten uint64
}

// Naming says under which keys a Mirror's records are stored.
type Naming[Name comparable] struct {
	prefix string
	tokens int
	format func(Name) string
	parse  func(string) (Name, error)
}

// ByText names records by any text, after a prefix.
func ByText(prefix string) Naming[string] { return Naming[string]{prefix, 1, bus.Escape, bus.Unescape} }

// ByMinion names records by a minion's address, after a prefix.
func ByMinion(prefix string) Naming[bus.Minion] {
	return Naming[bus.Minion]{prefix, 2, bus.Minion.String, bus.ParseMinion}
}

func (n Naming[Name]) key(name Name) string { return n.prefix + n.format(name) }

// deletesKept is how many deleted names are known, beyond one for each record, before all are forgotten.
const deletesKept = 1024

// DecodeAs is the way to decode a record that is just a message.
func DecodeAs[T any, Record interface {
	*T
	proto.Message
}](data []byte) (Record, error) {
	record := Record(new(T))
	return record, proto.Unmarshal(data, record)
}

// Open loads every record, and follows changes for as long as the bucket does.
func (m *Mirror[Name, Record]) Open(ctx context.Context, bucket *Bucket, naming Naming[Name], decode func([]byte) (Record, error)) error {
	m.Bucket, m.naming, m.decode = bucket, naming, decode
	m.records, m.latest = map[Name]Record{}, map[Name]uint64{}
	return bucket.Follow(ctx, naming.prefix, naming.tokens, m.follow)
}

// follow takes an entry that cannot be read for deleted, so that it admits nobody.
func (m *Mirror[Name, Record]) follow(change Change) error {
	name, err := m.naming.parse(strings.TrimPrefix(change.Key, m.naming.prefix))
	if err != nil {
		return err
	}
	var record, none Record
	if !change.Deleted {
		if record, err = m.decode(change.Value); err != nil {
			record, err = none, fmt.Errorf("the entry %s of the %s cannot be read: %w", change.Key, m.Bucket.Bucket(), err)
		}
	}
	m.remember(name, record, change.Revision)
	m.forgetDeleted(change.Revision)
	return err
}

func (m *Mirror[Name, Record]) forgetDeleted(upTo uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.latest) > 2*len(m.records)+deletesKept {
		m.forgotten = max(m.forgotten, upTo)
		maps.DeleteFunc(m.latest, func(name Name, revision uint64) bool {
			_, held := m.records[name]
			return !held && revision <= upTo
		})
	}
}

// remember updates the copy in memory. A nil record is a delete.
func (m *Mirror[Name, Record]) remember(name Name, record Record, revision uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision <= cmp.Or(m.latest[name], m.forgotten) {
		return
	}
	if m.latest[name] = revision; m.Index != nil {
		m.Index(name, m.records[name], record)
	}
	if none := *new(Record); record == none {
		delete(m.records, name)
	} else {
		m.records[name] = record
	}
}

// Get returns a name's record, or nil.
func (m *Mirror[Name, Record]) Get(name Name) Record {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.records[name]
}

// Len returns the number of records.
func (m *Mirror[Name, Record]) Len() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.records)
}

// View calls read while no record changes, which guards what Index keeps. Read must not use the Mirror.
func (m *Mirror[Name, Record]) View(read func()) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	read()
}

// Names returns the names that have a record, in no order.
func (m *Mirror[Name, Record]) Names() []Name {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.records))
}

// Matching returns the records whose names match, in no order.
func (m *Mirror[Name, Record]) Matching(match func(name Name) bool) (found []Record) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for name, record := range m.records {
		if match(name) {
			found = append(found, record)
		}
	}
	return found
}

// maxConflicts is far more than writers who race for one name need, since each conflict is another's success.
const maxConflicts = 1000

// Change replaces a record with what decide makes of it: the same for no change, or nil to delete it.
// It is a compare-and-set, so decide runs again if another has written first.
func (m *Mirror[Name, Record]) Change(ctx context.Context, name Name, decide func(held Record) (Record, error)) (changed bool, err error) {
	// stored is the entry as it was read after a conflict. The note of a delete may have been forgotten here, or swept there.
	var stored Change
	for range maxConflicts {
		m.mu.RLock()
		held, revision := m.records[name], m.latest[name]
		m.mu.RUnlock()
		if none := *new(Record); held == none && stored.Deleted {
			revision = stored.Revision
		}
		next, err := decide(held)
		if err != nil || next == held {
			return false, err
		}
		if err = m.write(ctx, name, next, revision); err == nil {
			return true, nil
		}
		if IsConflict(err) {
			if err = m.Bucket.CatchUp(ctx); err == nil {
				stored, err = m.Bucket.Read(ctx, m.naming.key(name))
			}
		}
		if err != nil {
			return false, fmt.Errorf("storing %s%v among the %s: %w", m.naming.prefix, name, m.Bucket.Bucket(), err)
		}
	}
	return false, fmt.Errorf("%s%v among the %s keeps changing; try again", m.naming.prefix, name, m.Bucket.Bucket())
}

func (m *Mirror[Name, Record]) write(ctx context.Context, name Name, next Record, over uint64) (err error) {
	var data []byte
	if none := *new(Record); next != none {
		if data, err = proto.Marshal(next); err != nil {
			return err
		}
	}
	revision, err := m.Bucket.Swap(ctx, m.naming.key(name), over, data)
	if err == nil {
		m.remember(name, next, revision)
	}
	return err
}

// Erase is Bucket.Erase for a record. The copy in memory learns of it from the bucket.
func (m *Mirror[Name, Record]) Erase(ctx context.Context, name Name) error {
	return m.Bucket.Erase(ctx, m.naming.key(name))
}
