package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// WatchLifecycle adds the metrics of machines. It returns what takes each salt/cloud event, in order
// and from one goroutine.
func (m *Meter) WatchLifecycle() func(*pb.Event) {
	add := promauto.With(m.registry)
	phases := add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "natron_cloud_phase_seconds", Help: "Time that machines spent in a phase.",
		Buckets: []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1800},
	}, []string{"driver", "phase"})
	ends := add.NewCounterVec(prometheus.CounterOpts{
		Name: "natron_cloud_operations_total", Help: "Creates, adoptions and destroys, by how they ended.",
	}, []string{"driver", "result"})
	failures := add.NewCounterVec(prometheus.CounterOpts{
		Name: "natron_cloud_failures_total", Help: "Operations that failed.",
	}, []string{"driver", "phase", "cause"})
	// underWay has the last event of each machine whose operation has not ended.
	underWay := map[string]*pb.Event{}
	return func(event *pb.Event) {
		machine, phase := event.GetCloud(), bus.PhaseOf(event)
		if phase == pb.Phase_PHASE_UNSPECIFIED {
			return
		}
		if last := underWay[machine.GetName()]; last != nil && last.GetCloud().GetOperation() == machine.GetOperation() {
			// The stamps may come from the clocks of two hosts.
			spent := max(event.GetStamp().AsTime().Sub(last.GetStamp().AsTime()), 0)
			phases.WithLabelValues(machine.GetDriver(), bus.PhaseName(bus.PhaseOf(last))).Observe(spent.Seconds())
		}
		if !bus.Final(phase) {
			underWay[machine.GetName()] = event
			return
		}
		delete(underWay, machine.GetName())
		ends.WithLabelValues(machine.GetDriver(), bus.PhaseName(phase)).Inc()
		if failure := machine.GetFailure(); phase == pb.Phase_PHASE_FAILED {
			// An earlier release's worker gives no code.
			failures.WithLabelValues(machine.GetDriver(), failure.GetPhase(), cmp.Or(failure.GetCode(), "other")).Inc()
		}
	}
}
