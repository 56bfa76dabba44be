package master

import (
	"context"
	"os"

	"github.com/natron-fleet/natron/cloud"
)

func (s *services) openWorker(ctx context.Context) error {
	s.Worker = &cloud.Worker{
		Records: s.records, Drivers: s.Drivers, Secrets: s.secrets, DeployKey: s.secrets.DeployKey, Fleet: s.fleet, Minion: s.Minion,
		Master: cloud.MasterAddress{Advertise: s.Settings.Advertise, Port: s.server.Port(), CA: s.secrets.CA.PEM()},
		Environment: cloud.Environment{
			ConfigDir: s.Settings.Dir, DataDir: s.Settings.DataDir(), BusAddress: s.Address(), Getenv: os.LookupEnv, Accounts: &cloud.Accounts{Getenv: os.LookupEnv},
		},
		Log: s.Log.Named("cloud"),
	}
	return s.Worker.Serve(ctx)
}
