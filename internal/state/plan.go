package state

import "slices"

// step is the run of a state, or the dry run of it that a prereq asks for.
type step struct {
	node     *node
	forecast bool
}

// planner puts steps in order, depth first.
type planner struct {
	steps, path []step
	// done is false for the steps on the path.
	done map[step]bool
}

// plan returns the steps that these states need, each after those that it depends on.
func plan(wanted []*node) ([]step, error) {
	p := planner{done: make(map[step]bool, len(wanted))}
	for _, n := range wanted {
		if err := p.visit(step{node: n}); err != nil {
			return nil, err
		}
	}
	return p.steps, nil
}

func (p *planner) visit(s step) error {
	if done, seen := p.done[s]; done {
		return nil
	} else if seen {
		return p.cycle(s)
	}
	p.done[s], p.path = false, append(p.path, s)
	if err := p.visitRequisites(s); err != nil {
		return err
	}
	p.done[s], p.path, p.steps = true, p.path[:len(p.path)-1], append(p.steps, s)
	return nil
}

func (p *planner) visitRequisites(s step) error {
	if s.node.lost != "" {
		return nil
	}
	for _, l := range s.node.links {
		prereq := l.requisite == "prereq"
		if l.group.planned && !prereq {
			continue
		}
		for _, other := range l.group.nodes {
			// A forecast cannot wait for the states that wait for it.
			if s.forecast && slices.Contains(s.node.prerequirers, other) {
				continue
			}
			if err := p.visit(step{other, prereq}); err != nil {
				return err
			}
		}
		l.group.planned = l.group.planned || !prereq && !s.forecast
	}
	if s.forecast {
		return nil
	}
	for _, other := range s.node.prerequirers {
		if err := p.visit(step{node: other}); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) cycle(s step) error {
	text := "Recursive requisite found; remove one of these requisites:"
	for _, on := range p.path[slices.Index(p.path, s):] {
		text += "\n      " + on.node.label() + " (" + on.node.pos.String() + ") waits for"
	}
	return Errors{text + "\n      " + s.node.label()}
}

func (l *Low) label() string { return l.Module + ": " + l.ID }
