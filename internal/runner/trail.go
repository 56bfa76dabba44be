package runner

import (
	"context"
	"sync"
	"time"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// trail is what a run's states so far mean for the later ones.
type trail struct {
	mu     sync.Mutex
	origin *pb.Origin
	// sent is when each minion was last sent a job.
	sent  map[string]time.Time
	taken map[string]bool
}

func (t *trail) add(step *pb.RunStep) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sent == nil {
		t.sent, t.taken = map[string]time.Time{}, map[string]bool{}
	}
	if step.GetOrigin() != nil {
		t.origin = step.GetOrigin()
	}
	for _, id := range step.GetMinions() {
		t.sent[id] = step.GetSent().AsTime()
	}
	for _, event := range step.GetTaken() {
		t.taken[event] = true
	}
}

func (t *trail) currentOrigin() *pb.Origin {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.origin
}

func (t *trail) mark(ctx context.Context) context.Context {
	return bus.WithOrigin(ctx, t.currentOrigin())
}

func identify(event *pb.Event) string {
	return event.GetStamp().AsTime().Format(time.RFC3339Nano) + " " + event.GetTag()
}

// isSpent reports whether an event can end no wait: an earlier wait has had it, or it is a minion's
// start from before the run's last job for that minion, which may well be the reboot to wait for.
func (t *trail) isSpent(event *pb.Event) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.taken[identify(event)] || bus.IsStart(event) && event.GetStamp().AsTime().Before(t.sent[event.GetMinion().GetId()])
}
