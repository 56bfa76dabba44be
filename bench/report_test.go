package bench

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
)

type report struct {
	rows  []row
	notes []string
}

// row is one figure. met counts only where there is a goal.
type row struct {
	what, natron, peer, ratio, goal string
	met                             bool
}

func (r *report) add(one row) { r.rows = append(r.rows, one) }

func (r *report) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *report) print(to io.Writer) {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nMeasure\tNatron\tPeer\tPeer / Natron\tGoal\tResult")
	for _, one := range r.rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", one.what, one.natron, cmp.Or(one.peer, "-"), cmp.Or(one.ratio, "-"), cmp.Or(one.goal, "-"), one.result())
	}
	table.Flush()
	fmt.Fprintf(to, "\n%s\n\n", strings.Join(append(r.notes, "Times are medians."), "\n"))
}

func (one row) result() string {
	switch {
	case one.goal == "":
		return "-"
	case one.met:
		return "met"
	}
	return "MISSED"
}

// timed returns the row for Natron's times.
func timed(what string, natron times) row { return row{what: what, natron: natron.String()} }

// beside adds a peer, if it was measured. A factor other than 0 is how many times faster Natron should be.
func (one row) beside(name string, peer, natron times, factor float64) row {
	if len(peer) == 0 {
		one.peer = name + " not measured"
		return one
	}
	ratio := peer.over(natron)
	one.peer, one.ratio = name+" "+peer.String(), fmt.Sprintf("%.2fx", ratio)
	if factor != 0 {
		one.goal, one.met = fmt.Sprintf("%gx or more", factor), ratio >= factor
	}
	return one
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
