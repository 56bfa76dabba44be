package fleet

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	pb "github.com/natron-fleet/natron/proto"
)

// jobMemory is how long a job stays in memory with nobody asking after it. A later return finds
// the job in the stream.
const jobMemory = 10 * time.Minute

// job is a job whose returns are still coming in.
type job struct {
	*pb.JobEvent
	// tell reaches whoever started the job. It does nothing for a job read back from the stream.
	tell func(*pb.JobUpdate)
	// recalled says that some of the waiting minions may have returned before the job was read back.
	recalled bool

	// The table's lock guards these.
	waiting map[string]bool // true while the minion's return is being stored
	touched time.Time
}

func newJob(event *pb.JobEvent, tell func(*pb.JobUpdate)) *job {
	j := &job{JobEvent: event, tell: tell, waiting: make(map[string]bool, len(event.GetMinions()))}
	for _, id := range event.GetMinions() {
		j.waiting[id] = false
	}
	return j
}

func (j *job) tellOutcome(outcome *pb.Outcome) {
	j.tell(&pb.JobUpdate{Kind: &pb.JobUpdate_Outcome{Outcome: outcome}})
}

type jobTable struct {
	mu      sync.Mutex
	open    map[string]*job
	lastJID time.Time
}

// nextJID returns the time in Salt's form, and never the same one twice.
func (t *jobTable) nextJID() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastJID = time.UnixMicro(max(time.Now().UnixMicro(), t.lastJID.UnixMicro()+1))
	return strings.Replace(t.lastJID.UTC().Format("20060102150405.000000"), ".", "", 1)
}

func (t *jobTable) add(j *job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[j.GetJid()], j.touched = j, time.Now()
}

func (t *jobTable) get(jid string) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	j := t.open[jid]
	if j != nil {
		j.touched = time.Now()
	}
	return j
}

// standing says whether a job waits for a minion, and whether its return is being stored already.
func (t *jobTable) standing(j *job, id string) (awaited, storing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	storing, awaited = j.waiting[id]
	return awaited, storing
}

func (t *jobTable) setStoring(j *job, id string, storing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	j.waiting[id] = storing
}

// settle stops waiting for a minion, and forgets the job with its last one.
func (t *jobTable) settle(j *job, id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(j.waiting, id); len(j.waiting) == 0 {
		delete(t.open, j.GetJid())
	}
}

func (t *jobTable) expire(ctx context.Context) {
	for ticker := time.NewTicker(jobMemory / 10); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		t.mu.Lock()
		maps.DeleteFunc(t.open, func(_ string, j *job) bool { return time.Since(j.touched) > jobMemory })
		t.mu.Unlock()
	}
}
