package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/pillar"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Mine answers an operator, who may read all of it.
func (f *Fleet) Mine(ctx context.Context, _ bus.Principal, query *pb.MineQuery) (*pb.Map, error) {
	return f.readMine(ctx, query, mineReader{patient: true, may: func(*pb.MineItem) bool { return true }})
}

func (f *Fleet) serveMine(ctx context.Context, up uplink, request *pb.MineRequest) error {
	key, err := f.keyOf(up)
	if err != nil {
		return err
	}
	found := &pb.Map{}
	if query := request.GetQuery(); query == nil {
		err = f.changeMine(ctx, up.from, request.GetChange())
	} else if err = f.mine.rules.checkPillarTarget(query); err == nil {
		found, err = f.readMineAs(ctx, key, f.roster.member(up.from).reported(), query, true)
	}
	if err != nil {
		return err
	}
	return up.Answer(found)
}

// changeMine removes an item that it must refuse, since who may read the old one is no longer known.
func (f *Fleet) changeMine(ctx context.Context, minion bus.Minion, change *pb.MineChange) error {
	if len(change.GetPut()) > maxMineItems {
		return fmt.Errorf("a minion's mine may hold %d names", maxMineItems)
	}
	var refusals []error
	for _, item := range change.GetPut() {
		// What readers could not decode would fail their every query.
		err := proto.UnmarshalOptions{RecursionLimit: deepestMessage}.Unmarshal(item.GetValue(), &pb.Value{})
		if err == nil && item.GetAllowTarget() != "" {
			_, err = f.compileReaders(item)
		}
		if err != nil {
			refusals = append(refusals, fmt.Errorf("the mine function %.100s: %w", item.GetName(), err))
			change.Delete = append(change.Delete, item.GetName())
		}
	}
	return errors.Join(append(refusals, f.mine.change(ctx, minion, change))...)
}

// mineForPillar lets the templates of a minion's pillar read what the minion itself may.
func (f *Fleet) mineForPillar(key *keys.Key, reported *value.Map) execution.Mine {
	return func(ctx context.Context, request *pb.MineRequest) (*value.Map, error) {
		query := request.GetQuery()
		if query == nil {
			return nil, errors.New("a pillar template can only read the mine")
		}
		compiled, err := target.Compile(query.GetTargetType(), query.GetTarget(), target.Options{Delimiter: query.GetDelimiter(), Nodegroups: f.config.Settings.Nodegroups})
		if err != nil {
			return nil, err
		} else if compiled.UsesPillar() {
			return nil, errors.New("a pillar template cannot target by pillar, since each pillar would need all the others; target by id or grain")
		}
		// A new minion needs this pillar before it can fill its own mine, so it must wait for nobody's.
		found, err := f.readMineAs(ctx, key, reported, query, f.mine.record(key.Address) != nil)
		return value.MapFromProto(found), err
	}
}

type mineReader struct {
	// patient waits for the minions that have just joined.
	patient bool
	may     func(*pb.MineItem) bool
	// minion is the id of the reader, unless that is an operator.
	minion string
}

// readMineAs reads for a minion. Its allow_tgt goes by the grains that choose its pillar.
func (f *Fleet) readMineAs(ctx context.Context, key *keys.Key, reported *value.Map, query *pb.MineQuery, patient bool) (*pb.Map, error) {
	query = proto.CloneOf(query)
	query.Names = f.mine.rules.granted(key.GetId(), query.GetNames())
	verdicts := map[[2]string]bool{}
	return f.readMine(ctx, query, mineReader{minion: key.GetId(), patient: patient, may: func(item *pb.MineItem) bool {
		if item.GetAllowTarget() == "" {
			return true
		}
		rule := [2]string{item.GetAllowTargetType(), item.GetAllowTarget()}
		if _, decided := verdicts[rule]; !decided {
			readers, err := f.compileReaders(item)
			if verdicts[rule] = false; err == nil {
				verdicts[rule], err = pillar.Matches(readers, pillarMinion(key, "", reported), f.config.Settings.TrustMinionGrains)
			}
			if err != nil {
				f.config.Log.Warn("withheld mine data", zap.String("from", key.GetId()), zap.String("name", item.GetName()), zap.Error(err))
			}
		}
		return verdicts[rule]
	}})
}

func (f *Fleet) readMine(ctx context.Context, query *pb.MineQuery, reader mineReader) (*pb.Map, error) {
	names := slices.Compact(slices.Sorted(slices.Values(query.GetNames())))
	if len(names) > maxMineItems {
		return nil, fmt.Errorf("one query may ask for %d names", maxMineItems)
	}
	chosen, _, err := f.choose(ctx, &pb.RunRequest{Target: query.GetTarget(), TargetType: query.GetTargetType(), Delimiter: query.GetDelimiter()})
	if err != nil {
		return nil, f.censor(err, reader)
	}
	if reader.patient {
		f.mine.awaitNew(ctx, chosen)
	}
	byID, size := map[string]*pb.Map{}, 0
	for _, name := range names {
		byID[name] = &pb.Map{}
	}
	for _, key := range chosen {
		for _, item := range f.mine.record(key.Address).GetItems() {
			found, wanted := byID[item.GetName()]
			if !wanted || !reader.may(item) {
				continue
			}
			if size += len(item.GetValue()); size > rpc.MaxMessage {
				return nil, fmt.Errorf("the answer is past the limit of %d MiB; narrow the target, or store less under this name", rpc.MaxMessage>>20)
			}
			data := &pb.Value{}
			if err := proto.Unmarshal(item.GetValue(), data); err != nil {
				return nil, err
			}
			found.Entries = append(found.Entries, &pb.Entry{Key: value.ToProto(value.String(key.GetId())), Value: data})
		}
	}
	if !query.GetByName() && len(names) == 1 {
		return byID[names[0]], nil
	}
	byName := &pb.Map{}
	for _, name := range names {
		if found := byID[name]; len(found.GetEntries()) > 0 {
			byName.Entries = append(byName.Entries, &pb.Entry{Key: value.ToProto(value.String(name)), Value: &pb.Value{Kind: &pb.Value_Map{Map: found}}})
		}
	}
	return byName, nil
}

// censor keeps from a minion why its target failed on another, since that may quote the other's pillar.
func (f *Fleet) censor(cause error, reader mineReader) error {
	code := rpc.CodeOf(cause)
	if reader.minion == "" || code == pb.ErrorCode_ERROR_CODE_BAD_TARGET {
		return cause
	}
	f.config.Log.Warn("cannot decide the target of a mine query", zap.String("from", reader.minion), zap.Error(cause))
	return rpc.Errorf(code, "the target cannot be decided; the master's log says why")
}
