//go:build limits

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func listOf(count int, item string) string { return "[" + strings.Repeat(item+",", count) + "]\n" }

func TestLimitOfNodes(t *testing.T) {
	startCapped(t).pillarLimit("1,000,000", "big: "+listOf(999_990, "1"), "big: "+listOf(1_000_000, "1"))
}

func TestLimitOfNodesThroughAliases(t *testing.T) {
	row := "row: &row " + listOf(999, "1")
	startCapped(t).pillarLimit("1,000,000", row+"big: "+listOf(998, "*row"), row+"big: "+listOf(999, "*row"))
}

func TestLimitOfARendersMemory(t *testing.T) {
	holding := func(mebibytes int) string {
		return fmt.Sprintf("{%% set kept = [] %%}{%% for i in range(%d) %%}{%% do kept.append('x' * 1048576) %%}{%% endfor %%}", mebibytes)
	}
	startCapped(t).pillarLimit("64 MiB", holding(60), holding(70))
}

func TestLimitOfARendersTime(t *testing.T) {
	startCapped(t).pillarLimit("30", "{% do salt.test.sleep(28) %}", "{% do salt.test.sleep(32) %}")
}

func TestLimitOfMemoryForPillarsSideBySide(t *testing.T) {
	r := startCapped(t)
	r.Write(map[string]string{"pillar/big.sls": "small: taken\nbig: [{{ '1,' * 999000 }}]"})
	ids := []string{"web"}
	for i := range 7 {
		ids = append(ids, r.AddPlainMinion(fmt.Sprint("web", i), nil).ID)
	}
	r.trial("8 pillars of 1,000,000 nodes at once", func() {
		// They take turns, and the wait counts towards their time limit. So a slow machine needs several rounds.
		for len(ids) > 0 {
			asked := len(ids)
			answers := r.Try("exec", "--out=json", "--static", "-L", strings.Join(ids, ","), "pillar.get", "small")
			ids = slices.DeleteFunc(ids, func(id string) bool { return answers.Field(id) == value.String("taken") })
			if len(ids) == asked || strings.Count(answers.Out, "limit of 2 minutes") != len(ids) {
				t.Fatalf("%v got no pillar:\n%s%s", ids, answers.Out, answers.Err)
			}
		}
	})
}

func TestLimitOfAMap(t *testing.T) {
	r := startCapped(t)
	machines := func(count int) {
		r.Write(map[string]string{"map": fmt.Sprintf("folder:\n{%% for i in range(%d) %%}\n- m{{ i }}\n{%% endfor %%}", count)})
	}
	machines(10_000)
	r.trial("a map of 10,000, under", func() { r.natron(0, "m9999", "cloud", "--plan", "-m", "map") })
	machines(10_001)
	r.trial("a map of 10,000, past", func() { r.natron(1, "10,000 machines", "cloud", "-y", "-m", "map") })
}

func TestLimitOfOutput(t *testing.T) {
	r := startCapped(t)
	printing := func(size int) []string {
		return []string{"exec", "--out=json", "web", "cmd.run", fmt.Sprintf("head -c %d /dev/zero | tr '\\0' x; printf END", size-len("END"))}
	}
	r.trial("64 MiB of output, under", func() { r.natron(0, `xEND"`, printing(64<<20)...) })
	r.trial("64 MiB of output, past", func() { r.natron(0, "cut", printing(64<<20+1)...) })
}

func TestLimitOfPendingKeys(t *testing.T) {
	r := startCapped(t)
	credential := testenv.Must(bus.ReadCredential(r.Dir + "/var/lib/natron/" + bus.LocalCredentialFile))
	knock := func(minion mastertest.Minion) {
		options := testenv.Must(bus.Identity{Key: minion.Pair, CA: []byte(credential.CA), Inbox: minion.Inbox()}.Options())
		quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
		if conn, err := nats.Connect("tls://"+credential.Address, append(options, nats.Name(minion.ID), nats.NoReconnect(), quiet)...); err == nil {
			conn.Close()
		}
	}
	pending := func() int { return strings.Count(r.natron(0, "", "key", "-l", "un").Out, "new-") }
	r.trial("10,000 pending keys, under", func() {
		// The master sheds some logins, so more names knock until the list is full.
		for next, giveUp := 0, time.Now().Add(5*time.Minute); pending() < 10_000 && time.Now().Before(giveUp); {
			var knocking errgroup.Group
			knocking.SetLimit(4)
			for range 10_000 - pending() {
				minion := mastertest.NewMinion(fmt.Sprint("new-", next))
				next++
				knocking.Go(func() error {
					knock(minion)
					time.Sleep(8 * time.Millisecond) // This keeps under the limit on new connections.
					return nil
				})
			}
			_ = knocking.Wait()
		}
		equal(t, "pending keys", pending(), 10_000)
	})
	r.trial("10,000 pending keys, past", func() {
		knock(mastertest.NewMinion("new-last"))
		equal(t, "pending keys", pending(), 10_000)
		testenv.WantText(t, r.Run("key", "-L").Err, "10")
	})
}

func TestLimitOfEventsInASecond(t *testing.T) {
	r := startCapped(t)
	send := func(count int) {
		r.Write(map[string]string{"states/send.sls": fmt.Sprintf("{%% for i in range(%d) %%}{%% do salt.event.send('many/' ~ i) %%}{%% endfor %%}", count)})
	}
	send(100)
	r.trial("100 events a second, under", func() { r.natron(0, "", "exec", "web", "state.show_sls", "send") })
	// Each event waits for the last to be stored, so on a slow machine it takes several senders to pass the rate.
	send(100)
	r.trial("100 events a second, past", func() {
		var (
			senders []<-chan Result
			said    string
		)
		for range 30 {
			senders = append(senders, inBackground(r.Master, "exec", "web", "state.show_sls", "send"))
		}
		for _, sender := range senders {
			said += (<-sender).Out
		}
		testenv.WantText(t, said, "may send 100 a second")
	})
}
