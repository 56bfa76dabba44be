package rpc

import (
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// Load is what one principal has under way at a Service.
type Load struct {
	Requests int
	// Bytes is the size of the requests that came whole.
	Bytes int
	// Uploads counts those that come in parts, each of which may grow to MaxMessage.
	Uploads int
}

func loadOf(request *nats.Msg) Load {
	load := Load{Requests: 1, Bytes: request.Size()}
	if request.Header.Get(kindHeader) == kindUpload {
		load.Uploads = 1
	}
	return load
}

func (l Load) plus(times int, other Load) Load {
	return Load{l.Requests + times*other.Requests, l.Bytes + times*other.Bytes, l.Uploads + times*other.Uploads}
}

func (l Load) checkWithin(limit Load) error {
	const busy, next = pb.ErrorCode_ERROR_CODE_BUSY, ", which is the limit; try again when some have ended"
	switch {
	case l.Uploads > 0 && limit.Uploads == 0:
		return Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "the request is too large: this credential's role may send none that takes several messages")
	case l.Uploads > limit.Uploads:
		return Errorf(busy, "this credential has %d large requests under way"+next, limit.Uploads)
	case l.Requests > limit.Requests:
		return Errorf(busy, "this credential has %d requests under way"+next, limit.Requests)
	case l.Bytes > limit.Bytes:
		return Errorf(busy, "this credential has %d MiB of requests under way"+next, limit.Bytes>>20)
	}
	return nil
}

// loads keeps each principal within its limit.
type loads struct {
	limit func(bus.Principal) *Load

	mu   sync.Mutex
	held map[bus.Principal]Load
}

// take counts a request until it is given back, or refuses it.
func (l *loads) take(principal bus.Principal, request *nats.Msg) (giveBack func(), err error) {
	var limit *Load
	if l.limit != nil {
		limit = l.limit(principal)
	}
	if limit == nil {
		return func() {}, nil
	}
	added := loadOf(request)
	l.mu.Lock()
	defer l.mu.Unlock()
	total := l.held[principal].plus(1, added)
	if err := total.checkWithin(*limit); err != nil {
		return nil, err
	}
	l.held[principal] = total
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.held[principal] = l.held[principal].plus(-1, added); l.held[principal].Requests == 0 {
			delete(l.held, principal)
		}
	}, nil
}
