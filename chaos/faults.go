package chaos

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/testhost"
)

// harm is what a fault does to its victim.
type harm string

const (
	kill      harm = "kill"
	freeze    harm = "freeze"
	partition harm = "partition"
)

// cue is a point in the middle of a daemon's work.
type cue string

const (
	// beforeWrite finds a request for a change on its way to the cloud, and afterWrite its answer on the way back.
	beforeWrite cue = "before a write to the cloud"
	afterWrite  cue = "after a write to the cloud"
	// ambushPatience is how long a fault waits for its cue before it strikes anyway.
	ambushPatience = 1500 * time.Millisecond
)

// loggedSteps are the cues that a daemon gives by logging them, just before it stores or does them.
func loggedSteps() []cue { return []cue{"requesting", "deploying", "created", "destroyed", "reacting"} }

// fault is one harm to one daemon. All of it is drawn before it strikes, so that a seed gives the same series.
type fault struct {
	harm harm
	// victim is replaced by the daemon that gives the cue, unless it is a node.
	victim *daemon
	cue    cue
	// delay follows a logged cue, to land somewhere inside the step.
	delay, length time.Duration
	// A partition may spare some peers, by a bit for each, and may lose only what the victim sends.
	spared uint
	oneWay bool

	// healed is closed when the fault is over.
	healed chan struct{}
}

// lane does one thing after another. It is called again until its context has ended.
type lane func(ctx context.Context, dice *rand.Rand)

func (r *round) faultLanes() []lane {
	lanes := []lane{r.harmMinion, r.harmOneOf(r.all(master, worker), 2*time.Second)}
	if r.clustered() {
		// The slow lane now and then takes a second node, and so the quorum.
		lanes = append(lanes, r.harmOneOf(r.all(node), 7*time.Second), r.harmOneOf(r.daemons, 10*time.Second))
	}
	return lanes
}

func (r *round) harmOneOf(victims []*daemon, longestRest time.Duration) lane {
	return func(ctx context.Context, dice *rand.Rand) {
		f := &fault{
			harm: oneOf(dice, kill, freeze, partition), victim: oneOf(dice, victims...),
			cue:   oneOf(dice, beforeWrite, afterWrite, oneOf(dice, loggedSteps()...), oneOf[cue](dice, "deploying", "reacting")),
			delay: oneOf(dice, 0, between(dice, 0, 5*time.Millisecond), between(dice, 0, 300*time.Millisecond)),
			// A worker's and a reactor's work is taken over after three seconds, and a silent master is cut off after six.
			length: between(dice, 3500*time.Millisecond, 8*time.Second),
			spared: oneOf(dice, 0, dice.Uint()&dice.Uint()), oneWay: dice.IntN(3) == 0, healed: make(chan struct{}),
		}
		if down := between(dice, 0, 3*time.Second); f.harm == kill {
			f.length = down
		} else if !r.clustered() {
			f.length /= 2 // Nothing can take over.
		}
		if r.rest(ctx, between(dice, 500*time.Millisecond, longestRest)); ctx.Err() != nil {
			return
		}
		r.ambushes.lay(f)
		pause(ctx, ambushPatience)
		if r.ambushes.take(func(laid *fault) bool { return laid == f }) != nil {
			f.cue = "at no cue"
			r.ambushes.strike(f)
		}
		<-f.healed
	}
}

// rest lasts until the masters have taken more work, since a fault on an installation that is still down tries nothing.
func (r *round) rest(ctx context.Context, least time.Duration) {
	before := r.history.copy()
	for pause(ctx, least); ctx.Err() == nil; pause(ctx, 100*time.Millisecond) {
		if now := r.history.copy(); len(now.jobs) > len(before.jobs) && len(now.operations) > len(before.operations) {
			return
		}
	}
}

// ambushes are the faults that wait for their cues.
type ambushes struct {
	mu   sync.Mutex
	laid []*fault
	// sprung counts the faults that have yet to heal, and the requests that they hold up.
	sprung sync.WaitGroup
}

func (a *ambushes) lay(f *fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.laid = append(a.laid, f)
}

func (a *ambushes) take(wanted func(*fault) bool) *fault {
	a.mu.Lock()
	defer a.mu.Unlock()
	f := fakecloud.Find(a.laid, wanted)
	fakecloud.Remove(&a.laid, f)
	return f
}

