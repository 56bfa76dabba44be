package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/process"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// doubtPrefix is followed by the revision that the machine's record had, a hyphen and a random id.
	doubtPrefix = "doubt."
	// doubtLife is how long a request may be on its way, as in a worker that is frozen.
	doubtLife = 24 * time.Hour
	// doubtTick is the shortest time between two looks. It grows with a doubt's age.
	doubtTick = time.Second
)

// doubts are what may turn up for a machine after its operation has given it up. The fence on a record
// stops a displaced worker's next write, but not the request that it was about to send.
//
// Each is stored as a Machine, so that it outlives the record and any worker. Attempt is the role of a
// request that nobody confirmed, MinionKey a key that may yet be accepted, and Resources what is being deleted.
type doubts struct {
	bucket *streams.Bucket

	mu   sync.Mutex
	open map[string]*doubt
}

type doubt struct {
	*pb.Machine
	key      string
	revision uint64
	looked   time.Time
}

func (d *doubts) follow(ctx context.Context, records *Records) (err error) {
	if d.bucket == nil {
		if d.bucket, err = streams.OpenBucket(ctx, records.js, streams.KeysBucket); err != nil {
			return err
		}
	}
	return d.bucket.Follow(ctx, doubtPrefix, 1, func(change streams.Change) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if delete(d.open, change.Key); change.Deleted {
			return nil
		}
		stored := &doubt{Machine: &pb.Machine{}, key: change.Key, revision: change.Revision, looked: time.Now()}
		if proto.Unmarshal(change.Value, stored.Machine) == nil {
			d.open[change.Key] = stored
		}
		return nil
	})
}

// doubt stores one about this operation's machine. Of what, it reads the three fields that say what is in doubt.
func (o *operation) doubt(ctx context.Context, what *pb.Machine) (*doubt, error) {
	what.Spec, what.CreateId, what.Account = proto.CloneOf(o.record.GetSpec()), o.record.GetCreateId(), o.record.GetAccount()
	what.Spec.Sealed, what.Plan, what.MinionId = nil, o.record.GetPlan(), o.record.GetMinionId()
	what.Operation = &pb.Operation{Started: timestamppb.Now()}
	stored := &doubt{Machine: what, key: fmt.Sprintf("%s%d-%s", doubtPrefix, o.record.revision, newID())}
	data, err := proto.Marshal(what)
	if err == nil {
		stored.revision, err = o.doubts.bucket.Swap(ctx, stored.key, 0, data)
	}
	if err != nil {
		return nil, interruption{err}
	}
	return stored, nil
}

// drop may fail, since every worker tries it, and one that stays does no harm.
func (d *doubts) drop(ctx context.Context, settled *doubt) {
	_, _ = d.bucket.Swap(ctx, settled.key, settled.revision, nil)
}

func (d *doubt) age() time.Duration { return time.Since(d.GetOperation().GetStarted().AsTime()) }

// watchDoubts looks into each doubt, ever less often, until ctx ends.
func (w *Worker) watchDoubts(ctx context.Context) {
	for process.Sleep(ctx, doubtTick) == nil {
		w.doubts.mu.Lock()
		open := slices.Collect(maps.Values(w.doubts.open))
		w.doubts.mu.Unlock()
		for _, d := range open {
			if time.Since(d.looked) < d.age()/4 {
				continue
			}
			err := w.lookInto(ctx, d)
			if d.looked = time.Now(); err != nil {
				w.Log.Debug("a doubt stays open", zap.String("machine", d.GetSpec().GetName()), zap.Error(err))
			}
			if err == nil && (d.age() > doubtLife || len(d.GetResources()) > 0) || d.age() > streams.LifecycleRetention {
				w.doubts.drop(ctx, d)
			}
		}
	}
}

// lookInto removes what has turned up, unless the machine's record has taken it on or still may.
func (w *Worker) lookInto(ctx context.Context, d *doubt) error {
	o := &operation{Worker: w, record: &Record{Machine: d.Machine}, log: w.Log.With(zap.String("machine", d.GetSpec().GetName()))}
	if _, err := fmt.Sscanf(d.key, doubtPrefix+"%d-", &o.record.revision); err != nil {
		return err
	}
	strays, err := o.findStrays(ctx)
	if err != nil {
		return err
	}
	key := o.ownKey()
	// Read after the listing, the record knows of everything in it that is meant to be.
	now, err := w.Records.Load(ctx, d.GetSpec().GetName())
	same := err == nil && now.GetCreateId() == d.GetCreateId()
	switch {
	case err != nil:
		return err
	case now.revision < o.record.revision || same && (now.UnderWay() || now.GetAttempt() != ""):
		return errors.New("its operation has not ended")
	case d.GetMinionKey() != "" && key != nil && !same:
		o.log.Warn("deleting a key that was accepted after its machine's destroy")
		return w.Fleet.Revoke(ctx, key)
	}
	return o.deleteStrays(ctx, slices.DeleteFunc(strays, func(r *pb.Resource) bool { return holds(now.GetResources(), r) }), "a late request")
}

// findStrays returns what a doubt, standing in for the record, is about at the provider.
func (o *operation) findStrays(ctx context.Context) (_ []*pb.Resource, err error) {
	if o.record.GetMinionKey() != "" {
		return nil, nil
	}
	if o.files, err = o.loadFiles(); err != nil {
		return nil, err
	}
	if err := o.barred(o.record.GetSpec()); err != nil {
		return nil, err
	}
	if err := o.openProvider(ctx); err != nil || o.record.GetAttempt() == "" {
		return slices.Clone(o.record.GetResources()), err
	}
	owned, err := o.provider.Owned(ctx, o.owner(), o.record.GetPlan().GetZone())
	// One that is marked to be kept may be the very one that a destroy has left.
	return slices.DeleteFunc(owned, func(r *pb.Resource) bool { return r.GetRole() != o.record.GetAttempt() || r.GetKeep() }), err
}

// deleteStrays deletes resources that are on no record, with their parts. Those are noted first, since
// nothing may link a disk to its server once that is gone.
func (o *operation) deleteStrays(ctx context.Context, strays []*pb.Resource, maker string) error {
	if len(strays) == 0 {
		return nil
	}
	parts, err := o.partsOf(ctx, strays)
	if err != nil {
		return err
	}
	strays = append(slices.DeleteFunc(parts, func(part *pb.Resource) bool { return holds(strays, part) }), strays...)
	noted, err := o.doubt(ctx, &pb.Machine{Resources: strays})
	if err != nil {
		return err
	}
	for _, stray := range deletionOrder(strays) {
		if err := o.delete(ctx, stray); err != nil {
			return err
		}
		text := "deleted " + stray.Describe() + ", which " + maker + " had made twice"
		o.log.Warn(text)
		o.notice(text)
	}
	o.doubts.drop(ctx, noted)
	return nil
}
