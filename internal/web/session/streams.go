package session

import (
	"fmt"
	"sync"

	"github.com/natron-fleet/natron/bus"
)

// MaxStreams keeps one credential from taking all of the server's connections.
const MaxStreams = 100

// Streams counts each principal's open streams. The zero value has none.
type Streams struct {
	mu   sync.Mutex
	open map[bus.Principal]int
}

// Open counts a stream until done is called, or fails at the limit.
func (s *Streams) Open(principal bus.Principal) (done func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[principal] == MaxStreams {
		return nil, fmt.Errorf("this credential has %d streams open, which is the limit", MaxStreams)
	}
	if s.open == nil {
		s.open = map[bus.Principal]int{}
	}
	s.open[principal]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.open[principal]--; s.open[principal] == 0 {
			delete(s.open, principal)
		}
	}, nil
}
