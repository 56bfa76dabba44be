package master

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fleet"
	"github.com/natron-fleet/natron/internal/metrics"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/web"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// services are the parts of a running master.
type services struct {
	*Master
	js                  jetstream.JetStream
	keysBucket, reports *streams.Bucket
	keys                *keys.Store
	journal             *streams.Journal
	feed                *streams.Feed
	records             *cloud.Records
	gate                *keys.Gate
	authoriser          *keys.Authoriser
	evictor             server.Evictor
	fleet               *fleet.Fleet
	planner             *cloud.Planner
	web                 web.Settings
	// table has the minion's functions, which templates on the master use too.
	table *execution.Table
	// meter is nil without HTTP.
	meter *metrics.Meter
	// epoch names the restore that made the stores, if one did.
	epoch string
	// operations is what operators can ask for. Each part adds its own, and leaves the others' alone.
	operations map[string]rpc.Handler
}

// startServices builds each part on those before it. What acts by itself starts once the door is open.
func (m *Master) startServices(ctx context.Context, js jetstream.JetStream) error {
	s := &services{Master: m, js: js, table: modules.All(), operations: map[string]rpc.Handler{}}
	for _, start := range []func(context.Context) error{
		s.openStores, s.openGate, s.openAccess, s.openFleet, s.openMetrics, s.openWorker, s.offerCloud, s.offerHeld, s.offerKeys, s.offerEvents, s.offerRunners, s.offerMine,
		s.offerDoctor, s.offerDashboard,
	} {
		if err := start(ctx); err != nil {
			return err
		}
	}
	if m.drain = s.drain; m.WorkerOnly {
		return s.serveMetricsAlone()
	}
	react, err := s.prepareReactor(ctx)
	if err != nil {
		return err
	}
	acting, stopActing := context.WithCancel(ctx)
	s.door.stopActing = stopActing
	if err := s.openDoor(ctx); err != nil {
		return err
	}
	for _, start := range []func(context.Context) error{react, s.startSchedule, s.startPresence, s.startSweep, s.startHTTP} {
		if err := start(acting); err != nil {
			return err
		}
	}
	return nil
}

// as returns a client that acts for a principal, with its rights.
func (s *services) as(principal bus.Principal) *client.Client {
	return client.Over(s.conns[bus.AccountOps], principal)
}

func (s *services) openStores(ctx context.Context) (err error) {
	if s.keysBucket, err = streams.OpenBucket(ctx, s.js, streams.KeysBucket); err != nil {
		return err
	}
	if s.reports, err = streams.OpenBucket(ctx, s.js, streams.ReportsBucket); err != nil {
		return err
	}
	if s.keys, err = keys.OpenStore(ctx, s.keysBucket); err != nil {
		return err
	}
	if s.epoch, err = streams.Epoch(ctx, s.keysBucket); err != nil {
		return err
	}
	if s.journal, err = streams.OpenJournal(ctx, s.js, s.publishLive); err != nil {
		return err
	}
	s.journal.SetEpoch(s.epoch)
	if s.feed, err = streams.OpenFeed(ctx, s.js, cmp.Or(s.epoch, s.secrets.InstallationID()[:8])); err != nil {
		return err
	}
	s.records, err = cloud.OpenRecords(ctx, s.js)
	return err
}

func (s *services) openFleet(ctx context.Context) (err error) {
	s.fleet, err = fleet.Open(ctx, fleet.Config{
		Conn: s.conns[bus.AccountFleet], Keys: s.keys, Evict: s.evictor.Evict, Journal: s.journal, Reports: s.reports,
		Clustered: s.clustered(), Passive: s.WorkerOnly, Intake: &s.door.others,
		Settings: s.Settings, Table: s.table, Minion: s.Minion, Log: s.Log,
	})
	s.operations[bus.OpJobRun] = s.ifRoomForJob(rpc.Streaming(s.runJob))
	s.operations[bus.OpJobMatch] = rpc.Unary(s.fleet.Match)
	s.operations[bus.OpJobCheck] = rpc.Unary(s.fleet.CheckJob)
	s.operations[bus.OpJobPiece] = rpc.Unary(s.fleet.Piece)
	return err
}

func (s *services) openDoor(ctx context.Context) error {
	// A request may follow straight on one that another master served.
	catchUp := func(ctx context.Context) error { return errors.Join(s.keysBucket.Sync(ctx), s.reports.Sync(ctx)) }
	operators := rpc.Service{
		Operations: s.door.guardAll(s.operations), Prepare: catchUp, Permit: s.authoriser.Permit, Limit: s.authoriser.Limit, Intake: &s.door.operators, Log: s.Log,
	}
	if err := operators.Serve(ctx, s.conns[bus.AccountOps]); err != nil {
		return err
	}
	if err := s.evictor.Watch(ctx); err != nil {
		return err
	}
	defer s.admit()
	return server.Callout{Admit: s.authoriser.Admit, Issuer: s.secrets.Issuer(), Intake: &s.door.others, Log: s.Log}.Serve(ctx, s.conns[bus.AccountAuth])
}

func (s *services) runJob(ctx context.Context, call *rpc.Call, request *pb.RunRequest) error {
	count := func(*pb.JobUpdate) {}
	if s.meter != nil {
		count = s.meter.TimeJob(request.GetFun())
	}
	// A caller that has gone loses nothing: the returns are stored.
	return s.fleet.StartJob(ctx, call.Principal, request, func(update *pb.JobUpdate) {
		count(update)
		_ = call.Answer(update)
	})
}
