package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/minion"
	"github.com/natron-fleet/natron/internal/modules/test"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	fleetSize   = 10_000
	fleetRounds = 11
	// firstArrival spaces out the first connections, as a fleet that grows does.
	firstArrival = 2500 * time.Microsecond
	// outage is long enough for every minion to have failed a few times, and to be at its slowest.
	outage = 5 * time.Second
)

// simulatedFleet is real minions in this process, each with its own key and TLS connection. They have
// only the functions of modules, report this host's grains, and have no data folder.
type simulatedFleet struct {
	*e2e.Master
	b       *testing.B
	client  *client.Client
	size    int
	modules []func() execution.Module
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func startFleet(b *testing.B, files map[string]string) *simulatedFleet {
	f := &simulatedFleet{Master: e2e.Start(b, files), b: b, modules: []func() execution.Module{test.Module}}
	f.client = testenv.Must(client.Local(f.Dir))
	f.ctx, f.stop = context.WithCancel(context.Background())
	b.Cleanup(f.close)
	return f
}

func (f *simulatedFleet) close() {
	f.stop()
	f.running.Wait()
	f.client.Close()
}

// grow returns once the fleet has this many minions, and they all answer.
func (f *simulatedFleet) grow(size int) {
	credential := testenv.Must(bus.ReadCredential(filepath.Join(f.Dir, "var/lib/natron", bus.LocalCredentialFile)))
	// Below a link to nothing, no minion finds a file or can make one.
	nowhere := filepath.Join(f.b.TempDir(), "root")
	testenv.Must(0, os.Symlink("missing/too", nowhere))
	own := settings.Minion{RootDir: nowhere, Masters: []string{credential.Address}, Options: value.NewMap(), Grains: value.NewMap()}
	load, _ := grains.Load(own)
	var seeding errgroup.Group
	seeding.SetLimit(16)
	for arrivals := time.Tick(firstArrival); f.size < size; f.size++ {
		config := minion.Config{
			Settings: own, Key: testenv.Must(nkeys.CreateUser()), CA: []byte(credential.CA), Table: execution.NewTable(f.modules...), Grains: load(), Log: zap.NewNop(),
		}
		config.Settings.ID = fmt.Sprintf("m%05d", f.size)
		<-arrivals
		seeding.Go(func() error {
			_, err := f.client.SeedKey(f.ctx, &pb.SeedRequest{Id: config.Settings.ID, PublicKey: testenv.Must(config.Key.PublicKey())})
			f.running.Go(func() { testenv.Must(0, minion.Run(f.ctx, config)) })
			return err
		})
	}
	if err := seeding.Wait(); err != nil {
		f.b.Fatal(err)
	}
	f.awaitAll()
}

// awaitAll asks who is connected, which costs little, and then has them all answer.
func (f *simulatedFleet) awaitAll() {
	for giveUp := time.Now().Add(2 * time.Minute); ; time.Sleep(time.Duration(f.size)*20*time.Microsecond + 20*time.Millisecond) {
		present, _ := f.client.Presence(f.ctx)
		if len(present) == f.size && f.ping() == f.size {
			return
		}
		if time.Now().After(giveUp) {
			f.b.Fatalf("%d of %d minions are connected, and say: %.300s", len(present), f.size, f.Try("exec", "*", "test.ping").Out)
		}
	}
}

func (f *simulatedFleet) ping() (answers int) {
	return strings.Count(f.Try("exec", "*", "test.ping").Out, "True")
}

// restart returns how long after the master's start every minion has answered.
func (f *simulatedFleet) restart() (back times) {
	f.Signal(syscall.SIGKILL)
	time.Sleep(outage)
	back.record(func() {
		f.Restart()
		f.awaitAll()
	})
	return back
}

func measureFleet(b *testing.B, r *report) {
	// A real fleet's garbage is not collected on the master's CPUs. Bare NATS's clients are spared it too.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	bare := measureBareFanOut(b, fleetSize)
	f := startFleet(b, nil)
	f.grow(50)
	before := residentKiB(f.Pid())
	reportMemory := func(state string) {
		time.Sleep(settle)
		each := (residentKiB(f.Pid()) - before) / float64(f.size-50)
		r.add(row{what: "Master's memory for each minion, " + state, natron: fmt.Sprintf("%.0f KiB", each), goal: "95 KiB", met: each <= 95})
	}
	f.grow(fleetSize / 10)
	timeListings(f, r)
	f.grow(fleetSize)
	reportMemory("idle")

	var pinging times
	for range fleetRounds {
		var answers int
		if pinging.record(func() { answers = f.ping() }); answers != f.size {
			b.Fatalf("%d of %d minions answered", answers, f.size)
		}
		time.Sleep(time.Second)
	}
	pinged := timed(fmt.Sprintf("test.ping, %d simulated", f.size), pinging).beside("bare NATS", bare, pinging, 0)
	pinged.goal, pinged.met = "3 times bare", pinging.over(bare) <= 3
	r.add(pinged)
	reportMemory("after the pings")

	timeListings(f, r)
	r.add(returnRow(f.size, f.restart(), 30*time.Second))
}

// timeListings times what the master answers by itself, beside a glob that matches the whole fleet.
func timeListings(f *simulatedFleet, r *report) {
	ask := func(want int, args ...string) (asking times) {
		for range 5 {
			var listed string
			if asking.record(func() { listed = f.Run(args...).Out }); len(simulatedID.FindAllString(listed, -1)) != want {
				f.b.Fatalf("%v did not list %d minions: %.300s", args, want, listed)
			}
		}
		return asking
	}
	glob := ask(f.size, "exec", "*", "--preview-target")
	compound := ask(f.size/10-10, "exec", "-C", "G@kernel:Linux and E@m.*7$ and not m001*", "--preview-target")
	keys := ask(f.size, "key", "-L")
	r.add(timed(fmt.Sprintf("A compound target, %d minions", f.size), compound).beside("a glob", glob, compound, 0))
	r.add(timed(fmt.Sprintf("key -L, %d minions", f.size), keys).beside("a glob", glob, keys, 0))
}

var simulatedID = regexp.MustCompile(`m\d{5}`)

func measureRestart(b *testing.B, r *report) {
	f := startFleet(b, nil)
	f.grow(50)
	back := f.restart()
	returned := returnRow(f.size, back, 3*time.Second)
	r.add(returned)
	r.add(timed(returned.what, back).beside("grlx", grlxRestart(b, f.size), back, 5))
}

func returnRow(size int, back times, goal time.Duration) row {
	returned := timed(fmt.Sprintf("%d minions answer after a restart", size), back)
	returned.goal, returned.met = goal.String(), back.median() <= goal
	return returned
}

func residentKiB(pid int) (kibibytes float64) {
	testenv.Must(fmt.Sscan(procField(fmt.Sprintf("/proc/%d/status", pid), "VmRSS"), &kibibytes))
	return kibibytes
}
