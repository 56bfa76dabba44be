package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/web/dashboard/dashboardtest"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestPageFollowsAMapWithOneFailure(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	f := startFleet(t, &stubcloud.Cloud{Before: func(ctx context.Context, call, machine string) error {
		if call == "boot" {
			select {
			case <-release:
			case <-ctx.Done():
			}
			if machine == "db1" {
				return errors.New("the zone has no room for this size")
			}
		}
		return nil
	}})
	b := browse(t, f.Client)
	b.AwaitText(".empty", "natron cloud -m", "natron cloud -p", "natron exec", "natron key --token")

	testenv.Must(f.Client.Apply(t.Context(), &pb.CloudRequest{
		Goal: pb.Goal_GOAL_CREATE, Parallel: true, Map: &pb.MapFile{Name: "fleet.map", Text: []byte("bare: [web1, web2, db1]\n")},
	}))
	b.AwaitText("#timeline .row", "web1 requesting", "web2 requesting", "db1 requesting")
	b.AwaitText("#totals", "Under way 3")
	b.AwaitText("#machines .row", "web1 requesting sky")
	// The bars move although nothing happens.
	const bar = `document.querySelector("#timeline .row .requesting").style.width`
	b.Await(fmt.Sprintf("%s != %q", bar, dashboardtest.Eval[string](b, bar)))

	close(release)
	b.AwaitText("#timeline .row", "web1 created", "web2 created", "db1 failed")
	equal(t, "the bars", dashboardtest.Eval[string](b, `[...document.querySelectorAll("#timeline .row")].map((row) =>
		[row.firstChild.textContent, ...[...row.querySelectorAll(".bar")].filter((bar) => bar.offsetWidth).map((bar) => bar.dataset.phase + (bar.matches(".broken") ? "!" : ""))].join(" ")
	).sort().join(", ")`), "db1 creating requesting!, web1 creating requesting, web2 creating requesting")
	b.AwaitText("#failures", "db1 failed while requesting", "the zone has no room for this size", "Still exists volume", "natron cloud -d db1")
	b.AwaitText("#facets", "sky 3", "created 2", "failed 1")
	b.Click("#facets button", "failed")
	equal(t, "the failed machines", b.Text("#machines .row .name"), "db1")

	testenv.Must(f.Client.Destroy(t.Context(), "db1"))
	b.AwaitText("#totals", "Machines 2 Under way 0 Failed 0")
	equal(t, "the machines and failures that are left", b.Text("#machines .row .name, .failure"), "web1\nweb2")
}

