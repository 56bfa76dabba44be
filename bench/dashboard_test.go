package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/web/dashboard/dashboardtest"
)

const dashboardRounds = 7

// measureDashboard uses seeded fleets: each minion has a key, a machine with the events of its create,
// and one stored return, but none is connected.
func measureDashboard(b *testing.B, r *report) {
	browser := dashboardtest.NewBrowser(b)
	for _, minions := range []int{100, 10_000} {
		m, names := dashboardtest.StartSeeded(b), dashboardtest.Names(minions)
		m.AddKeys(names)
		m.AddMachines(names)
		m.AddPing(names)
		var fleet, whole, burst times
		for range dashboardRounds {
			browser.Open(testenv.Must(m.Client.DashboardLink(b.Context())).GetUrl())
			fleet = append(fleet, shownAt(browser, "#machines .row"))
			whole = append(whole, shownAt(browser, "#jobs .row"))
		}
		for jobs := range dashboardRounds {
			burst.record(func() {
				m.AddPing(names)
				browser.Await(fmt.Sprintf(`document.querySelectorAll("#jobs .row .good").length == %d`, jobs+2))
			})
		}
		r.add(timed(fmt.Sprintf("dashboard, link to machines and minions, %d", minions), fleet))
		r.add(timed(fmt.Sprintf("dashboard, link to every panel, %d", minions), whole))
		r.add(timed(fmt.Sprintf("dashboard, %d returns stored and shown", minions), burst))
		browser.Open("about:blank")
		m.Close()
	}
}

// shownAt waits for an element, and returns the time since the browser began to load the page.
func shownAt(browser *dashboardtest.Browser, selector string) time.Duration {
	browser.Await(fmt.Sprintf("document.querySelector(%q)", selector))
	return time.Duration(dashboardtest.Eval[float64](browser, "performance.now()") * float64(time.Millisecond))
}
