package fleet

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// choose returns the minions that a request's target means, and the listed ids that have no key.
func (f *Fleet) choose(ctx context.Context, request *pb.RunRequest) (chosen []*keys.Key, missing []string, err error) {
	if kind := request.GetTargetType(); kind == "" || kind == "glob" {
		return f.matching(request.GetTarget()), nil, nil
	}
	options := target.Options{Delimiter: request.GetDelimiter(), Nodegroups: f.config.Settings.Nodegroups}
	compiled, err := target.Compile(request.GetTargetType(), request.GetTarget(), options)
	if err != nil {
		return nil, nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_BAD_TARGET, "No minions matched the target: %v", err)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(compiled.Listed()))) {
		if key := f.config.Keys.Get(id); key == nil {
			missing = append(missing, id)
		} else {
			chosen = append(chosen, key)
		}
	}
	// Each batch of a rolling job is a list, so that must not cost a look at every key.
	if request.GetTargetType() != "list" {
		chosen, err = f.sift(ctx, compiled)
	}
	return chosen, missing, err
}

// sift tries a target on every minion, a share of them on each CPU.
func (f *Fleet) sift(ctx context.Context, compiled *target.Target) ([]*keys.Key, error) {
	all := f.matching("*")
	sifting, ctx := errgroup.WithContext(ctx)
	for share := range slices.Chunk(all, len(all)/runtime.GOMAXPROCS(0)+1) {
		sifting.Go(func() error {
			for i, key := range share {
				matched, err := f.matches(ctx, compiled, key)
				if err = cmp.Or(err, ctx.Err()); err != nil {
					return fmt.Errorf("nothing was sent, since the target cannot be decided for %s: %w", key.GetId(), err)
				}
				if !matched {
					share[i] = nil
				}
			}
			return nil
		})
	}
	if err := sifting.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(key *keys.Key) bool { return key == nil }), nil
}

func (f *Fleet) matches(ctx context.Context, compiled *target.Target, key *keys.Key) (bool, error) {
	minion := target.Minion{ID: key.GetId()}
	if len(compiled.Grains()) == 0 && !compiled.UsesPillar() {
		return compiled.Match(minion)
	}
	member, assigned := f.roster.member(key.Address), value.MapFromProto(key.GetGrains())
	unassigned := func(name string) bool {
		_, held := assigned.Get(name)
		return !held && name != "id"
	}
	// With no grains to go by, `not G@role:db` would match a database that has yet to connect.
	if member.encodedGrains() == nil && (compiled.UsesPillar() || slices.ContainsFunc(compiled.Grains(), unassigned)) {
		return false, nil
	}
	var reported *value.Map
	if compiled.UsesPillar() || slices.Contains(compiled.Grains(), "*") {
		reported = member.reported()
	} else {
		reported = decodeGrains(member.encodedGrains(), compiled.Grains())
	}
	if compiled.UsesPillar() {
		var err error
		if minion.Pillar, err = f.pillarOf(ctx, key, "", reported); err != nil {
			return false, err
		}
	}
	for grain := range assigned.All() {
		reported.SetEntry(grain)
	}
	reported.Set("id", value.String(key.GetId()))
	minion.Grains = reported
	return compiled.Match(minion)
}
