package runner

import (
	"context"
	"crypto/sha256"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// scope is a part of a run that does one thing after another: the whole, or one state of an
// orchestration. When the run is resumed it does the same things in the same order.
type scope struct {
	name string
	acts int
	step pb.RunStep
	// jid is that of the job or run that it started.
	jid string
	// pending makes the state's result None, although it has no changes to show.
	pending bool
}

type scopeKey struct{}

func withScope(ctx context.Context, s *scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}

func scopeOf(ctx context.Context) *scope { return ctx.Value(scopeKey{}).(*scope) }

// nextKey names the next act of a scope, so that it happens once. It is empty if the run cannot be resumed.
func (r *run) nextKey(ctx context.Context) string {
	if !r.resumable() {
		return ""
	}
	s := scopeOf(ctx)
	s.acts++
	sum := sha256.Sum256([]byte(s.name))
	return fmt.Sprintf("%s-%x-%d", r.jid, sum[:12], s.acts)
}

// once returns what an act gave before the run was cut short, or else does it and stores that.
func once[T any, Record interface {
	*T
	proto.Message
}](ctx context.Context, r *run, act func() (Record, error)) (record Record, earlier bool, err error) {
	key := r.nextKey(ctx)
	if key != "" {
		record = new(T)
		if earlier, err = r.recall(ctx, key, record); earlier || err != nil {
			return record, earlier, err
		}
	}
	if record, err = act(); err != nil || key == "" {
		return record, false, err
	}
	// What failed for want of a master is to be tried again.
	if err := r.life.Err(); err != nil {
		return record, false, err
	}
	if err := r.keep(r.life, key, record); err != nil {
		return record, false, fmt.Errorf("the step was taken, and could not be stored: %w", err)
	}
	return record, false, nil
}

// step applies one state of an orchestration, once.
func (r *run) step(ctx context.Context, key string, apply func(context.Context) *value.Map) (*value.Map, error) {
	own := &scope{name: key}
	ctx = withScope(r.trail.mark(ctx), own)
	step, _, err := once(ctx, r, func() (*pb.RunStep, error) {
		// States on the master's own host make no request at which a revoked credential would stop them.
		if err := r.Permit(r.user, string(r.kind)); err != nil {
			return nil, err
		}
		result := apply(ctx)
		if own.jid != "" {
			result.Set("__jid__", value.String(own.jid))
		}
		if said, _ := result.Get("result"); own.pending && said == value.Bool(true) {
			result.Set("result", value.None{})
		}
		own.step.Result = value.MapToProto(result)
		return &own.step, nil
	})
	r.trail.add(step)
	return value.MapFromProto(step.GetResult()), err
}

// rebind makes the rest of the run about another machine of the same name.
func (r *run) rebind(ctx context.Context, origin *pb.Origin) {
	scopeOf(ctx).step.Origin = origin
	r.trail.add(&pb.RunStep{Origin: origin})
}
