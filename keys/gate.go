package keys

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nkeys"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// strangersPerSecond bounds both the keys that strangers add, after a first burst, and the
	// events of their retries. A day of either takes a small part of the stream that holds jobs' results.
	strangersPerSecond = 5
	// retryEvents is as often as a Salt minion asks again.
	retryEvents = 10 * time.Second
	// acceptEvents keeps a minion with a bad link from filling the stream.
	acceptEvents = time.Minute
	// decisionTime outlasts the client's patience, so that its next try finds the work done.
	decisionTime = 10 * time.Second
)

// Machine is what the records of machines say of a minion's id.
type Machine int

// A machine is Unfinished while it is being created or destroyed, and after either has failed.
const (
	NoMachine Machine = iota
	Unfinished
	Finished
)

// GateConfig is what a Gate works with.
type GateConfig struct {
	Store *Store
	// Policy returns the master's settings for new keys, as they are now.
	Policy func() *Policy
	// Machine looks for a machine that has an id as its own name or its minion's.
	Machine func(ctx context.Context, id string) (Machine, error)
	// IsAdmin says whether the maker of a token still has the right to.
	IsAdmin func(bus.Principal) bool
	// Announce stores an event, without waiting for the disk.
	Announce func(bus.Topic, *pb.Event)
	Now      func() time.Time
}

// Gate is the part of the Authoriser that decides on minions. A login that changes no key costs no
// write to the keys, and an accepted key's login never waits for one.
type Gate struct {
	GateConfig
	newcomers *semaphore.Weighted
	// recording makes the check of a limit and the write that it allows one step.
	recording        sync.Mutex
	additions        *rate.Limiter
	retries, accepts pacer
}

// NewGate returns a Gate that is safe for concurrent use.
func NewGate(config GateConfig) *Gate {
	return &Gate{
		GateConfig: config,
		newcomers:  semaphore.NewWeighted(bus.MaxNewcomers),
		additions:  rate.NewLimiter(strangersPerSecond, 3*MaxUnaccepted),
		retries:    pacer{period: retryEvents, all: rate.NewLimiter(strangersPerSecond, 20*strangersPerSecond)},
		accepts:    pacer{period: acceptEvents, all: rate.NewLimiter(rate.Inf, 0)},
	}
}

// Admit returns what a minion may do, or why it may not connect.
func (g *Gate) Admit(ctx context.Context, login bus.Login) (bus.Grant, error) {
	key := g.Store.WithPublicKey(login.PublicKey)
	if key == nil {
		if err := g.meet(ctx, login); err != nil {
			return bus.Grant{}, err
		}
		if key = g.Store.WithPublicKey(login.PublicKey); key == nil {
			return bus.Grant{}, errors.New("its key is not accepted")
		}
	}
	if login.Name != key.GetId() {
		return bus.Grant{}, fmt.Errorf("its key is that of %s, so `id` in its configuration must say so", key.GetId())
	}
	if g.accepts.allow(key.MinionKey, g.Now()) {
		g.announceLogin(key.MinionKey, false)
	}
	return bus.Grant{
		Account:          bus.AccountFleet,
		User:             key.Address.String(),
		Publish:          []string{key.Address.Request("*"), key.Address.Twins(), bus.Joiner{Minion: key.Address}.Request("")},
		Subscribe:        []string{key.Address.Commands(), key.Address.Inbox() + ".>", key.Address.Twins()},
		MaxSubscriptions: 256,
	}, nil
}

func (g *Gate) announceLogin(key *pb.MinionKey, retry bool) {
	if g.Policy().AuthEvents {
		g.Announce(authEvent(key, retry))
	}
}

// meet decides on a key that is not accepted, and succeeds if it now is.
func (g *Gate) meet(ctx context.Context, login bus.Login) error {
	if !nkeys.IsValidPublicUserKey(login.PublicKey) {
		return errors.New("its key is not of a minion's kind")
	}
	if !g.newcomers.TryAcquire(1) {
		return errors.New("the master is busy with other new minions")
	}
	defer g.newcomers.Release(1)
	ctx, cancel := context.WithTimeout(ctx, decisionTime)
	defer cancel()
	offered := &pb.MinionKey{Id: login.Name, PublicKey: login.PublicKey}
	if login.Token != "" {
		return g.join(ctx, offered, login.Token)
	}
	if err := CheckID(login.Name); err != nil {
		return fmt.Errorf("its key is not accepted, and %w", err)
	}
	return g.register(ctx, offered)
}