func TestMarkupShowsAsText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=document.title=1><b>bold</b>`
	f := startFleet(t, &stubcloud.Cloud{Before: func(context.Context, string, string) error { return errors.New(markup) }})
	minion := mastertest.NewMinion("web1")
	minion.Options.Branch("grains").Set("motto", value.String(markup))
	f.join(minion)
	b := browse(t, f.Client)
	shown := func(selector string) {
		t.Helper()
		b.AwaitText(selector, markup)
		equal(t, "elements made from data", dashboardtest.Eval[int](b, `document.querySelectorAll("b, img:not(h1 img)").length`), 0)
		b.Press(kb.Escape)
	}

	b.Click("#minions .row", "web1")
	shown("#drawer pre")
	f.exec("web1", "event.send", "myco/"+markup, "note="+markup)
	shown("#events .row .mono")
	b.Click("#events .row", "myco/")
	shown("#drawer pre")
	f.exec("web1", "test.echo", markup)
	b.Click("#jobs .row", "test.echo")
	shown("#drawer .result .result .result pre")
	f.exec("web1", "state.single", "test.fail_without_changes", "name="+markup)
	b.Click("#jobs .row", "state.single")
	shown("#drawer .states summary")
	_, _ = f.Client.Create(t.Context(), "bare", nil, "box1") // It fails.
	shown("#failures .cause")
	equal(t, "the browser takes markup from a script", dashboardtest.Eval[string](b, `try { document.body.innerHTML = "<b>"; "yes" } catch { "no" }`), "no")
}

func TestKeyboardReachesEveryPanelAndItsDetails(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprint("box", i+1))
	}
	f.create(names...)
	f.join(mastertest.NewMinion("web1"))
	f.knock("stranger1")
	f.exec("web1", "state.single", "test.succeed_with_changes", "name=motd")
	b := browse(t, f.Client)
	tabTo := func(selector string) {
		t.Helper()
		for range 20 {
			b.Press(kb.Tab)
			if fault := dashboardtest.Eval[string](b, `((node) => {
				const marked = document.getElementById(node.getAttribute("aria-activedescendant")) ?? node;
				const named = node.ariaLabel || node.getAttribute("aria-labelledby") || node.matches("button, summary") && node.innerText;
				return named && getComputedStyle(marked).outlineStyle == "solid" ? "" : node.outerHTML.slice(0, 200);
			})(document.activeElement)`); fault != "" {
				t.Fatalf("no name or no visible focus: %s", fault)
			}
			if dashboardtest.Eval[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
				return
			}
		}
		t.Fatalf("Tab does not reach %s", selector)
	}
	opens := func(texts ...string) {
		t.Helper()
		b.Press(kb.Enter)
		b.AwaitText("#drawer", texts...)
	}

	tabTo("#theme")
	const background = "getComputedStyle(document.body).backgroundColor"
	b.Press(kb.Enter)
	light := dashboardtest.Eval[string](b, background)
	b.Press(kb.Enter)
	equal(t, "the dark theme looks like the light one", dashboardtest.Eval[string](b, background) == light, false)

	tabTo("#timeline .list")
	opens("Phase created", "requesting")
	b.Press(kb.Escape)
	tabTo("#jobs .list")
	opens("1 changed", "motd")
	tabTo("#drawer summary")
	opens("Success!")
	b.Press(kb.Escape)
	tabTo("#machines .list")
	b.Press(kb.End, kb.ArrowUp)
	opens("box29", "sky (stub)")
	b.Press(kb.Escape)
	tabTo("#minions .list")
	opens("cpuarch")
	b.Press(kb.Escape)
	tabTo("#keys .list")
	opens("natron key -a stranger1")
	b.Press(kb.Escape, "/", "cloud/box7/*ing -requesting")
	equal(t, "the filtered events", b.Text("#events .row .mono"), "salt/cloud/box7/creating")
	tabTo("#events .list")
	opens("name: box7")

	b.Press(kb.Escape)
	dashboardtest.Run(b, chromedp.EmulateViewport(375, 700))
	equal(t, "the width on a phone", dashboardtest.Eval[bool](b, "document.documentElement.scrollWidth <= 375"), true)
}

func TestPageSaysThatItLostTheMasterAndRecovers(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	stop := f.join(mastertest.NewMinion("web1"))
	b := browse(t, f.Client)
	b.AwaitText("#minions .row", "web1 up")
	stop()
	b.AwaitText("#minions .row", "web1 down")
	f.Close()
	b.AwaitText("#notice", "Lost the master")
	equal(t, "the link", b.Text("#link"), "Offline")

	f.Master = mastertest.Resume(t, f.Settings.Dir, f.cloud.Kind("stub"))
	f.create("box1")
	b.AwaitText("#notice", "out of reach")
	b.AwaitText("#events", "salt/cloud/box1/created", "salt/minion/web1/start")
	equal(t, "the link and the machines", b.Text("#link, #machines .row .name"), "Live\nbox1")
}

func TestResultThatIsStoredInPiecesIsShownAndCut(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	f.join(mastertest.NewMinion("web1"))
	job, v := "?kind=job&id=web1&jid="+f.exec("web1", "cmd.run", "seq 200000"), visit(t, f.Client)
	testenv.WantText(t, v.read("data/job"+job), "seq 200000", "a large result")
	result := v.read("data/result" + job)
	testenv.WantText(t, result, `"1\n2\n3\n`, `\n40000\n`, "…")
	equal(t, "it has the end", strings.Contains(result, "199999"), false)
}

func TestOrchestrationIsListedWithItsStates(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	b := browse(t, f.Client)
	testenv.Must(f.Client.Runner(t.Context(), client.MasterCall{Function: "state.orchestrate", Args: value.Strings([]string{"rollout"})}))
	b.AwaitText("#jobs .row", "runner.state.orchestrate master 1 of 1 failed")
	b.Click("#jobs .row", "orchestrate")
	b.AwaitText("#drawer", "- rollout", "master failed 1 failed, 1 changed", "changed first", "failed second")
}
