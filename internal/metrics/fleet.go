package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/natron-fleet/natron/client"
)

// askTimeout is under the ten seconds that Prometheus gives a scrape.
const askTimeout = 5 * time.Second

// fleetGauges asks the master at each scrape.
type fleetGauges struct {
	master           *client.Client
	minions, backlog *prometheus.Desc
}

// WatchFleet adds the figures that all masters share.
func (m *Meter) WatchFleet(master *client.Client) {
	m.registry.MustRegister(fleetGauges{
		master:  master,
		minions: prometheus.NewDesc("natron_minions_connected", "Accepted minions that have a connection.", nil, nil),
		backlog: prometheus.NewDesc("natron_reactor_backlog_events", "Events that the reactor has not finished with.", []string{"state"}, nil),
	})
}

func (g fleetGauges) Describe(to chan<- *prometheus.Desc) {
	to <- g.minions
	to <- g.backlog
}

func (g fleetGauges) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	if connected, err := g.master.Presence(ctx); err != nil {
		to <- prometheus.NewInvalidMetric(g.minions, err)
	} else {
		to <- prometheus.MustNewConstMetric(g.minions, prometheus.GaugeValue, float64(len(connected)))
	}
	if status, err := g.master.ReactorStatus(ctx); err != nil {
		to <- prometheus.NewInvalidMetric(g.backlog, err)
	} else {
		to <- prometheus.MustNewConstMetric(g.backlog, prometheus.GaugeValue, float64(status.GetWaiting()), "waiting")
		to <- prometheus.MustNewConstMetric(g.backlog, prometheus.GaugeValue, float64(status.GetInProgress()), "in_progress")
	}
}
