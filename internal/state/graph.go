package state

import (
	"strings"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/state/written"
)

// node is a state with its requisites resolved.
type node struct {
	*Low
	links []link
	// lost lists the targets that match nothing, in Salt's layout.
	lost string
	// prerequirers have a prereq on this state.
	prerequirers []*node
	// forecast is the result of the dry run that they ask for.
	result, forecast *result
}

// link is one target of one requisite.
type link struct {
	requisite string
	group     *group
}

// group is the states that a target matches. All who name that target share it, so that a thousand
// states that require one large SLS cost no more than a thousand that require one state.
type group struct {
	nodes   []*node
	planned bool
	// final is set once all the states have run.
	final *tally
}

type graph struct {
	nodes  []*node
	groups map[[2]string]*group
	globs  map[[2]string]*group
}

func newGraph(lows []*Low) *graph {
	g := &graph{groups: make(map[[2]string]*group, 2*len(lows)), globs: map[[2]string]*group{}}
	for _, low := range lows {
		n := &node{Low: low}
		g.nodes = append(g.nodes, n)
		for _, key := range [][2]string{{"sls", n.SLS}, {"", n.ID}, {"", n.Name}, {n.Module, n.ID}, {n.Module, n.Name}} {
			if found := g.groups[key]; found == nil {
				g.groups[key] = &group{nodes: []*node{n}}
			} else if found.nodes[len(found.nodes)-1] != n {
				found.nodes = append(found.nodes, n)
			}
		}
	}
	for _, n := range g.nodes {
		for _, requisite := range written.OrderingRequisites() {
			g.link(n, requisite)
		}
	}
	return g
}

func (g *graph) link(n *node, requisite string) {
	lost := ""
	for _, t := range targetsOf(n.arg(requisite)) {
		found := g.find(t)
		if len(found.nodes) == 0 {
			lost += strings.Repeat(" ", 23) + t.String() + "\n"
		}
		n.links = append(n.links, link{requisite, found})
		if requisite == "prereq" {
			for _, other := range found.nodes {
				other.prerequirers = append(other.prerequirers, n)
			}
		}
	}
	if lost != "" {
		n.lost += strings.Repeat(" ", 19) + requisite + ":\n" + lost
	}
}

func (g *graph) find(t target) *group {
	if t.kind, _, _ = strings.Cut(t.kind, "."); t.kind == "id" {
		t.kind = ""
	}
	key := [2]string{t.kind, t.name}
	// A name such as `[ -e file ]` means its own state, although it reads as a glob.
	if found, ok := g.groups[key]; ok {
		return found
	} else if !glob.IsPattern(t.name) {
		return &group{}
	}
	found, ok := g.globs[key]
	if !ok {
		found = &group{}
		for _, n := range g.nodes {
			if t.matches(n.Module, n.SLS, n.ID, n.Name) {
				found.nodes = append(found.nodes, n)
			}
		}
		g.globs[key] = found
	}
	return found
}
