package fleet

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	requestsPerMinion = 128
	eventsPerSecond   = 100
	// grainsPrefix is followed by a minion's address, in the bucket of reports.
	grainsPrefix = "grains."
)

// roster is what each minion has said of itself, and how much it is asking of this master.
type roster struct {
	reports *streams.Bucket
	log     *zap.Logger

	mu      sync.Mutex
	members map[bus.Minion]*member
}

type member struct {
	requests *semaphore.Weighted
	events   *rate.Limiter

	mu sync.Mutex
	// grains are kept encoded, at a tenth of the memory.
	grains   []byte
	revision uint64
}

// openRoster loads the stored grains, so that targets see minions that are away, and follows what
// other masters store.
func openRoster(ctx context.Context, config Config) (*roster, error) {
	r := &roster{reports: config.Reports, log: config.Log, members: map[bus.Minion]*member{}}
	return r, r.reports.Follow(ctx, grainsPrefix, 2, func(change streams.Change) error {
		minion, _ := bus.ParseMinion(strings.TrimPrefix(change.Key, grainsPrefix)) // A master wrote it.
		if change.Deleted {
			r.forget(minion)
		} else {
			r.member(minion).keep(change.Value, change.Revision)
		}
		return nil
	})
}

func (r *roster) member(minion bus.Minion) *member {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members[minion] == nil {
		r.members[minion] = &member{requests: semaphore.NewWeighted(requestsPerMinion), events: rate.NewLimiter(eventsPerSecond, eventsPerSecond)}
	}
	return r.members[minion]
}

func (r *roster) forget(minion bus.Minion) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, minion)
}

// remove is for a minion whose key has gone.
func (r *roster) remove(minion bus.Minion) {
	reported := r.member(minion).encodedGrains() != nil
	if r.forget(minion); !reported {
		return
	}
	if err := r.reports.Erase(context.Background(), grainsPrefix+minion.String()); err != nil {
		r.log.Warn("could not remove a minion's grains", zap.String("id", minion.ID), zap.Error(err))
	}
}

// report stores a minion's grains if they have changed.
func (r *roster) report(ctx context.Context, minion bus.Minion, grains *pb.Map) error {
	encoded, err := proto.Marshal(grains)
	m := r.member(minion)
	if held := m.encodedGrains(); err != nil || held != nil && bytes.Equal(held, encoded) {
		return err
	}
	revision, err := r.reports.Put(ctx, grainsPrefix+minion.String(), encoded)
	if err != nil {
		// The minion must stay reachable, not least to free the disk.
		r.log.Warn("could not store a minion's grains", zap.String("id", minion.ID), zap.Error(err))
	}
	m.keep(encoded, revision)
	return nil
}

// keep takes grains unless they are the bucket's echo of older ones. Those that were not stored have revision 0.
func (m *member) keep(encoded []byte, revision uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision == 0 || revision > m.revision {
		m.grains, m.revision = append([]byte{}, encoded...), max(revision, m.revision)
	}
}

// encodedGrains is nil if the minion has never reported any.
func (m *member) encodedGrains() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.grains
}

// reported returns the grains that the minion last sent, or none.
func (m *member) reported() *value.Map { return decodeAllGrains(m.encodedGrains()) }

func (f *Fleet) reportedGrains(key *keys.Key) *value.Map {
	return f.roster.member(key.Address).reported()
}

func (m *member) allowEvent() error {
	if !m.events.Allow() {
		return fmt.Errorf("the event was refused: a minion may send %d a second", eventsPerSecond)
	}
	return nil
}
