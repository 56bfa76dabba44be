package state

import (
	"slices"
	"strings"
)

// tally counts how the targets of a requisite ended.
type tally struct {
	all, succeeded, failed int
	// changed and ran leave out those that failed.
	changed, ran int
}

func (t *tally) add(more tally) {
	*t = tally{t.all + more.all, t.succeeded + more.succeeded, t.failed + more.failed, t.changed + more.changed, t.ran + more.ran}
}

func (t *tally) count(r *result) {
	t.all++
	if r.status == failed {
		t.failed++
		return
	}
	if r.status == succeeded {
		t.succeeded++
	}
	if r.changes.Len() > 0 {
		t.changed++
	}
	if !r.notRun {
		t.ran++
	}
}

// seen returns the result of a target that this requisite goes by, if there is one yet.
func (l link) seen(n *node) *result {
	if l.requisite == "prereq" {
		return n.forecast
	}
	return n.result
}

func (l link) tally() (t tally) {
	if l.group.final != nil && l.requisite != "prereq" {
		return *l.group.final
	}
	for _, n := range l.group.nodes {
		if r := l.seen(n); r != nil {
			t.count(r)
		}
	}
	if t.all == len(l.group.nodes) && l.requisite != "prereq" {
		l.group.final = &t
	}
	return t
}

func (n *node) tally(requisites ...string) (t tally) {
	for _, l := range n.links {
		if slices.Contains(requisites, l.requisite) {
			t.add(l.tally())
		}
	}
	return t
}

// heldBack returns the result of a state that its requisites keep from running, or nil.
func (n *node) heldBack() *result {
	if n.lost != "" {
		return failure("The following requisites were not found:\n" + n.lost)
	}
	if n.requisiteFailed() {
		return failure("One or more requisite failed: " + strings.Join(n.failedRequisites(), ", "))
	}
	if prereq := n.tally("prereq"); prereq.all > 0 && prereq.succeeded == prereq.all {
		return &result{comment: "No changes detected"}
	}
	// As in Salt, a change that is pending in a dry run counts as a possible failure.
	anyOf, allOf := n.tally("onfail", "onfail_any"), n.tally("onfail_all")
	if anyOf.all > 0 && anyOf.succeeded == anyOf.all || allOf.succeeded > 0 {
		return &result{comment: "State was not run because onfail req did not change", notRun: true}
	}
	if onchanges := n.tally("onchanges", "onchanges_any"); onchanges.all > 0 && onchanges.changed == 0 {
		return &result{comment: "State was not run because none of the onchanges reqs changed", notRun: true}
	}
	return nil
}

func (n *node) requisiteFailed() bool {
	requireAny, watchAny, onchangesAny := n.tally("require_any"), n.tally("watch_any"), n.tally("onchanges_any")
	return n.tally("require", "watch", "onchanges", "prereq").failed > 0 ||
		requireAny.failed > 0 && requireAny.ran == 0 ||
		watchAny.failed > 0 && watchAny.ran == 0 ||
		onchangesAny.failed > 0 && onchangesAny.changed == 0 ||
		slices.ContainsFunc(n.prerequirers, func(other *node) bool { return other.result.isFailure() })
}

func (n *node) failedRequisites() (names []string) {
	note := func(other *node, r *result) {
		if r.isFailure() {
			names = append(names, other.SLS+"."+other.ID)
		}
	}
	for _, l := range n.links {
		if !strings.HasPrefix(l.requisite, "onfail") {
			for _, other := range l.group.nodes {
				note(other, l.seen(other))
			}
		}
	}
	for _, other := range n.prerequirers {
		note(other, other.result)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// required returns the names of one module's states that this one requires or watches.
func (n *node) required(module string) (names []string) {
	for _, l := range n.links {
		if !strings.HasPrefix(l.requisite, "require") && !strings.HasPrefix(l.requisite, "watch") {
			continue
		}
		for _, other := range l.group.nodes {
			if other.Module == module {
				names = append(names, other.Name)
			}
		}
	}
	return names
}

// watchedChanges returns the watched targets in which a state has changed.
func (n *node) watchedChanges() (triggers []*group) {
	for _, l := range n.links {
		if strings.HasPrefix(l.requisite, "watch") && l.tally().changed > 0 {
			triggers = append(triggers, l.group)
		}
	}
	return triggers
}

func (n *node) hasChanges() bool { return n.result != nil && n.result.changes.Len() > 0 }
