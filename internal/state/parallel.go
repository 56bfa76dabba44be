package state

import (
	"context"
	"slices"

	"github.com/natron-fleet/natron/value"
)

// flight is a state that runs beside later ones.
type flight struct {
	node  *node
	shown chan *value.Map
}

// runsBeside leaves out states with guards, which share the Host.
func (r *runner) runsBeside(low *Low) bool {
	return low.Module == r.Parallel && low.isSet("parallel") && !low.isGuarded() && low.localArgument() == ""
}

func (r *runner) launch(ctx context.Context, n *node) {
	f, run, number := flight{n, make(chan *value.Map, 1)}, r.decide(ctx, n), r.announce(n.Low)
	r.flying = append(r.flying, f)
	go func() { f.shown <- r.perform(ctx, n.Low, number, run) }()
}

// land records the parallel states that have ended, waiting for the needed ones, and reports whether one stops the run.
func (r *runner) land(needed func(*node) bool) (stop bool) {
	r.flying = slices.DeleteFunc(r.flying, func(f flight) bool {
		if len(f.shown) == 0 && !needed(f.node) {
			return false
		}
		f.node.result = r.file(f.node.Low, <-f.shown)
		stop = stop || r.stopsAt(f.node.Low, f.node.result)
		return true
	})
	return stop
}

func (n *node) waitsFor(other *node) bool {
	return slices.Contains(n.prerequirers, other) || slices.ContainsFunc(n.links, func(l link) bool { return slices.Contains(l.group.nodes, other) })
}
