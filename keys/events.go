package keys

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// The acts of salt/key, which salt/auth has too.
const (
	ActAccept = "accept"
	ActReject = "reject"
	ActDelete = "delete"
)

// KeyEvent returns the salt/key event for a change that was asked for under ctx.
func KeyEvent(ctx context.Context, key *pb.MinionKey, act string) (bus.Topic, *pb.Event) {
	return bus.Topic{"salt", "key"}, &pb.Event{
		Body:   &pb.Event_Key{Key: &pb.KeyEvent{Id: key.GetId(), Act: act, Result: true}},
		Origin: bus.OriginAt(key, bus.OriginOf(ctx).GetDepth()),
	}
}

// authEvent returns the salt/auth event for a login that left a key in its state. As in Salt, a
// rejected minion's retries have no act.
func authEvent(key *pb.MinionKey, retry bool) (bus.Topic, *pb.Event) {
	body := &pb.AuthEvent{Id: key.GetId(), Pub: key.GetPublicKey()}
	switch state := key.GetState(); {
	case state == stateAccepted:
		body.Act, body.Result = new(ActAccept), true
	case state == statePending:
		body.Act, body.Result = new("pend"), true
	case state == stateDenied:
		body.Act = new("denied")
	case !retry:
		body.Act = new(ActReject)
	}
	return bus.Topic{"salt", "auth"}, &pb.Event{Body: &pb.Event_Auth{Auth: body}, Origin: bus.OriginAt(key, 0)}
}

// pacer lets each key cause one event in a period, and all of them together no more than a rate.
type pacer struct {
	period time.Duration
	all    *rate.Limiter

	mu    sync.Mutex
	began time.Time
	heard map[string]bool
}

func (p *pacer) allow(key *pb.MinionKey, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.began) >= p.period {
		p.began, p.heard = now, map[string]bool{}
	}
	name := key.GetId() + " " + key.GetPublicKey()
	if p.heard[name] || !p.all.AllowN(now, 1) {
		return false
	}
	p.heard[name] = true
	return true
}
