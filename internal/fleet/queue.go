package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// queueSweep is how often a master looks for queued jobs whose time is up.
	queueSweep = time.Second
	// sweptAtOnce bounds the minions that a sweep asks at a time.
	sweptAtOnce = 256
	// firstOffer is how long a queued job has on a cluster before it is sent again.
	firstOffer = 3 * time.Second
)

// queue is this master's copy of the stored jobs that wait for minions.
type queue struct {
	// reading guards reader.
	reading sync.Mutex
	reader  *streams.QueueReader

	mu sync.Mutex
	// swept is a time by which every wait that had ended has been dealt with, or is in until.
	swept time.Time
	// until has the end of each wait, by minion and job.
	until map[bus.Minion]map[string]time.Time
	// offers has, by job, when this master learnt of it and last offered it again.
	offers map[string]*offer
}

type offer struct{ first, last time.Time }

func openQueue(ctx context.Context, journal *streams.Journal) (*queue, error) {
	q := &queue{swept: journal.LastWrite().Add(-2 * returnGrace), until: map[bus.Minion]map[string]time.Time{}, offers: map[string]*offer{}}
	var err error
	if q.reader, err = journal.ReadQueue(ctx, q.swept.Add(-bus.LongestQueue)); err != nil {
		return nil, err
	}
	return q, q.reader.CatchUp(ctx, q.add)
}

// queuePlace returns what to store for a job that waits for minions, or nil. Just after the master's
// start every job does, since those that are on their way back are not known to be offline.
func (f *Fleet) queuePlace(request *pb.RunRequest, targets []*keys.Key) (*pb.QueuedJob, error) {
	asked := request.GetQueueFor().AsDuration()
	if asked < 0 || asked > bus.LongestQueue {
		return nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "a job can be queued for up to %v, and not for %v", bus.LongestQueue, asked)
	}
	wait := max(asked, time.Until(f.opened.Add(f.returnTime())))
	if wait <= 0 {
		return nil, nil
	}
	queued := &pb.QueuedJob{Until: timestamppb.New(time.Now().Add(wait))}
	for _, target := range targets {
		if asked > 0 || target.GetAccepted().AsTime().Before(f.opened) {
			queued.Minions = append(queued.Minions, target.Address.String())
		}
	}
	if len(queued.GetMinions()) == 0 {
		return nil, nil
	}
	return queued, nil
}

func (f *Fleet) catchUpQueue(ctx context.Context) error {
	f.queue.reading.Lock()
	defer f.queue.reading.Unlock()
	return f.queue.reader.CatchUp(ctx, f.queue.add)
}

// syncQueue is catchUpQueue on a cluster. A master that is alone has queued every job itself.
func (f *Fleet) syncQueue(ctx context.Context) error {
	if !f.config.Clustered {
		return nil
	}
	return f.catchUpQueue(ctx)
}

func (q *queue) add(queued *pb.QueuedJob) {
	until := queued.GetUntil().AsTime()
	q.mu.Lock()
	defer q.mu.Unlock()
	if until.Before(q.swept) {
		return
	}
	for _, address := range queued.GetMinions() {
		minion, _ := bus.ParseMinion(address) // A master wrote it.
		if q.until[minion] == nil {
			q.until[minion] = map[string]time.Time{}
		}
		q.until[minion][queued.GetJid()] = until
	}
}

func (q *queue) remove(minion bus.Minion, jid string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if delete(q.until[minion], jid); len(q.until[minion]) == 0 {
		delete(q.until, minion)
	}
}

// holds reports whether a job may still be sent to a minion.
func (q *queue) holds(minion bus.Minion, jid string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Now().Before(q.until[minion][jid])
}

// sendQueued sends a minion that has just connected the jobs that wait for it, oldest first.
func (f *Fleet) sendQueued(ctx context.Context, key *keys.Key) error {
	if err := f.syncQueue(ctx); err != nil {
		return err
	}
	f.queue.mu.Lock()
	waiting := slices.Sorted(maps.Keys(f.queue.until[key.Address]))
	f.queue.mu.Unlock()
	for _, jid := range waiting {
		if !f.queue.holds(key.Address, jid) {
			continue
		}
		if err := f.sendAgain(ctx, jid, key); err != nil {
			return err
		}
	}
	return nil
}

// withdrawAsAsked ends a queued job for the minions that it is being killed on and that are away.
func (f *Fleet) withdrawAsAsked(ctx context.Context, targets []*keys.Key, call execution.Invocation) error {
	if !slices.Contains([]string{"saltutil.kill_job", "saltutil.term_job", "saltutil.signal_job"}, call.Function) {
		return nil
	}
	named, _ := call.Kwargs.Get("jid")
	if len(call.Args.Items) > 0 {
		named = call.Args.Items[0]
	}
	if err := f.syncQueue(ctx); err != nil || named == nil {
		return err
	}
	var withdrawing errgroup.Group
	for _, key := range targets {
		if jid := value.Text(named); f.queue.holds(key.Address, jid) {
			withdrawing.Go(func() error { return f.withdraw(ctx, jid, key) })
		}
	}
	return withdrawing.Wait()
}

