package manualtest

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// terminal is a user's shell on a test host. Variables and the working folder last from one command to the next.
type terminal struct {
	*walk
	host *testhost.Host
	user string
}

// outcome is what a command has printed so far, on both streams, and its exit code.
type outcome struct {
	at   terminal
	from snippet
	file string
	code int
}

func (t terminal) home() string {
	if t.user == "root" {
		return "/root"
	}
	return "/home/" + t.user
}

// configFolder is the default one.
func (t terminal) configFolder() string {
	if t.user == "root" {
		return "/etc/natron"
	}
	return t.home() + "/.config/natron"
}

// try types a command, says yes to its prompt, and takes whatever comes of it.
func (t terminal) try(command snippet) outcome {
	t.tb.Helper()
	t.commands++
	result := outcome{at: t, from: command, file: fmt.Sprintf("/tmp/said-%03d", t.commands)}
	// The programs are copied in already, and the host has no Go.
	script := `[ ! -e ~/.session ] || . ~/.session
		trap '{ export -p; echo "cd $PWD"; } >~/.session' EXIT
		make() { command make -o build "$@"; }
		set -e
		` + t.replacer().Replace(command.text)
	status := t.host.Run(t.tb, fmt.Sprintf(
		`cd %[1]s; echo y | HOME=%[1]s USER=%[2]s timeout --foreground 180 setpriv --reuid %[2]s --regid %[2]s --init-groups sh -c %[3]s >>%[4]s 2>&1 || echo $?`,
		t.home(), t.user, shellescape.Quote(script), result.file))
	_, _ = fmt.Sscan(status, &result.code) // nothing is printed for 0
	return result
}

// sh types a command of the walk's own, which must succeed.
func (t terminal) sh(command string) outcome {
	t.tb.Helper()
	return t.try(snippet{"the walk", command}).exits(0)
}

// slip types a command of the walk's own, which must fail.
func (t terminal) slip(code int, command string) outcome {
	t.tb.Helper()
	return t.try(snippet{"the walk", command}).exits(code)
}

// await repeats a command of the walk's own until it succeeds.
func (t terminal) await(command string) outcome {
	t.tb.Helper()
	return t.sh("until " + command + "; do sleep 0.1; done")
}

// run types the page's next command with a fragment in it, after those before it in its block. All must succeed.
func (t terminal) run(fragment string) (last outcome) {
	t.tb.Helper()
	wanted := t.next(fragment)
	for _, e := range t.page.examples[:slices.Index(t.page.examples, wanted)+1] {
		if e.block == wanted.block && !e.used {
			e.used = true
			last = t.try(e.snippet).exits(0)
		}
	}
	return last
}

// start types one of the page's commands that does not end by itself.
func (t terminal) start(fragment string) outcome {
	t.tb.Helper()
	command := t.take(fragment)
	command.text += " &"
	return t.try(command)
}

// save writes the page's next file with a fragment in it, and those before it in its block, where their headings say.
func (t terminal) save(fragment string) {
	t.tb.Helper()
	wanted := t.next(fragment)
	for _, e := range t.page.examples[:slices.Index(t.page.examples, wanted)+1] {
		if e.block == wanted.block && !e.used {
			e.used = true
			t.write(e.file, e.text)
		}
	}
}

// write writes a file of the user's. A relative path starts at the configuration folder.
func (t terminal) write(file, text string) {
	t.tb.Helper()
	if !path.IsAbs(file) {
		file = path.Join(t.configFolder(), file)
	}
	t.sh(fmt.Sprintf("mkdir -p %s; umask 077; printf %%s %s >%s", path.Dir(file), shellescape.Quote(t.replacer().Replace(text)), file))
}

// copyIn copies a file of this machine's to the host.
func (t terminal) copyIn(from, to string, perm fs.FileMode) {
	t.tb.Helper()
	file := testenv.Must(os.Open(from))
	defer file.Close()
	t.host.Put(t.tb, to, perm, file)
}

func (o outcome) text() string { return o.at.host.Run(o.at.tb, "cat "+o.file) }

func (o outcome) fail(format string, args ...any) {
	o.at.tb.Helper()
	o.at.tb.Fatalf("%s: %s\n$ %s\n%s", o.from.place, fmt.Sprintf(format, args...), o.from.text, o.text())
}

func (o outcome) exits(code int) outcome {
	o.at.tb.Helper()
	if o.code != code {
		o.fail("exit code %d, want %d", o.code, code)
	}
	return o
}

// has ignores how the text is spaced, and takes "..." for anything.
func has(text, part string) bool {
	return regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(oneLine(part)), `\.\.\.`, ".*")).MatchString(oneLine(text))
}

func (o outcome) says(parts ...string) outcome {
	o.at.tb.Helper()
	text := o.text()
	for _, part := range parts {
		if !has(text, part) {
			o.fail("it does not say %q", part)
		}
	}
	return o
}

func (o outcome) lacks(part string) outcome {
	o.at.tb.Helper()
	if has(o.text(), part) {
		o.fail("it says %q", part)
	}
	return o
}

// shows checks the output against the page's next sample with a fragment in it.
func (o outcome) shows(fragment string) {
	o.at.tb.Helper()
	o.says(o.at.replacer().Replace(o.at.take(fragment).text))
}

// comesToSay waits for a command that goes on.
func (o outcome) comesToSay(part string) outcome {
	o.at.tb.Helper()
	for deadline := time.Now().Add(time.Minute); !has(o.text(), part) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	return o.says(part)
}
