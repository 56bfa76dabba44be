package fleet

import (
	"context"
	"maps"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
)

// jobMemory is how long a job stays in memory with nobody asking after it. A later return finds
// the job in the stream.
const jobMemory = 10 * time.Minute

// longestRepeatedArgs keeps one job's arguments, times its minions, from pushing all else out of the stream.
const longestRepeatedArgs = 4 << 10

// job is a job whose returns are still coming in.
type job struct {
	*pb.JobEvent
	started time.Time
	// repeatedArgs is what each return says of the arguments.
	repeatedArgs *pb.List
	// depth is how many reactions led to the job.
	depth int32

	confirmations confirmations

	mu sync.Mutex
	// awaited has every minion of the job: true until this master has seen its outcome.
	awaited map[string]bool
	open    int
	// unheard has the minions that were away when the job was queued, and have not been back to this master.
	unheard map[string]bool
	// listeners reach those who asked this master for the job.
	listeners []func(*pb.JobUpdate)
	touched   time.Time
}

func newJob(event *pb.Event) *job {
	minions := event.GetJob().GetMinions()
	j := &job{
		JobEvent: event.GetJob(), started: event.GetStamp().AsTime(), depth: event.GetOrigin().GetDepth(),
		awaited: make(map[string]bool, len(minions)), open: len(minions), unheard: map[string]bool{}, touched: time.Now(),
	}
	if proto.Size(j.GetArg()) <= longestRepeatedArgs {
		j.repeatedArgs = j.GetArg()
	}
	for _, id := range minions {
		j.awaited[id] = true
	}
	return j
}

// standing says whether a minion is one of the job's, and whether its outcome is still to come.
func (j *job) standing(id string) (member, awaited bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.touched = time.Now()
	awaited, member = j.awaited[id]
	return member, awaited
}

// complete reports whether this master has seen every outcome.
func (j *job) complete() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.open == 0
}

func (j *job) touch() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.touched = time.Now()
}

func (j *job) setUnheard(id string, unheard bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unheard[id] = unheard
}

func (j *job) wasUnheard(id string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.unheard[id]
}

func (j *job) listen(tell func(*pb.JobUpdate)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.listeners = append(j.listeners, tell)
}

// tell reports whether anybody listens on this master.
func (j *job) tell(update *pb.JobUpdate) bool {
	j.mu.Lock()
	listeners := j.listeners
	j.mu.Unlock()
	for _, tell := range listeners {
		tell(update)
	}
	return len(listeners) > 0
}

func (j *job) tellOutcome(outcome *pb.Outcome) {
	j.tell(&pb.JobUpdate{Kind: &pb.JobUpdate_Outcome{Outcome: outcome}})
}

// jobTable is the jobs that this master has in memory. The stream is the record.
type jobTable struct {
	mu   sync.Mutex
	open map[string]*job
}

// add returns the job to use, which is an earlier one of that id if there is one.
func (t *jobTable) add(j *job) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open[j.GetJid()] == nil {
		t.open[j.GetJid()] = j
	}
	return t.open[j.GetJid()]
}

func (t *jobTable) get(jid string) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open[jid]
}

// settle stops waiting for a minion, and forgets the job with its last one. It reports whether the
// minion was still awaited.
func (t *jobTable) settle(j *job, id string) bool {
	j.mu.Lock()
	awaited := j.awaited[id]
	if awaited {
		j.awaited[id] = false
		j.open--
	}
	last := awaited && j.open == 0
	j.mu.Unlock()
	if last {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.open, j.GetJid())
	}
	return awaited
}

func (t *jobTable) expire(ctx context.Context) {
	for ticker := time.NewTicker(jobMemory / 10); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		t.mu.Lock()
		maps.DeleteFunc(t.open, func(_ string, j *job) bool {
			j.mu.Lock()
			defer j.mu.Unlock()
			return time.Since(j.touched) > jobMemory
		})
		t.mu.Unlock()
	}
}
