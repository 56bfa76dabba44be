package fleet

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	requestsPerMinion = 128
	eventsPerSecond   = 100
)

// roster is what this master has heard from each minion since it started. The zero value is empty.
type roster struct {
	mu      sync.Mutex
	members map[bus.Minion]*member
}

type member struct {
	// grains are kept encoded, at a tenth of the memory.
	grains   atomic.Pointer[[]byte]
	requests *semaphore.Weighted
	events   *rate.Limiter
}

func (r *roster) member(minion bus.Minion) *member {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members[minion] == nil {
		if r.members == nil {
			r.members = map[bus.Minion]*member{}
		}
		r.members[minion] = &member{requests: semaphore.NewWeighted(requestsPerMinion), events: rate.NewLimiter(eventsPerSecond, eventsPerSecond)}
	}
	return r.members[minion]
}

func (r *roster) remove(minion bus.Minion) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, minion)
}

func (m *member) report(grains *pb.Map) error {
	encoded, err := proto.Marshal(grains)
	m.grains.Store(&encoded)
	return err
}

// reported returns the grains that the minion last sent, or none.
func (m *member) reported() *value.Map {
	var grains pb.Map
	if encoded := m.grains.Load(); encoded != nil {
		_ = proto.Unmarshal(*encoded, &grains) // report encoded them.
	}
	return value.MapFromProto(&grains)
}
