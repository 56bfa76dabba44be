package state

import (
	"context"
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/value"
)

// notifyListeners runs the hook of each state that listens to one that has changed, once. It does so
// after failhard too, since the next run would no longer see the change.
func (r *runner) notifyListeners(ctx context.Context, g *graph) {
	var (
		listeners []*node
		heard     = map[*node][]*group{}
		changed   = map[*group]bool{}
		lost      []target
	)
	find := func(t target) *group {
		found := g.find(t)
		if len(found.nodes) == 0 {
			lost = append(lost, t)
		}
		return found
	}
	tell := func(listener *node, of *group) {
		if _, known := changed[of]; !known {
			changed[of] = slices.ContainsFunc(of.nodes, (*node).hasChanges)
		}
		if !changed[of] {
			return
		}
		if heard[listener] == nil {
			listeners = append(listeners, listener)
		}
		heard[listener] = append(heard[listener], of)
	}
	for _, n := range g.nodes {
		if r.OnlyID != "" && n.result == nil {
			continue
		}
		for _, t := range targetsOf(n.arg("listen")) {
			tell(n, find(t))
		}
		if !n.hasChanges() {
			continue
		}
		for _, t := range targetsOf(n.arg("listen_in")) {
			for _, listener := range find(t).nodes {
				tell(listener, &group{nodes: []*node{n}})
			}
		}
	}
	r.total = r.Results.Len() + len(listeners)
	for _, n := range listeners {
		shown := *n.Low
		shown.ID, shown.Function, shown.warnings = "listener_"+n.ID, "mod_watch", nil
		if r.stopsAt(&shown, r.record(ctx, &shown, r.apply(ctx, n, heard[n], true))) {
			break
		}
	}
	for _, t := range lost {
		shown := &Low{Module: "Listen_Error", Function: "Listen_Error", ID: "listen_" + t.name, Name: "listen_" + t.kind, args: value.NewMap()}
		r.record(ctx, shown, settled(failure(fmt.Sprintf("Referenced state %s does not exist (%s)", t, t.pos))))
	}
}
