package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// trialCap is the RLIMIT_DATA of each process in a trial. The cap on time is commandTimeout.
const trialCap = 1 << 30

// capped is a master and the minion web, under the cap. The pillar of web is the file big.sls.
type capped struct {
	*Master
	t      *testing.T
	minion PlainMinion
}

func startCapped(t *testing.T) *capped {
	t.Parallel()
	m := Start(t, map[string]string{
		"master":          "file_roots: {base: [states]}\npillar_roots: {base: [pillar]}\npillar_safe_render_error: False\n",
		"pillar/top.sls":  "base: {'*': [big]}\n",
		"pillar/big.sls":  "",
		"cloud.providers": "here: {driver: local}\n",
		"cloud.profiles":  "folder: {provider: here, isolate: False, deploy: False}\n",
	})
	r := &capped{Master: m, t: t, minion: m.AddPlainMinion("web", nil)}
	for _, pid := range []int{m.Pid(), r.minion.Pid} {
		testenv.Must(pid, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: trialCap, Max: trialCap}, nil))
	}
	return r
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// cpuSeconds adds up the time in user and in kernel mode, which Linux gives in hundredths.
func cpuSeconds(pids []int) (seconds float64) {
	for _, pid := range pids {
		for _, field := range strings.Fields(string(testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))))[13:15] {
			seconds += testenv.Must(strconv.ParseFloat(field, 64)) / 100
		}
	}
	return seconds
}

// trial logs the time and the peaks of memory of some work, after which master and minion must still answer.
func (r *capped) trial(name string, work func()) {
	r.t.Helper()
	pids := []int{r.Pid(), r.minion.Pid}
	for _, pid := range pids {
		// This sets the peak back to the present size.
		testenv.Must(pid, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0))
	}
	began, spent := time.Now(), cpuSeconds(pids)
	work()
	took, spent := time.Since(began), cpuSeconds(pids)-spent
	r.Run("exec", "web", "test.ping")
	var peaks []int
	for _, pid := range pids {
		status := testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
		peaks = append(peaks, testenv.Must(strconv.Atoi(string(highWaterMark.FindSubmatch(status)[1])))>>10)
	}
	r.t.Logf("%s: %.2f s, and %.2f s of CPU; peaks in MiB: master %d, minion %d", name, took.Seconds(), spent, peaks[0], peaks[1])
}

// natron runs under the cap, and must exit with a code and print a text.
func (r *capped) natron(code int, text string, args ...string) Result {
	r.t.Helper()
	command := r.Command(args...)
	command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, trialCap>>10), "sh"}, command.Args...)
	result := resultOf(command)
	if result.Code != code || !strings.Contains(result.Out+result.Err, text) {
		r.t.Errorf("natron %.200s: exit code %d, want %d and %q:\n%.600s%.600s", args, result.Code, code, text, result.Out, result.Err)
	}
	return result
}

// pillarLimit tries a pillar just under a limit, and one just past it.
func (r *capped) pillarLimit(limit, under, past string) {
	r.t.Helper()
	r.Write(map[string]string{"pillar/big.sls": "small: taken\n" + under})
	r.trial(limit+", under", func() { r.natron(0, "taken", "exec", "web", "pillar.get", "small") })
	r.Write(map[string]string{"pillar/big.sls": "small: taken\n" + past})
	r.trial(limit+", past", func() {
		testenv.WantText(r.t, r.natron(1, limit, "exec", "web", "pillar.get", "small").Out, "big.sls")
	})
}

func TestLimitOfAFilesSize(t *testing.T) {
	text := "big: " + strings.Repeat("x", value.MaxFileSize-len("small: taken\nbig: "))
	startCapped(t).pillarLimit("16 MiB", text, text+"x")
}

func TestLimitOfDepth(t *testing.T) {
	nested := func(levels int) string {
		return "big: " + strings.Repeat("{a: ", levels-1) + "1" + strings.Repeat("}", levels-1)
	}
	startCapped(t).pillarLimit("200 levels", nested(200), nested(201))
}

func TestLimitOfAName(t *testing.T) {
	r := startCapped(t)
	// Each dot takes three bytes in a subject.
	name := strings.Repeat("a.", 126) + "a"
	r.trial("253 characters, under", func() {
		r.natron(0, name, "cloud", "-p", "folder", name, "deploy=True")
		r.natron(0, "True", "exec", name, "test.ping")
		r.natron(0, name, "cloud", "-y", "-d", name)
	})
	r.trial("253 characters, past", func() { r.natron(1, "253", "cloud", "-p", "folder", name+"a") })
}

func TestLimitOfAnEventsSize(t *testing.T) {
	r := startCapped(t)
	send := func(size int) {
		r.Write(map[string]string{"states/send.sls": fmt.Sprintf("{%% do salt.event.send('large/one', {'text': 'x' * %d}) %%}", size)})
	}
	send(1 << 20)
	r.trial("an event of 1 MiB, under", func() {
		r.natron(0, "", "exec", "web", "state.show_sls", "send")
		r.natron(0, strings.Repeat("x", 1<<20), "events", "large/*", "--since=1h", "--no-follow")
	})
	send(1<<20 + 4<<10)
	r.trial("an event of 1 MiB, past", func() { r.natron(1, "the limit is", "exec", "web", "state.show_sls", "send") })
}
