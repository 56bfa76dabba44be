package master

import (
	"context"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/fleet"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/keys"
)

// startServices builds each part on those before it, and opens the door last.
func (m *Master) startServices(ctx context.Context, js jetstream.JetStream) error {
	store, err := keys.OpenStore(ctx, js)
	if err != nil {
		return err
	}
	journal, err := streams.OpenJournal(ctx, js)
	if err != nil {
		return err
	}
	feed, err := streams.OpenFeed(js, m.secrets.InstallationID()[:8])
	if err != nil {
		return err
	}
	records, err := cloud.OpenRecords(ctx, js)
	if err != nil {
		return err
	}
	authoriser := keys.NewAuthoriser(m.secrets, store)
	evictor := server.Evictor{Conn: m.conns[bus.AccountSystem], Admitted: authoriser.MayStay, Log: m.Log}
	minions, err := fleet.Open(ctx, fleet.Config{
		Conn: m.conns[bus.AccountFleet], Keys: store, Accepted: authoriser.Accepted, Evict: evictor.Evict, Journal: journal,
		Settings: m.Settings, Table: modules.All(), Log: m.Log,
	})
	if err != nil {
		return err
	}
	m.Worker = &cloud.Worker{
		Records: records, Drivers: m.Drivers, Secrets: m.secrets, DeployKey: m.secrets.DeployKey, Fleet: minions, Minion: m.Minion,
		Master: cloud.MasterAddress{Advertise: m.Settings.Advertise, Port: m.server.Port(), CA: m.secrets.CA.PEM()},
		Environment: cloud.Environment{
			ConfigDir: m.Settings.Dir, DataDir: m.Settings.DataDir(), BusAddress: m.Address(), Getenv: os.LookupEnv, Accounts: &cloud.Accounts{},
		},
		Log: m.Log.Named("cloud"),
	}
	planner := &cloud.Planner{ConfigDir: m.Settings.Dir, Records: records, Sealer: m.secrets, Key: minions.Key}
	operators := rpc.Service{Operations: api{fleet: minions, feed: feed, planner: planner}.operations(), Permit: authoriser.Permit, Log: m.Log}
	if err := m.Worker.Serve(ctx); err != nil {
		return err
	}
	if err := operators.Serve(ctx, m.conns[bus.AccountOps]); err != nil {
		return err
	}
	if err := evictor.Watch(ctx); err != nil {
		return err
	}
	return server.Callout{Admit: authoriser.Admit, Issuer: m.secrets.Issuer(), Log: m.Log}.Serve(ctx, m.conns[bus.AccountAuth])
}
