// Package metrics counts what a master or a worker does, for Prometheus.
//
// No label holds the name of a machine, a minion or a user, nor any text of a request or an error, so
// the number of series does not grow with the fleet. Counting never blocks, and reads nothing back
// from the store.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
)

// Meter holds one process's metrics. It is a cloud.Observer.
type Meter struct {
	registry *prometheus.Registry
	// functions are those that may be named in a label.
	functions *execution.Table

	jobs          *prometheus.HistogramVec
	providerCalls *prometheus.CounterVec
	providerWaits *prometheus.CounterVec
}

// New returns a Meter with the process's own metrics, and those of jobs and providers.
func New(functions *execution.Table) *Meter {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	return &Meter{
		registry: registry, functions: functions,
		jobs: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "natron_job_return_seconds", Help: "Time from a job's request to each minion's return.",
			Buckets: []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800},
		}, []string{"function"}),
		providerCalls: add.NewCounterVec(prometheus.CounterOpts{
			Name: "natron_provider_calls_total", Help: "Requests to providers' APIs. Each repeat counts.",
		}, []string{"host", "result"}),
		providerWaits: add.NewCounterVec(prometheus.CounterOpts{
			Name: "natron_provider_wait_seconds_total", Help: "Time for which requests were held back by throttling or by the rate limit.",
		}, []string{"host"}),
	}
}

// Handler serves a scrape. A figure that cannot be had is logged and left out.
func (m *Meter) Handler(log *zap.Logger) http.Handler {
	problems, _ := zap.NewStdLogAt(log, zap.WarnLevel)
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorLog: problems, ErrorHandling: promhttp.ContinueOnError})
}

// ProviderCalled implements cloud.Observer.
func (m *Meter) ProviderCalled(host string, result cloud.CallResult, heldBack time.Duration) {
	m.providerCalls.WithLabelValues(host, string(result)).Inc()
	m.providerWaits.WithLabelValues(host).Add(heldBack.Seconds())
}

// TimeJob returns what takes the updates of a job that is being asked for now, from any goroutine.
func (m *Meter) TimeJob(function string) func(*pb.JobUpdate) {
	if _, known := m.functions.Functions()[function]; !known {
		function = "other"
	}
	began, returns := time.Now(), m.jobs.WithLabelValues(function)
	return func(update *pb.JobUpdate) {
		if outcome := update.GetOutcome(); outcome != nil && outcome.GetStatus() == pb.OutcomeStatus_OUTCOME_STATUS_RETURNED {
			returns.Observe(time.Since(began).Seconds())
		}
	}
}
