package master

import (
	"context"
	"net/http"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/metrics"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/web"
	"github.com/natron-fleet/natron/internal/web/api"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// openMetrics comes before the first job or call to a provider. Without HTTP, nothing is counted.
func (s *services) openMetrics() error {
	configured, err := web.ReadSettings(s.Settings)
	if err != nil || configured.Port == 0 {
		return err
	}
	meter := metrics.New(modules.All())
	s.Worker.Environment.Accounts.Observer = meter
	if s.WorkerOnly {
		mux := http.NewServeMux()
		api.MountMetrics(mux, s.apiConfig(configured))
		return s.serveHTTP(configured, mux)
	}
	s.operations[bus.OpJobRun] = rpc.Streaming(func(ctx context.Context, call *rpc.Call, request *pb.RunRequest) error {
		count := meter.TimeJob(request.GetFun())
		return s.fleet.StartJob(ctx, call.Principal, request, func(update *pb.JobUpdate) {
			count(update)
			_ = call.Answer(update)
		})
	})
	return nil
}

// meter is nil without HTTP.
func (s *services) meter() *metrics.Meter {
	meter, _ := s.Worker.Environment.Accounts.Observer.(*metrics.Meter)
	return meter
}

// measureFleet adds what every master of a cluster sees alike.
func (s *services) measureFleet() error {
	s.meter().WatchFleet(s.as(keys.Admin))
	count := s.meter().WatchLifecycle()
	_, err := s.js.Conn().Subscribe(streams.LivePrefix+bus.Pattern("salt/cloud/*").Subject(), func(message *nats.Msg) {
		if event := (&pb.Event{}); proto.Unmarshal(message.Data, event) == nil {
			count(event)
		}
	})
	return err
}
