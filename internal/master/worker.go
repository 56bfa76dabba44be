package master

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/settings"
)

func (s *services) openWorker(ctx context.Context) error {
	loopbackOnly := s.Settings.Interface == "localhost" || net.ParseIP(s.Settings.Interface).IsLoopback()
	var sharing *cloud.Sharing
	if s.clustered() {
		sharing = &cloud.Sharing{Providers: s.Settings.WorkerProviders}
	}
	s.Worker = &cloud.Worker{
		Records: s.records, Drivers: s.Drivers, Secrets: s.secrets, DeployKey: s.secrets.DeployKey, Fleet: s.fleet, Minion: s.Minion,
		Master: cloud.MasterAddress{Advertise: s.Settings.Advertise, Port: s.port, Nodes: s.Settings.BusURLs, LoopbackOnly: loopbackOnly, CA: s.secrets.CA.PEM()},
		Environment: cloud.Environment{
			ConfigDir: s.Settings.Dir, DataDir: s.Settings.DataDir(), BusAddress: s.Address(), Getenv: os.LookupEnv, Accounts: &cloud.Accounts{Getenv: os.LookupEnv},
		},
		Sharing: sharing, Intake: &s.door.others, Dial: masterDialer(loopbackOnly), Log: s.Log.Named("cloud"),
	}
	if s.meter != nil {
		s.Worker.Environment.Accounts.Observer = s.meter
	}
	return s.Worker.Serve(ctx)
}

// masterDialer keeps a master that is confined to loopback from looking for itself anywhere else.
func masterDialer(loopbackOnly bool) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if loopbackOnly && !settings.IsLoopback(address) {
			return nil, errors.New("the master listens only on loopback, so that address was not tried")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}
