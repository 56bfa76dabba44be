package metrics

import (
	"slices"
	"strings"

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
			failures.WithLabelValues(machine.GetDriver(), failure.GetPhase(), causeOf(failure.GetCause())).Inc()
		}
	}
}

type kindOfFailure struct {
	cause   string
	phrases []string
}

// kindsOfFailure goes by a failure's words, mostly those of its next step, since the event has no code.
func kindsOfFailure() []kindOfFailure {
	return []kindOfFailure{
		{"cancelled", []string{"cancelled by a destroy"}},
		{"requirement", []string{"skipped, because it requires"}},
		{"minion", []string{"wait_for_minion_timeout", "wait_for_network_timeout"}},
		{"quota", []string{"a higher quota", "a higher limit"}},
		{"capacity", []string{"choose another size"}},
		{"throttled", []string{"lower api_rate_limit", "requests for this hour"}},
		{"credentials", []string{
			"check token", "check the project", "check id and key", "IAM policy", "check personal_access_token", "give the token the scope", "provider's user and password",
		}},
		{"provider", []string{"API is not answering", "no clear answer", "provider's console"}},
		{"ssh_gateway", []string{"ssh_gateway", "SSH gateway"}},
		{"ssh_host_key", []string{"host key", "ssh_host_key_check"}},
		{"ssh_unreachable", []string{"ssh_connect_timeout", "the SSH connection to"}},
		{"ssh_login", []string{"ssh_username", "key_filename", "sudo"}},
		{"script", []string{"preflight_cmds", "the script ", "inline_script", "start_action"}},
	}
}

// causeOf takes the first kind that fits.
func causeOf(words string) string {
	for _, kind := range kindsOfFailure() {
		if slices.ContainsFunc(kind.phrases, func(phrase string) bool { return strings.Contains(words, phrase) }) {
			return kind.cause
		}
	}
	return "other"
}
