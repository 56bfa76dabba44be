// Package dashboardtest drives the dashboard in headless Chromium, which can reach nothing but loopback.
package dashboardtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

const patience = time.Minute

// Setting returns the line of a master's file that serves HTTP on a free port.
func Setting() string {
	_, port, _ := net.SplitHostPort(mastertest.FreeNodes(1)[0])
	return "http_port: " + port + "\n"
}

// Browser is one tab of a browser with a new profile.
type Browser struct {
	tb  testing.TB
	tab context.Context
}

// NewBrowser starts Chromium until the test ends, or skips the test. An exception that no script
// catches fails it, as does anything that the page's policy has to block.
func NewBrowser(tb testing.TB) *Browser {
	tb.Helper()
	program := testenv.NeedTool(tb, "chromium")
	// Chromium leaves a socket there when it is killed, for which the test's own folder has too long a name.
	scratch := testenv.Must(os.MkdirTemp("", "browser"))
	tb.Cleanup(func() { _ = os.RemoveAll(scratch) })
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.Env("TMPDIR="+scratch), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1440, 1300),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	tab, closeTab := chromedp.NewContext(allocator)
	var reading sync.WaitGroup
	tb.Cleanup(func() {
		closeTab()
		stop()
		reading.Wait()
	})
	if err := chromedp.Do(tab); err != nil {
		tb.Fatalf("starting Chromium: %v", err)
	}
	messages := chromedp.Console(tab)
	reading.Go(func() {
		for message := range messages {
			if message.Type == chromedp.ConsoleException || strings.Contains(message.URL, "/dashboard/") && strings.Contains(message.Text, "Content Security Policy") ||
				strings.Contains(message.Text, "TypeError") && !strings.Contains(message.Text, "fetch") && !strings.Contains(message.Text, "network") {
				tb.Errorf("the page complains: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	})
	return &Browser{tb, tab}
}

func try[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Run does something in the tab, and ends the test if that fails.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.tb.Helper()
	result, err := try(b, action)
	if err != nil {
		b.tb.Fatal(err)
	}
	return result
}

// Eval returns the value of an expression, or of the promise that it gives.
func Eval[T any](b *Browser, expression string) T {
	b.tb.Helper()
	return Run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Open loads a page afresh.
func (b *Browser) Open(url string) {
	b.tb.Helper()
	Run(b, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(url)))
}

// Press types keys into whatever has the focus.
func (b *Browser) Press(keys ...string) {
	b.tb.Helper()
	Run(b, chromedp.KeyEvent(strings.Join(keys, "")))
}

func matching(selector string) string {
	return "[...document.querySelectorAll(" + strconv.Quote(selector) + ")].filter((node) => node.checkVisibility())"
}

func textOf(selector string) string {
	return matching(selector) + `.map((node) => node.innerText.replace(/\s+/g, " ")).join("\n")`
}

// Text returns what the elements of a selector show, with a line for each.
func (b *Browser) Text(selector string) string {
	b.tb.Helper()
	return Eval[string](b, textOf(selector))
}

// Await waits until an expression is true, in this document or a later one.
func (b *Browser) Await(expression string) {
	b.tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		holds, err := try(b, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			b.tb.Fatalf("gave up waiting for %s (%v); the page shows:\n%s", expression, err, b.Text("body"))
		}
	}
}

// AwaitText waits until the elements of a selector show all of some texts.
func (b *Browser) AwaitText(selector string, texts ...string) {
	b.tb.Helper()
	for _, text := range texts {
		b.Await(fmt.Sprintf("%s.includes(%q)", textOf(selector), text))
	}
}

// Click waits for an element of a selector that shows a text, and clicks it.
func (b *Browser) Click(selector, text string) {
	b.tb.Helper()
	b.Await(fmt.Sprintf("%s.filter((node) => node.innerText.includes(%q)).some((node) => (node.click(), true))", matching(selector), text))
}