// spring sets off a fault that waits for a cue. It returns the fault if that has struck the daemon already.
func (a *ambushes) spring(at cue, d *daemon) *fault {
	f := a.take(func(laid *fault) bool { return laid.cue == at })
	if f == nil {
		return nil
	}
	if f.victim.role != node {
		f.victim = d
	}
	if slices.Contains(loggedSteps(), at) {
		time.AfterFunc(f.delay, func() { a.strike(f) })
	} else if a.strike(f) && f.victim == d {
		return f
	}
	return nil
}

// strike does the harm, unless the victim has one already, and has it healed later.
func (a *ambushes) strike(f *fault) bool {
	d, r := f.victim, f.victim.round
	if !d.harmed.TryLock() {
		close(f.healed)
		return false
	}
	heal := d.harm(f)
	r.record(f.harm, d.role, d.name, f.cue)
	a.sprung.Go(func() {
		time.Sleep(f.length)
		heal()
		r.note("fault", "%s is healed", d.name)
		d.harmed.Unlock()
		close(f.healed)
	})
	return true
}

func (r *round) record(kind harm, victim role, name string, at cue) {
	r.note("fault", "%s %s, %s", kind, name, at)
	r.history.write(func(h *history) { h.faults = append(h.faults, string(kind)+" "+string(victim)) })
}

func (d *daemon) harm(f *fault) (heal func()) {
	switch f.harm {
	case kill:
		d.kill()
		return d.start
	case freeze:
		d.signal(syscall.SIGSTOP)
		return func() { d.signal(syscall.SIGCONT) }
	}
	// The gateway is where the clients are. The cloud's API stays in reach, which is the harder case.
	peers := []net.IP{net.ParseIP(testhost.Gateway)}
	if d.role == node || !d.round.clustered() {
		for _, m := range d.round.history.copy().machines {
			peers = append(peers, net.ParseIP(m.Addr))
		}
	}
	set := func(arrive bool) {
		for _, peer := range peers {
			d.reach(peer, arrive)
		}
		for i, other := range d.round.daemons {
			if other != d && f.spared&(1<<i) == 0 {
				d.reach(other.ip, arrive)
				other.reach(d.ip, arrive || f.oneWay)
			}
		}
	}
	set(false)
	return func() { set(true) }
}

// ambushed gives a cue on either side of each of a daemon's writes to the cloud. A request that meets a
// kill is lost. One that meets a freeze takes effect at the waking, as if it had been about to be sent.
func (r *round) ambushed(d *daemon, api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet {
			api.ServeHTTP(w, request)
			return
		}
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		if f := r.ambushes.spring(beforeWrite, d); f != nil && f.harm == kill {
			return
		} else if f != nil && f.harm == freeze {
			<-f.healed
		}
		answer := httptest.NewRecorder()
		defer func() {
			r.note(d.name, "cloud: %s %s: %d %.60q", request.Method, request.URL.Path, answer.Code, bytes.TrimSpace(body))
		}()
		api.ServeHTTP(answer, request)
		r.ambushes.spring(afterWrite, d)
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // The daemon may be dead.
	})
}

// harmMinion leaves alone one that is still being deployed, since a create may rightly fail for that.
func (r *round) harmMinion(ctx context.Context, dice *rand.Rand) {
	kind, length, choice := oneOf(dice, kill, freeze, partition), between(dice, 0, 4*time.Second), dice.Uint()
	if r.rest(ctx, between(dice, 500*time.Millisecond, 3*time.Second)); ctx.Err() != nil {
		return
	}
	known := r.history.copy()
	ready := slices.DeleteFunc(known.machines, func(m *machine) bool { return !known.createdAt(m.Addr) })
	for i := range uint(len(ready)) {
		m := ready[(choice+i)%uint(len(ready))]
		// The first resident's minion is never killed, so that every job and every result is owed by one at least.
		if m.Name == residents()[0] && kind == kill || !m.run(":") {
			continue
		}
		if heal := m.harm(kind); heal != nil {
			r.record(kind, minion, m.Name, "at no cue")
			time.Sleep(length)
			heal()
			r.note("fault", "%s is healed", m.Name)
			return
		}
	}
}
