package outline

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// maxVariants bounds the forms that one line or value is followed in.
	maxVariants = 8
	// maxLine is far more of a line than its key and a short value take.
	maxLine = 4096
)

// line is one form that a line of output may take.
type line struct {
	Place
	text string
	// order counts from the first word, since a line that one branch leaves open ends after those of the next.
	order int
	ended bool
}

// page collects output. Branches within a line give it several forms.
type page struct {
	lines []*line
	open  []*line
	words int
}

func newPage() *page { return &page{open: []*line{{}}} }

// write adds a template's own text, which begins at a place.
func (p *page) write(text string, at Place) {
	for part := range strings.Lines(text) {
		part, ends := strings.CutSuffix(part, "\n")
		if p.add([]string{part}, at); ends {
			p.endLine()
			at.Line++
		}
	}
}

// add continues the open line with any one of some texts.
func (p *page) add(texts []string, at Place) {
	if len(texts)*len(p.open) > maxVariants && len(texts) > 1 {
		texts = []string{Hole}
	}
	p.words++
	var longer []*line
	for _, before := range p.open {
		for _, text := range texts {
			if text == "" || len(before.text) > maxLine {
				longer = append(longer, before)
				continue
			}
			next := &line{Place: before.Place, text: before.text + text, order: before.order}
			if next.order == 0 && strings.TrimSpace(text) != "" {
				next.Line, next.order = at.Line, p.words
			}
			if strings.TrimSpace(text) != "" {
				next.Reach = max(next.Reach, at.Reach)
			}
			longer = append(longer, next)
		}
	}
	p.open = longer
}

// beganBefore reports whether the open line has words from an earlier line of the template.
func (p *page) beganBefore(number int) bool {
	return slices.ContainsFunc(p.open, func(l *line) bool { return l.order > 0 && l.Line < number })
}

func (p *page) endLine() {
	for _, l := range p.open {
		if l.order > 0 && !l.ended {
			l.ended, p.lines = true, append(p.lines, l)
		}
	}
	p.open = []*line{{}}
}

// either runs each way from the same start, and goes on from the ends of all.
func (p *page) either(ways ...func()) {
	start := p.open
	var ends []*line
	for _, way := range ways {
		p.open = start
		way()
		for _, l := range p.open {
			switch {
			case slices.ContainsFunc(ends, func(other *line) bool { return other == l || other.order == l.order && other.text == l.text }):
			case len(ends) < maxVariants:
				ends = append(ends, l)
			case l.order > 0 && !l.ended:
				// Whatever follows on this line is lost to it.
				l.ended, p.lines = true, append(p.lines, l)
			}
		}
	}
	p.open = ends
}

func (p *page) finish() []*line {
	p.endLine()
	slices.SortStableFunc(p.lines, func(a, b *line) int { return cmp.Compare(a.order, b.order) })
	return p.lines
}
