package master

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/web/dashboard"
	"github.com/natron-fleet/natron/internal/web/session"
	pb "github.com/natron-fleet/natron/proto"
)

const linkLifetime = 5 * time.Minute

func (s *services) offerDashboard(context.Context) error {
	s.operations[bus.OpDashboardLink] = rpc.Unary(s.dashboardLink)
	return nil
}

func (s *services) dashboardLink(_ context.Context, user bus.Principal, _ *emptypb.Empty) (*pb.DashboardLink, error) {
	if s.web.Port == 0 {
		return nil, errors.New("the master serves no HTTP, and so no dashboard. Add this line to " + s.Settings.Dir +
			"/master on its host, and restart natron-master:\n\n    http_port: 8000\n\nIt then listens on loopback only.")
	}
	// A link must not outlast the note that it was used, which is kept as long as jobs are.
	lifetime := min(linkLifetime, cmp.Or(s.Settings.KeepJobs, linkLifetime))
	return &pb.DashboardLink{Url: s.web.URL() + dashboard.Link(s.signer(), user, lifetime), Lifetime: durationpb.New(lifetime)}, nil
}

func (s *services) mountDashboard(mux *http.ServeMux, signer *session.Signer) {
	hostName, _ := os.Hostname()
	(&dashboard.Dashboard{
		Master: append(advertisedHosts(s.Settings), hostName)[0], Installation: s.secrets.InstallationID(),
		Signer: signer, Permit: s.authoriser.Permit, Grains: s.fleet.Grains,
		Records: s.records, Keys: s.keys, Journal: s.journal, Feed: s.feed, Log: s.Log.Named("dashboard"),
	}).Mount(mux)
}