// register follows Salt's order: a rejected id, an id that another key holds, autoreject_file,
// automatic acceptance, and else the wait for an operator.
func (g *Gate) register(ctx context.Context, offered *pb.MinionKey) error {
	id, policy := offered.GetId(), g.Policy()
	switch holder := g.Store.holder(id); {
	case holder.GetState() == stateRejected:
		return g.turnAway(inState(offered, stateRejected), false, nil)
	case holder != nil && holder.GetPublicKey() != offered.GetPublicKey():
		return g.deny(ctx, offered, holder)
	case policy.rejects(id):
		return g.keepWaiting(ctx, inState(offered, stateRejected))
	case policy.accepts(id):
		err := g.checkNoMachine(ctx, id)
		if err == nil {
			return g.enrol(ctx, offered)
		}
		return errors.Join(g.keepWaiting(ctx, inState(offered, statePending)), err)
	}
	return g.keepWaiting(ctx, inState(offered, statePending))
}

func (g *Gate) checkNoMachine(ctx context.Context, id string) error {
	machine, err := g.Machine(ctx, id)
	if err == nil && machine != NoMachine {
		return refuse("the name %s belongs to a machine of `natron cloud`: choose another, or destroy that machine first", id)
	}
	return err
}

func (g *Gate) enrol(ctx context.Context, key *pb.MinionKey) error {
	_, err := g.Store.Accept(ctx, key)
	if err == nil {
		g.Announce(KeyEvent(ctx, key, ActAccept))
	}
	return err
}

// keepWaiting records a key as pending or rejected, unless it is.
func (g *Gate) keepWaiting(ctx context.Context, key *pb.MinionKey) error {
	added, err := g.record(ctx, &g.Store.waiting, key, func(held *pb.MinionKey) bool {
		return held == nil || key.GetState() == stateRejected && same(held, inState(key, statePending))
	})
	if added {
		err = g.Store.forgetDenial(ctx, key)
	} else if err != nil || !same(g.Store.holder(key.GetId()), key) {
		// With no record to act on, there is nothing to announce.
		return err
	}
	return g.turnAway(key, added, err)
}

// deny keeps the first key that was denied for each holder. A later one cannot take its place between
// an operator's look at it and the decision.
func (g *Gate) deny(ctx context.Context, offered, holder *pb.MinionKey) error {
	key := inState(offered, stateDenied)
	key.DeniedFor = holder.GetPublicKey()
	added, err := g.record(ctx, &g.Store.denied, key, func(held *pb.MinionKey) bool { return held.GetDeniedFor() != key.GetDeniedFor() })
	return g.turnAway(key, added, err)
}

// record writes a stranger's key over a record that is outdated, within the limits.
func (g *Gate) record(ctx context.Context, to *streams.Mirror[string, *pb.MinionKey], key *pb.MinionKey, outdated func(*pb.MinionKey) bool) (bool, error) {
	if !outdated(to.Get(key.GetId())) {
		return false, nil
	}
	g.recording.Lock()
	defer g.recording.Unlock()
	return to.Change(ctx, key.GetId(), func(held *pb.MinionKey) (*pb.MinionKey, error) {
		if !outdated(held) {
			return held, nil
		}
		if err := g.Store.CheckRoom(key.GetState()); err != nil {
			return nil, err
		}
		if !g.additions.AllowN(g.Now(), 1) {
			return nil, errors.New("new keys are arriving too fast to be recorded")
		}
		return key, nil
	})
}

// turnAway announces a login that is refused, and returns why it is.
func (g *Gate) turnAway(key *pb.MinionKey, isNews bool, failure error) error {
	if g.retries.allow(key, g.Now()) || isNews {
		g.announceLogin(key, !isNews)
	}
	reason := "its key is pending: accept it with `natron key -a %s`"
	switch key.GetState() {
	case stateRejected:
		reason = "its id is rejected, until `natron key -d %s`"
	case stateDenied:
		reason = "its key is denied, as another holds the id: see `natron key -f %s`"
	}
	return errors.Join(fmt.Errorf(reason, key.GetId()), failure)
}