// withdraw stores a result in the place of a minion that does not answer, so that the job is not sent again.
func (f *Fleet) withdraw(ctx context.Context, jid string, key *keys.Key) error {
	if f.Ping(ctx, key.MinionKey) == nil {
		return nil
	}
	j, err := f.recall(ctx, jid)
	if err != nil {
		return err
	}
	verdict := "ERROR: the job was killed while its minion was away"
	if !j.wasUnheard(key.GetId()) {
		verdict += ". If it had started there, it goes on: kill it again when the minion is back"
	}
	stored := make(chan error, 1)
	f.storeReturn(j, key, &pb.Return{Value: value.ToProto(value.String(verdict)), Retcode: 1}, func(err error) { stored <- err })
	select {
	case err := <-stored:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sweepQueue gives a verdict on each wait that has ended, until ctx does.
func (f *Fleet) sweepQueue(ctx context.Context) {
	for ticker := time.NewTicker(queueSweep); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var sweeping errgroup.Group
		sweeping.SetLimit(sweptAtOnce)
		sweeping.Go(func() error { return f.syncQueue(ctx) })
		for _, wait := range f.queue.ended() {
			sweeping.Go(func() error { return f.endWait(ctx, wait.minion, wait.jid) })
		}
		if f.config.Clustered {
			for _, wait := range f.queue.overdue() {
				sweeping.Go(func() error { return f.offerAgain(ctx, wait.minion, wait.jid) })
			}
		}
		if err := sweeping.Wait(); err != nil && ctx.Err() == nil {
			f.config.Log.Warn("could not go through the queued jobs", zap.Error(err))
		}
	}
}

type queuedWait struct {
	minion bus.Minion
	jid    string
}

func (q *queue) ended() (waits []queuedWait) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	q.swept = now.Add(-2 * returnGrace)
	for minion, jobs := range q.until {
		for jid, until := range jobs {
			if !now.Before(until) {
				waits = append(waits, queuedWait{minion, jid})
			}
		}
	}
	return waits
}

// overdue returns the waits whose jobs are to be offered again, each time after half as long again.
func (q *queue) overdue() (waits []queuedWait) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, current := time.Now(), map[string]*offer{}
	for minion, jobs := range q.until {
		for jid, until := range jobs {
			if current[jid] == nil {
				current[jid] = cmp.Or(q.offers[jid], &offer{first: now, last: now})
				if made := current[jid]; now.Sub(made.last) > max(firstOffer, made.last.Sub(made.first)/2) {
					made.last = now
				}
			}
			if made := current[jid]; made.last.Equal(now) && made.first.Before(now) && now.Before(until) {
				waits = append(waits, queuedWait{minion, jid})
			}
		}
	}
	q.offers = current
	return waits
}

// offerAgain makes up for a job that was lost with a master or between nodes. Its minion may have stayed
// connected, and then says no hello that would fetch it.
func (f *Fleet) offerAgain(ctx context.Context, minion bus.Minion, jid string) error {
	key := f.config.Keys.At(minion)
	if key == nil {
		return nil
	}
	j, err := f.awaiting(ctx, jid, minion.ID)
	if err != nil {
		return err
	}
	if j == nil {
		f.queue.remove(minion, jid)
		return nil
	}
	return f.send(j, "again", key)
}

// endWait announces a job that its minion has neither answered nor got under way.
func (f *Fleet) endWait(ctx context.Context, minion bus.Minion, jid string) error {
	outcome, err := f.check(ctx, jid, minion.ID, false)
	if err != nil {
		return err
	}
	switch outcome.GetStatus() {
	case pb.OutcomeStatus_OUTCOME_STATUS_RETURNED:
	case pb.OutcomeStatus_OUTCOME_STATUS_RUNNING:
		// So soon after a start, that may be only the benefit of the doubt.
		if time.Since(f.opened) < f.ReturnGrace()+queueSweep {
			return nil
		}
	default:
		if j := f.jobs.get(jid); j != nil {
			j.tellOutcome(outcome)
		}
		if err := f.announceMissed(ctx, minion, jid); err != nil && !errors.Is(err, streams.ErrNotStored) {
			return err
		}
	}
	f.queue.remove(minion, jid)
	return nil
}

func (f *Fleet) announceMissed(ctx context.Context, minion bus.Minion, jid string) error {
	j, err := f.recall(ctx, jid)
	if err != nil {
		return err
	}
	data := value.NewMap()
	data.Set("jid", value.String(jid))
	data.Set("id", value.String(minion.ID))
	data.Set("fun", value.String(j.GetFun()))
	data.Set("user", value.String(j.GetUser()))
	data.Set("cause", value.String(fmt.Sprintf("%s had not answered when the job's time in the queue ended", minion.ID)))
	topic := bus.Topic{"natron", "job", jid, "missed", minion.ID}
	origin := &pb.Origin{Depth: j.depth, Minion: minion.ID, Fingerprint: minion.Fingerprint}
	if key := f.config.Keys.At(minion); key != nil {
		origin = bus.OriginAt(key.MinionKey, j.depth)
	}
	_, err = f.config.Journal.StoreOnce(ctx, topic.Tag(), topic, &pb.Event{Origin: origin, Body: &pb.Event_Data{Data: value.MapToProto(data)}})
	return err
}
