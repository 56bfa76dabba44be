package dashboard_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/web/dashboard/dashboardtest"
)

func TestBurstOfReturnsIsCountedWholeAndDrawnInPart(t *testing.T) {
	t.Parallel()
	m, names := dashboardtest.StartSeeded(t), dashboardtest.Names(10_000)
	m.AddMachines(names[:2000])
	b := browse(t, m.Client)
	m.AddPing(names)
	b.Await(`/10\D?000 ok/.test(document.querySelector("#jobs .list").innerText)`)
	b.Click("#jobs .row", "test.ping")
	b.AwaitText("#drawer", "Result of m1 True")
	if rows := dashboardtest.Eval[int](b, `document.querySelectorAll(".row").length`); rows > 200 {
		t.Errorf("the page has %d rows, and far fewer are in view", rows)
	}
	b.Press(kb.Escape, "/", "ret/m9999")
	b.AwaitText("#events .row", "ret/m9999 test.ping succeeded")

	// A page that opens afterwards counts the same.
	testenv.WantText(t, visit(t, m.Client).history(), `"total":10000,"succeeded":10000,"failed":0`)
}

func TestPageSaysThatItMissedEventsAndGoesOn(t *testing.T) {
	t.Parallel()
	m := dashboardtest.StartSeeded(t)
	b := browse(t, m.Client)
	// The page's stream may now and then read an event before it is dropped.
	testenv.Eventually(t, "the page tells of a gap", func() bool {
		m.LoseEvents()
		m.AddPing([]string{"web1"})
		return strings.Contains(b.Text("#notice"), "Some events expired")
	})
	m.AddPing([]string{"web1", "web2"})
	b.AwaitText("#jobs .row", "test.ping * 2 ok")
}
