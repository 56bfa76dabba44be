package state

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/value"
)

// notifyListeners runs the hook of each state that listens to one that has changed, once. It does so
// after failhard too, since the next run would no longer see the change.
func (r *runner) notifyListeners(ctx context.Context, g *graph) {
	var (
		listeners []*node
		heard     = map[*node][]string{}
		lost      []target
	)
	find := func(t target) *group {
		found := g.find(t)
		if len(found.nodes) == 0 {
			lost = append(lost, t)
		}
		return found
	}
	tell := func(listener *node, changed []string) {
		if len(changed) > 0 && heard[listener] == nil {
			listeners = append(listeners, listener)
		}
		heard[listener] = append(heard[listener], changed...)
	}
	for _, n := range g.nodes {
		if r.OnlyID != "" && n.result == nil {
			continue
		}
		for _, t := range targetsOf(n.arg("listen")) {
			tell(n, find(t).changed())
		}
		if n.result == nil || n.result.changes.Len() == 0 {
			continue
		}
		for _, t := range targetsOf(n.arg("listen_in")) {
			for _, listener := range find(t).nodes {
				tell(listener, []string{n.label()})
			}
		}
	}
	r.total = r.Results.Len() + len(listeners)
	for _, n := range listeners {
		shown := *n.Low
		shown.ID, shown.Function, shown.warnings = "listener_"+n.ID, "mod_watch", nil
		if r.stopsAt(&shown, r.record(ctx, &shown, func() *result { return r.apply(ctx, n.Low, heard[n], true) })) {
			break
		}
	}
	for _, t := range lost {
		shown := &Low{Module: "Listen_Error", Function: "Listen_Error", ID: "listen_" + t.name, Name: "listen_" + t.kind, args: value.NewMap()}
		r.record(ctx, shown, func() *result { return failure(fmt.Sprintf("Referenced state %s does not exist (%s)", t, t.pos)) })
	}
}
