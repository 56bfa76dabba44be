package manualtest

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// witness takes the failures of a check that is meant to fail.
type witness struct {
	testing.TB
	heard strings.Builder
}

func (w *witness) Error(args ...any)                 { fmt.Fprintln(&w.heard, args...) }
func (w *witness) Errorf(format string, args ...any) { w.Error(fmt.Sprintf(format, args...)) }
func (w *witness) Fatalf(format string, args ...any) { w.Fatal(fmt.Sprintf(format, args...)) }
func (w *witness) Fatal(args ...any)                 { w.Error(args...); runtime.Goexit() }

func TestAMistakeInAPageIsFound(t *testing.T) {
	t.Parallel()
	links := func(tb testing.TB, p *page) { checkLinks(tb, p, manual(tb)) }
	code := func(tb testing.TB, p *page) { checkGo(tb, p, goSources) }
	for name, c := range map[string]struct {
		page, right, wrong string
		check              func(testing.TB, *page)
		want               string
	}{
		"a flag":           {"doctor", " -m /etc", " --mapp /etc", follow, "unknown flag: --mapp"},
		"a setting":        {"files", "dev: [/srv/dev]", "dev: [/srv/test]", follow, "No matching sls"},
		"a sample":         {"jinja", "did you mean", "perhaps", follow, "it does not say"},
		"a new command":    {"master", "## The data", "```sh\nnatron key\n```\n## The data", follow, `no walk uses "natron key"`},
		"a new file":       {"master", "## The data", "```yaml\nbus_port: 1\n```\n## The data", follow, "no walk uses"},
		"a stale excuse":   {"jinja", "```jinja", "<!-- not run: hard -->\n```jinja", follow, "marked as not run"},
		"an excused block": {"chaos", "make chaos-guards ", "make chaos-gards ", checkCommands, "chaos-gards"},
		"a flag in text":   {"cluster", "--secrets-only FILE", "--secret-only FILE", checkCommands, "unknown flag"},
		"a word in text":   {"dashboard", "`natron events`", "`natron event`", checkCommands, "no such command"},
		"a link":           {"master", "(access.md)", "(acces.md)", links, "leads nowhere"},
		"an anchor":        {"master", "#stopping", "#stoping", links, "leads nowhere"},
		"Go":               {"events", "GetCloud()", "Cloud()", code, "no Go file"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, w, done := "docs/"+c.page+".md", &witness{TB: t}, make(chan struct{})
			testenv.WantText(t, sourceOf(path), c.right)
			testhost.Need(t)
			testbin.Master(t)
			go func() {
				defer close(done)
				c.check(w, parsePage(w, path, strings.Replace(sourceOf(path), c.right, c.wrong, 1)))
			}()
			<-done
			testenv.WantText(t, w.heard.String(), c.want)
		})
	}
}
