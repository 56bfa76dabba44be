package minion

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestLedgerKnowsEveryRecentJobAcrossRestartsAndTornWrites(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		l, added := openLedger(dir, zap.NewNop()), 0
		for _, action := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 12).Draw(r, "actions") {
			switch action {
			case 0:
				if file, err := os.OpenFile(filepath.Join(dir, ledgerFile), os.O_WRONLY|os.O_APPEND, 0); err == nil {
					testenv.Must(file.WriteString("job"))
					file.Close()
				}
				fallthrough
			case 1:
				l = openLedger(dir, zap.NewNop())
			default:
				l.add(fmt.Sprint("job", added))
				added++
			}
			for i := range added + 1 {
				if l.has(fmt.Sprint("job", i)) != (i < added) {
					r.Fatalf("wrong about job %d of %d", i, added)
				}
			}
		}
	})
}

func TestLedgerStaysBounded(t *testing.T) {
	dir := t.TempDir()
	l := openLedger(dir, zap.NewNop())
	var earlier []string
	for i := range 2*ledgerJobs - 1 {
		earlier = append(earlier, fmt.Sprint(i))
	}
	l.jids.Store(&earlier)
	l.whole = true
	l.add("last")
	if l = openLedger(dir, zap.NewNop()); len(*l.jids.Load()) != ledgerJobs || !l.has("last") || l.has("0") {
		t.Errorf("%d jobs", len(*l.jids.Load()))
	}
}

func TestJobExpiresByTheMastersClockWhateverThisHostsSays(t *testing.T) {
	for _, lead := range []time.Duration{0, 57 * 365 * 24 * time.Hour, -time.Hour} {
		l := &link{config: Config{Settings: settings.Minion{RootDir: t.TempDir()}, Log: zap.NewNop()}}
		l.clockLead.Store(int64(lead))
		for left, fresh := range map[time.Duration]bool{time.Minute: true, -time.Second: false} {
			if err := l.checkFresh(t.Context(), &pb.Job{Expires: timestamppb.New(time.Now().Add(lead + left))}); (err == nil) != fresh {
				t.Errorf("%v ahead, %v left: %v", lead, left, err)
			}
		}
	}
}

func TestResultsThatWaitForAMasterAreBoundedAndADroppedOneSaysSo(t *testing.T) {
	m := &minion{link: &link{config: Config{Log: zap.NewNop()}}}
	large := newReturn("1", execution.Result{Value: value.String(strings.Repeat("x", 60<<20)), Retcode: 3})
	if m.reserve(large) != large {
		t.Fatal("the first was not kept")
	}
	testenv.WantText(t, value.Text(value.FromProto(m.reserve(large).GetValue())), "ended with code 3", "dropped")
	for m.reserve(large) != nil {
		if m.keptBytes > mostKept {
			t.Fatalf("%d bytes are kept", m.keptBytes)
		}
	}
}

func TestOnlyACommandThatStopsTheMinionCountsAsOne(t *testing.T) {
	for command, want := range map[string]bool{
		"systemctl|try-restart|natron-minion.service":           true,
		"/sbin/openrc-run|/etc/init.d/natron-minion|restart":    true,
		"sudo|service|natron-minion|stop":                       true,
		"systemctl|restart|nginx":                               false,
		"systemctl|status|natron-minion":                        false,
		"/bin/sh|-c|sleep 60; rc-service natron-minion restart": false,
	} {
		if stopsMinion(strings.Split(command, "|")) != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
}

func TestDowngradeIsCalledOne(t *testing.T) {
	testenv.WantText(t, value.Text(describeUpgrade(install.Trial{From: "v1.10.0", To: "v1.9.0"}, false, false)), "Downgraded from v1.10.0 to v1.9.0")
}

func TestOnlyPagesThatTheBinaryCanGiveAgainAreDropped(t *testing.T) {
	entry := func(span, access, path string, own int) string {
		return fmt.Sprintf("%s %s 00000000 fd:01 7 %s\nRss: 8 kB\nAnonymous: %d kB\nSwap: 0 kB\nVmFlags: rd mr mw me ac sd\n", span, access, path, own)
	}
	got := cleanMappings(entry("1000-2000", "r-xp", "/bin/m", 0) + entry("2000-3000", "r--p", "/bin/m", 4) + entry("3000-4000", "rw-p", "/bin/m", 0) +
		entry("4000-5000", "r--p", "", 0) + entry("5000-6000", "r-xp", "[vdso]", 0))
	if len(got) != 1 || got[0] != (mapping{0x1000, 0x2000}) {
		t.Errorf("got %x", got)
	}
	giveMemoryBack()
}
