package keys

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
)

// mirror is a copy in memory of the bucket's entries under one prefix. It sees its own writes at
// once, and other masters' as soon as the bucket tells of them. Its records must not be changed.
type mirror[Record interface {
	comparable
	proto.Message
}] struct {
	bucket *streams.Bucket
	prefix string
	decode func([]byte) (Record, error)
	// index, if set, is told of each change while mu is held. No record is nil.
	index func(old, fresh Record)

	mu      sync.RWMutex
	records map[string]Record
	// latest is each name's last known revision, deletes included, so that an echo undoes nothing.
	latest map[string]uint64
	// forgotten stands in for the revision of each name that is not in latest. The bucket has told of all up to it.
	forgotten uint64
}

// deletesKept is how many deleted names are known, beyond one for each record, before all are forgotten.
const deletesKept = 1024

func decodeAs[T any, Record interface {
	*T
	proto.Message
}](data []byte) (Record, error) {
	record := Record(new(T))
	return record, proto.Unmarshal(data, record)
}

// open loads every record, and follows changes until ctx ends.
func (m *mirror[Record]) open(ctx context.Context, bucket *streams.Bucket, prefix string, decode func([]byte) (Record, error)) error {
	m.bucket, m.prefix, m.decode = bucket, prefix, decode
	m.records, m.latest = map[string]Record{}, map[string]uint64{}
	return bucket.Follow(ctx, prefix, 1, m.follow)
}

// follow takes an entry that cannot be read for deleted, so that it admits nobody.
func (m *mirror[Record]) follow(change streams.Change) error {
	name, err := bus.Unescape(strings.TrimPrefix(change.Key, m.prefix))
	if err != nil {
		return err
	}
	var record, none Record
	if !change.Deleted {
		if record, err = m.decode(change.Value); err != nil {
			record, err = none, fmt.Errorf("the entry %s of the keys cannot be read: %w", change.Key, err)
		}
	}
	m.remember(name, record, change.Revision)
	m.forgetDeleted(change.Revision)
	return err
}

func (m *mirror[Record]) forgetDeleted(upTo uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.latest) > 2*len(m.records)+deletesKept {
		m.forgotten = max(m.forgotten, upTo)
		maps.DeleteFunc(m.latest, func(name string, revision uint64) bool {
			_, held := m.records[name]
			return !held && revision <= upTo
		})
	}
}

// remember updates the copy in memory. A nil record is a delete.
func (m *mirror[Record]) remember(name string, record Record, revision uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision <= cmp.Or(m.latest[name], m.forgotten) {
		return
	}
	if m.latest[name] = revision; m.index != nil {
		m.index(m.records[name], record)
	}
	if none := *new(Record); record == none {
		delete(m.records, name)
	} else {
		m.records[name] = record
	}
}

func (m *mirror[Record]) get(name string) Record {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.records[name]
}

func (m *mirror[Record]) len() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.records)
}

// matching returns the records whose names match, in no order.
func (m *mirror[Record]) matching(match func(name string) bool) (found []Record) {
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

// change replaces a record with what decide makes of it: the same for no change, or nil to delete it.
// It is a compare-and-set, so decide runs again if another has written first.
func (m *mirror[Record]) change(ctx context.Context, name string, decide func(held Record) (Record, error)) (changed bool, err error) {
	// stored is the entry as it was read after a conflict. The note of a delete may have been forgotten here, or swept there.
	var stored streams.Change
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
		if streams.IsConflict(err) {
			if err = m.bucket.CatchUp(ctx); err == nil {
				stored, err = m.bucket.Read(ctx, m.prefix+bus.Escape(name))
			}
		}
		if err != nil {
			return false, fmt.Errorf("storing %s%s among the keys: %w", m.prefix, name, err)
		}
	}
	return false, fmt.Errorf("%s%s among the keys keeps changing; try again", m.prefix, name)
}

func (m *mirror[Record]) write(ctx context.Context, name string, next Record, over uint64) (err error) {
	var data []byte
	if none := *new(Record); next != none {
		if data, err = proto.Marshal(next); err != nil {
			return err
		}
	}
	revision, err := m.bucket.Swap(ctx, m.prefix+bus.Escape(name), over, data)
	if err == nil {
		m.remember(name, next, revision)
	}
	return err
}
