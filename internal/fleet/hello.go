package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/version"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// startupUser is who asked for a job that startup_states began.
const startupUser = "startup_states"

func (f *Fleet) keyOf(up uplink) (*keys.Key, error) {
	if key := f.config.Keys.At(up.from); key != nil {
		return key, nil
	}
	return nil, errors.New("this minion's key is no longer accepted")
}

func (f *Fleet) hello(ctx context.Context, up uplink, hello *pb.Hello) error {
	key, err := f.keyOf(up)
	if err != nil {
		return err
	}
	f.config.Log.Debug("minion connected", zap.String("id", key.GetId()), zap.String("version", hello.GetVersion()))
	if err := f.roster.report(ctx, up.from, hello.GetGrains()); err != nil {
		return err
	}
	// A minion outside the range of protocols is let in, to be upgraded. It refuses other jobs itself.
	own, build := version.Own(), version.Peer(hello.GetVersion(), hello.GetProtocol(), hello.GetOldestProtocol())
	if cause := version.CheckMinion(key.GetId(), build, own); cause != nil && hello.GetListening() {
		f.config.Log.Warn("a minion cannot run jobs", zap.Error(cause))
	}
	first := key.GetHostNames() == nil
	if first {
		if err := f.config.Keys.Amend(ctx, key, func(record *pb.MinionKey) {
			record.HostNames = cmp.Or(record.GetHostNames(), hostNames(hello.GetGrains()))
		}); err != nil {
			return err
		}
	}
	// Until it is welcomed the minion runs nothing and will say hello again, so a crash here loses no
	// startup run, and a create that waits for the minion ends after its start event.
	if hello.GetStarted() && (!first || !key.GetAdopted()) {
		err := f.announceStart(ctx, key, hello)
		if streams.IsPassing(err) && !errors.Is(err, streams.ErrNoRoom) {
			return err
		}
		if err != nil && hello.GetStartup() != nil {
			f.config.Log.Error("a minion's startup_states did not run; apply them by hand", zap.String("id", key.GetId()), zap.Error(err))
		} else {
			f.logUnstored(err)
		}
	}
	if hello.GetListening() {
		if err := f.sendQueued(ctx, key); err != nil {
			return err
		}
	}
	defer f.arrived(up.from)
	return up.Answer(&pb.Welcome{
		Version: own.Version, Protocol: own.Protocol, OldestProtocol: own.Oldest,
		ReconnectWindow: durationpb.New(f.reconnectWindow()), Options: f.optionsFor(key), Now: timestamppb.Now(),
	})
}

func (f *Fleet) reconnectWindow() time.Duration {
	return time.Duration(f.config.Keys.Len()) * bus.ReconnectSpacing
}

// returnTime is how long the fleet takes to come back to a master that has been away.
func (f *Fleet) returnTime() time.Duration { return max(bus.SlowestRetry, f.reconnectWindow()) * 3 / 2 }

// optionsFor adds the grains assigned to a minion to the settings that every minion is handed.
func (f *Fleet) optionsFor(key *keys.Key) *pb.Map {
	assigned := value.MapFromProto(key.GetGrains())
	if assigned.Len() == 0 {
		return f.trees.stateOptions
	}
	options := value.MapFromProto(f.trees.stateOptions)
	options.Set("grains", assigned)
	return value.MapToProto(options)
}

func hostNames(reported *pb.Map) *pb.Map {
	names := value.NewMap()
	for grain := range value.MapFromProto(reported).All() {
		if text, _ := grain.Value.(value.String); grains.IsHostName(grain.KeyText()) && len(text) <= 253 {
			names.Set(grain.KeyText(), text)
		}
	}
	return value.MapToProto(names)
}

// announceStart stores the start event and begins the job that startup_states asks for.
func (f *Fleet) announceStart(ctx context.Context, key *keys.Key, hello *pb.Hello) error {
	id, origin := key.GetId(), bus.OriginAt(key.MinionKey, 0)
	origin.Machine = key.GetMachine()
	text := value.ToProto(value.String(fmt.Sprintf("Minion %s started at %s", id, time.Now().Format(time.ANSIC))))
	for _, topic := range []bus.Topic{{"minion_start"}, {"salt", "minion", id, "start"}} {
		if _, err := f.config.Journal.StoreOnce(ctx, minionsKey(key.Address, topic[0], hello.GetInstance()), topic, minionEvent(topic, origin, text)); err != nil {
			return err
		}
	}
	startup := hello.GetStartup()
	if startup == nil {
		return nil
	}
	if function := startup.GetFun(); function != "state.highstate" && function != "state.sls" && function != "state.top" {
		return fmt.Errorf("%s asked to start with %.40q, which applies no states", id, function)
	}
	request := &pb.RunRequest{Target: id, Fun: startup.GetFun(), Args: startup.GetArgs(), Once: minionsKey(key.Address, "startup", hello.GetInstance())}
	return f.StartJob(ctx, startupUser, request, func(*pb.JobUpdate) {})
}
