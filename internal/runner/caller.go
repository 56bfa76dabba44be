package runner

import (
	"context"
	"sync"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/process"
	pb "github.com/natron-fleet/natron/proto"
)

// caller is whoever waits for a run. One that has gone loses nothing, as the result is stored.
type caller struct {
	call  *rpc.Call
	jid   string
	async bool

	mu       sync.Mutex
	answered bool
}

func (c *caller) send(update *pb.RunnerUpdate) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.async && c.answered {
		return nil
	}
	update.Jid, c.answered = c.jid, true
	return c.call.Answer(update)
}

func (c *caller) tell(note string) { _ = c.send(&pb.RunnerUpdate{Note: note}) }

// keepPosted lets the caller tell a long run from a dead master, until ctx ends.
func (c *caller) keepPosted(ctx context.Context) {
	for process.Sleep(ctx, heartbeat) == nil {
		c.tell("")
	}
}
