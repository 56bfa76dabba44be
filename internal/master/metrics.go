package master

import (
	"context"
	"net/http"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/metrics"
	"github.com/natron-fleet/natron/internal/web"
	"github.com/natron-fleet/natron/internal/web/api"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// openMetrics comes before the first job or call to a provider. Without HTTP, nothing is counted.
func (s *services) openMetrics(context.Context) (err error) {
	if s.web, err = web.ReadSettings(s.Settings); err == nil && s.web.Port != 0 {
		s.meter = metrics.New(s.table)
	}
	return err
}

// serveMetricsAlone is the HTTP of a worker.
func (s *services) serveMetricsAlone() error {
	if s.meter == nil {
		return nil
	}
	mux := http.NewServeMux()
	api.MountMetrics(mux, s.apiConfig())
	return s.serveHTTP(mux)
}

// measureFleet adds what every master of a cluster sees alike.
func (s *services) measureFleet() error {
	s.meter.WatchFleet(s.as(keys.Admin))
	count := s.meter.WatchLifecycle()
	_, err := s.js.Conn().Subscribe(streams.LivePrefix+bus.Pattern("salt/cloud/*").Subject(), func(message *nats.Msg) {
		if event := (&pb.Event{}); proto.Unmarshal(message.Data, event) == nil {
			count(event)
		}
	})
	return err
}
