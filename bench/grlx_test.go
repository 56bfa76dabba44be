package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// grlxFleet is grlx's master, the farmer, and its agents, the sprouts. Its paths are fixed, so each daemon gets
// an /etc and a /var of its own.
type grlxFleet struct {
	b   *testing.B
	dir string
	// terminal is the command's input. Without one, it does not connect.
	terminal   *os.File
	size       int
	stopFarmer func()
}

const grlxAddress = "farmerinterface: 127.0.0.1\n"

// startGrlx returns nil where grlx, grlx-farmer and grlx-sprout are not on PATH.
func startGrlx(b *testing.B) *grlxFleet {
	for _, program := range []string{"grlx", "grlx-farmer", "grlx-sprout"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil
		}
	}
	testhost.Need(b)
	g, admin := &grlxFleet{b: b, dir: b.TempDir()}, testenv.Must(nkeys.CreateAccount())
	testenv.Must(0, mastertest.WriteFiles(g.dir, map[string]string{
		".config/grlx/grlx":      fmt.Sprintf("%sprivkey: %s\n", grlxAddress, testenv.Must(admin.Seed())),
		"farmer/etc/grlx/farmer": fmt.Sprintf("%sroles: {admin: [{action: admin}]}\npubkeys: {admin: [%s]}\n", grlxAddress, testenv.Must(admin.PublicKey())),
	}))
	g.terminal = testenv.Must(os.Open("/dev/ptmx"))
	b.Cleanup(func() { g.terminal.Close() })
	authority := filepath.Join(g.dir, "farmer/etc/grlx/pki/farmer/tls-rootca.pem")
	testenv.Must(0, os.Symlink(authority, filepath.Join(g.dir, ".config/grlx/tls-rootca.pem")))
	g.stopFarmer = g.start("farmer", "grlx-farmer")
	testenv.Eventually(b, "the farmer answers", func() bool {
		_, err := os.Stat(authority)
		return err == nil && strings.Contains(g.ask("keys", "list"), "Accepted")
	})
	return g
}

func (g *grlxFleet) start(name, program string) (stop func()) {
	root := filepath.Join(g.dir, name)
	testenv.Must(0, os.MkdirAll(filepath.Join(root, "var"), 0o700))
	daemon := exec.Command("sh", "-ec", `mount --bind etc /etc; mount --bind var /var; exec "$0"`, program)
	daemon.Dir, daemon.SysProcAttr = root, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Setsid: true}
	return startDaemon(g.b, daemon)
}

func (g *grlxFleet) ask(args ...string) string {
	command := exec.CommandContext(g.b.Context(), "grlx", args...)
	command.Stdin, command.Env = g.terminal, append(os.Environ(), "HOME="+g.dir, "XDG_CONFIG_HOME=")
	output, _ := command.CombinedOutput() // The callers count what they expect.
	return string(output)
}

func (g *grlxFleet) grow(size int) {
	for ; g.size < size; g.size++ {
		name := fmt.Sprint("m", g.size)
		testenv.Must(0, mastertest.WriteFiles(g.dir, map[string]string{name + "/etc/grlx/sprout": grlxAddress + "sproutid: " + name + "\n"}))
		g.start(name, "grlx-sprout")
	}
	g.awaitAll(func() { g.ask("keys", "accept", "-A", "--no-confirm") })
}

func (g *grlxFleet) awaitAll(meanwhile func()) {
	for giveUp := time.Now().Add(5 * time.Minute); g.ping() < g.size; time.Sleep(100 * time.Millisecond) {
		if meanwhile(); time.Now().After(giveUp) {
			g.b.Fatalf("not all %d sprouts answer: %.500s", g.size, g.ask("test", "ping", "-A"))
		}
	}
}

func (g *grlxFleet) ping() (answers int) { return strings.Count(g.ask("test", "ping", "-A"), "pong!") }

func (g *grlxFleet) recordPing(into *times) {
	var answers int
	if into.record(func() { answers = g.ping() }); answers != g.size {
		g.b.Fatalf("%d of %d sprouts answered", answers, g.size)
	}
}

// grlxRestart is simulatedFleet.restart for so many sprouts, or nil where there is no grlx.
func grlxRestart(b *testing.B, size int) (back times) {
	g := startGrlx(b)
	if g == nil {
		return nil
	}
	g.grow(size)
	g.stopFarmer()
	time.Sleep(outage)
	back.record(func() {
		g.start("farmer", "grlx-farmer")
		g.awaitAll(func() {})
	})
	return back
}
