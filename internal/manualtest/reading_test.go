package manualtest

import (
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

var (
	commandInText = regexp.MustCompile(`^(natron|natron-master|natron-minion|make) `)
	lowerCaseWord = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

func TestEveryCommandIsUnderstood(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		checkCommands(t, p)
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	for _, p := range pages {
		checkLinks(t, p, pages)
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	t.Parallel()
	links := readPage(t, "README.md").links
	for _, p := range manual(t) {
		if p.path != "README.md" && !slices.ContainsFunc(links, func(link snippet) bool { return link.text == p.path }) {
			t.Errorf("README.md has no link to %s", p.path)
		}
	}
}

func TestEveryGoBlockIsCodeThatIsCompiled(t *testing.T) {
	t.Parallel()
	sources := sync.OnceValue(goSources)
	for _, p := range manual(t) {
		checkGo(t, p, sources)
	}
}

func checkLinks(tb testing.TB, p *page, pages []*page) {
	for _, link := range p.links {
		address := testenv.Must(url.Parse(link.text))
		if address.IsAbs() {
			continue
		}
		target := p.path
		if address.Path != "" {
			target = path.Join(path.Dir(p.path), address.Path)
		}
		hasAnchor := func(other *page) bool {
			return other.path == target && slices.Contains(other.anchors, address.Fragment)
		}
		if _, err := os.Stat(filepath.Join(repository, target)); err != nil || address.Fragment != "" && !slices.ContainsFunc(pages, hasAnchor) {
			tb.Errorf("%s: the link %s leads nowhere", link.place, link.text)
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func goSources() (sources []string) {
	testenv.Must(0, fs.WalkDir(os.DirFS(repository), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") {
			sources = append(sources, oneLine(sourceOf(path)))
		}
		return err
	}))
	return sources
}

func checkGo(tb testing.TB, p *page, sources func() []string) {
	for _, e := range p.examples {
		if e.language != "go" || e.excuse != "" {
			continue
		}
		holdsIt := func(source string) (found bool) {
			for piece := range strings.SplitSeq(e.text, "\n\n") {
				if _, source, found = strings.Cut(source, oneLine(piece)); !found {
					break
				}
			}
			return found
		}
		if !slices.ContainsFunc(sources(), holdsIt) {
			tb.Errorf("%s: no Go file has this code", e.place)
		}
	}
}

// checkCommands has the programs parse the commands that no walk may run: those in text, and in excused blocks.
func checkCommands(tb testing.TB, p *page) {
	testhost.Need(tb)
	commands := slices.DeleteFunc(slices.Clone(p.spans), func(span snippet) bool { return !commandInText.MatchString(span.text) })
	for _, e := range p.examples {
		if e.language == "sh" && e.excuse != "" {
			commands = append(commands, e.snippet)
		}
	}
	for _, command := range commands {
		script, err := syntax.NewParser().Parse(strings.NewReader(command.text), "")
		if err != nil {
			tb.Errorf("%s: %v", command.place, err)
			continue
		}
		syntax.Walk(script, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok {
				// A word that needs a command's output is left out, with the rest of its call.
				words, _ := expand.Fields(nil, call.Args...)
				if complaint := complaintAbout(tb, words); complaint != "" {
					tb.Errorf("%s: %s: %s", command.place, command.text, complaint)
				}
			}
			return true
		})
	}
}

func complaintAbout(tb testing.TB, words []string) string {
	if len(words) == 0 {
		return ""
	}
	switch program, args := words[0], words[1:]; program {
	case "sudo":
		return complaintAbout(tb, args)
	case "make":
		return complaintOfMake(args)
	case "natron":
		return complaintOf(testbin.CLI(tb), program, args)
	case "natron-master":
		return complaintOf(testbin.Master(tb), program, args)
	case "natron-minion":
		return complaintOf(testbin.Minion(tb, arch.AMD64), program, args)
	}
	return ""
}

// complaintOfMake only reads the Makefile, since even a dry run may run a recipe.
func complaintOfMake(args []string) string {
	for _, arg := range args {
		name, _, isVariable := strings.Cut(arg, "=")
		pattern := `(?m)^(\S+ )*` + regexp.QuoteMeta(name) + `( \S+)*:`
		if isVariable {
			pattern = `\b` + regexp.QuoteMeta(name) + `\b`
		}
		if !regexp.MustCompile(pattern).MatchString(sourceOf("Makefile")) {
			return "the Makefile has no " + name
		}
	}
	return ""
}

// complaintOf asks a program for its help after the arguments, so that it parses them and does nothing.
func complaintOf(binary, program string, args []string) string {
	// Text may name a flag without its value, which then takes the first --help.
	said, err := exec.Command(binary, append(slices.Clone(args), "--help", "--help")...).CombinedOutput()
	if err != nil && !strings.Contains(string(said), `"--help"`) {
		return string(said)
	}
	if err == nil && len(args) > 0 && lowerCaseWord.MatchString(args[0]) && !strings.Contains(string(said), program+" "+args[0]) {
		return program + " has no such command"
	}
	return ""
}
