package master_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/minion"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/wheel"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (i identity) knock(m *mastertest.Master, more ...nats.Option) (*nats.Conn, error) {
	options := testenv.Must(bus.Identity{Key: i.Pair, CA: m.Worker.Master.CA, Inbox: i.Inbox()}.Options())
	options = append(options, nats.Name(i.ID), nats.NoReconnect(), nats.Timeout(time.Minute), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	return nats.Connect("tls://"+m.Address(), append(options, more...)...)
}

// await logs in until the key is listed, and returns it with the origin of its salt/auth event.
func (i identity) await(t *testing.T, m *mastertest.Master) (origin *pb.Origin) {
	t.Helper()
	testenv.Eventually(t, i.ID+" has been announced", func() bool {
		if conn, err := i.knock(m); err == nil {
			conn.Close()
		}
		for _, event := range storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/auth"}) {
			if event.GetAuth().GetPub() == i.Key.GetPublicKey() {
				origin = event.GetOrigin()
			}
		}
		return origin != nil
	})
	return origin
}

// turn calls a wheel function, and returns its result or its error as text.
func turn(ctx context.Context, m *mastertest.Master, function string, words ...string) string {
	host := &execution.Host{Table: execution.NewTable(func() execution.Module { return wheel.Module(m.Client) })}
	args, kwargs := value.ParseArguments(words, nil)
	result, err := host.Call(ctx, "key."+function, args, kwargs)
	if err != nil {
		return err.Error()
	}
	return value.Repr(result.Value)
}

func wantTurn(ctx context.Context, t *testing.T, m *mastertest.Master, want, function string, words ...string) {
	t.Helper()
	if got := turn(ctx, m, function, words...); got != want {
		t.Errorf("key.%s %s: got %s, want %s", function, words, got, want)
	}
}

func TestWheelFunctionsHaveSaltsShapes(t *testing.T) {
	t.Parallel()
	m, ctx := mastertest.Start(t, nil), t.Context()
	first := newIdentity("a")
	for _, one := range []identity{first, newIdentity("b"), newIdentity("1001"), newIdentity("a")} {
		one.await(t, m)
	}
	for _, c := range [][]string{
		{"{'minions': [], 'minions_denied': ['a'], 'minions_pre': ['1001', 'a', 'b'], 'minions_rejected': [], 'local': ['master.pub']}", "list_all"},
		{"{'minions_pre': ['1001', 'a', 'b']}", "list", "pre"},
		{"{'minions_pre': ['1001', 'b']}", "name_match", "b,1*"},
		{`key.delete: needs match, which names the keys`, "delete", "match="},
		{"{}", "delete_dict", "match={}"},
		{"{'minions': ['a'], 'minions_denied': ['a']}", "accept", "a"},
		{"{'minions_denied': ['a'], 'minions_rejected': ['a']}", "reject", "a", "include_accepted=True"},
		{"{'minions_rejected': ['a']}", "delete_dict", "{minions_denied: [a]}"},
		{"{'minions_rejected': {'a': '" + first.Key.GetPublicKey() + "'}}", "print", "a"},
		{"{'minions_rejected': {'a': '" + bus.FingerprintOf(first.Key.GetPublicKey()).String() + "'}}", "finger", "a"},
		{"{'minions': ['1001'], 'minions_rejected': ['a']}", "accept_dict", "{minions_pre: [1001], minions_rejected: [a]}"},
		{"{'minions_rejected': ['b']}", "reject_dict", "{minions_pre: b}"},
		{"{'minions': ['a', 'b']}", "accept", "match=[a, b]", "include_rejected=True"},
		{"{}", "gen_accept", "a"},
		{"{}", "delete", "1001"},
	} {
		wantTurn(ctx, t, m, c[0], c[1], c[2:]...)
	}
	testenv.WantText(t, turn(ctx, m, "gen"), "'priv': 'SU", "'pub': 'U")
	testenv.WantText(t, turn(ctx, m, "gen_accept", "a", "force=True"), "'priv': 'SU", m.Worker.Fleet.Key("a").GetPublicKey())
}

func TestReactionTouchesOnlyTheKeysThatItsEventIsAbout(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	reacting := func(origin *pb.Origin) context.Context {
		origin.Depth++
		return bus.WithOrigin(t.Context(), origin)
	}
	stale := reacting(newIdentity("web").await(t, m))
	wantTurn(t.Context(), t, m, "{}", "delete", "web")
	holder := newIdentity("web")
	fresh := reacting(holder.await(t, m))
	for _, function := range []string{"accept", "reject", "delete"} {
		wantTurn(stale, t, m, "{'minions_pre': ['web']}", function, "web")
	}
	wantTurn(fresh, t, m, "{'minions': ['web']}", "accept", "web")
	conn := holder.dial(t, m)

	// Salt's recipe for a reinstalled host deletes the id whose key was denied.
	denied := reacting(newIdentity("web").await(t, m))
	wantTurn(stale, t, m, "{'minions': ['web'], 'minions_denied': ['web']}", "delete", "web")
	wantTurn(denied, t, m, "{}", "delete", "web")
	testenv.Eventually(t, "the old minion is cut off", conn.IsClosed)
	var seen string
	testenv.Eventually(t, "the changes are announced", func() bool {
		seen = ""
		for _, event := range storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/key"}) {
			seen += fmt.Sprint(event.GetKey().GetAct(), event.GetOrigin().GetDepth(), " ")
		}
		return strings.Count(seen, " ") == 4
	})
	if seen != "delete0 accept1 delete1 delete1 " {
		t.Error(seen)
	}
}

func TestDeniedKeyTakesOverAndRejectedMinionIsCutOff(t *testing.T) {
	t.Parallel()
	m, ctx := mastertest.Start(t, nil), t.Context()
	old, fresh := newIdentity("web").enrol(t, m).dial(t, m), newIdentity("web")
	fresh.await(t, m)
	wantTurn(ctx, t, m, "{'minions': ['web']}", "accept", "web", "include_denied=True")
	testenv.Eventually(t, "the old minion is cut off", old.IsClosed)
	conn := fresh.dial(t, m)
	wantTurn(ctx, t, m, "{'minions_rejected': ['web']}", "reject", "web", "include_accepted=True")
	testenv.Eventually(t, "the rejected minion is cut off", conn.IsClosed)
}

func TestKeyThatIsRefusedDoesNotCostTheNameItsOwn(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	web, db := newIdentity("web").enrol(t, m), newIdentity("db").enrol(t, m)
	changes := testenv.Must(m.Client.SeedKey(t.Context(), &pb.SeedRequest{Id: "web", PublicKey: db.Key.GetPublicKey(), Replace: true}))
	testenv.WantText(t, fmt.Sprint(changes.GetRefusals()), "already that of db")
	if held := testenv.Must(m.Client.Keys(t.Context(), "web")); len(held) != 1 || held[0].GetPublicKey() != web.Key.GetPublicKey() {
		t.Errorf("web has the keys %v", held)
	}
}

func TestRefusedJoinerLearnsWhyAndCanDoNothingElse(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	token := testenv.Must(m.Client.IssueToken(t.Context(), &pb.TokenRequest{IdPattern: "pi-*"})).GetText()
	web := newIdentity("web")
	testenv.WantText(t, web.askToJoin(t, m, token), "names that match pi-*")
	for _, subject := range []string{"$SYS.REQ.USER.AUTH", ">", web.Commands(), web.Request(bus.UpHello)} {
		var conn *nats.Conn
		testenv.Eventually(t, "it is heard", func() bool {
			conn, _ = web.knock(m, nats.Token(token))
			return conn != nil
		})
		defer conn.Close()
		_, _ = conn.SubscribeSync(subject)
		_ = conn.Flush()
		testenv.WantText(t, fmt.Sprint(conn.LastError()), "Permissions Violation for Subscription")
		_ = conn.Publish(strings.ReplaceAll(subject, ">", "x"), nil)
		_ = conn.Flush()
		testenv.WantText(t, fmt.Sprint(conn.LastError()), "Permissions Violation for Publish")
		if subject == ">" {
			testenv.Eventually(t, "its connection is closed", conn.IsClosed)
		}
	}
	if conn, err := web.knock(m, nats.Token(bus.JoinToken{}.Text())); err == nil {
		conn.Close()
		t.Error("a token that was never issued got a hearing")
	}
	wantTurn(t.Context(), t, m, "{}", "name_match", "*")
}

// selfRegistering is a minion that was given only settings.
type selfRegistering struct {
	settings.Minion
	logged *observer.ObservedLogs
	stop   func() error
}

func startUnseeded(t *testing.T, dir, root, more string) selfRegistering {
	testenv.Must(0, mastertest.WriteFiles(dir, map[string]string{"minion": "root_dir: " + root + "\n" + more}))
	core, logged := observer.New(zap.InfoLevel)
	configured := testenv.Must(settings.LoadMinion(dir))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- minion.RunInstalled(ctx, configured, zap.New(core)) }()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	t.Cleanup(func() { _ = stop() })
	return selfRegistering{configured, logged, stop}
}

func (s selfRegistering) awaitLog(t *testing.T, text string) {
	t.Helper()
	testenv.Eventually(t, "the minion logs "+text, func() bool { return strings.Contains(fmt.Sprint(s.logged.All()), text) })
}

func TestMinionWithOnlyAMasterWaitsAnswersOnceAcceptedAndKeepsItsIDAndItsMaster(t *testing.T) {
	t.Parallel()
	m, ctx := mastertest.Start(t, nil), t.Context()
	dir, root := t.TempDir(), t.TempDir()
	testenv.Must(0, mastertest.WriteFiles(dir, map[string]string{"minion_id": "\ufefffrom-salt\r\n"}))
	box := startUnseeded(t, dir, root, "master: "+m.Address())
	box.awaitLog(t, "natron key -a from-salt")
	testenv.Eventually(t, "it is pending", func() bool { return turn(ctx, m, "name_match", "*") == "{'minions_pre': ['from-salt']}" })
	listing := testenv.Must(m.Client.AllKeys(ctx, ""))
	box.awaitLog(t, bus.FingerprintOf(listing.GetKeys()[0].GetPublicKey()).String())
	_, _, err := minion.Dial(ctx, box.Minion, modules.All(), zap.NewNop())
	testenv.WantText(t, fmt.Sprint(err), "has not accepted", "natron key -a from-salt")

	key := testenv.Must(m.Client.AcceptKeys(ctx, listing.GetKeys())).GetKeys()[0]
	testenv.Eventually(t, "it answers", func() bool { return m.Worker.Fleet.Ping(ctx, key) == nil })
	testenv.Must(0, box.stop())
	if entries := testenv.Must(os.ReadDir(dir)); len(entries) != 2 {
		t.Errorf("the configuration folder has %v", entries)
	}

	testenv.Must(0, os.Remove(filepath.Join(dir, "minion_id")))
	box = startUnseeded(t, dir, root, "master: "+m.Address())
	box.awaitLog(t, "connected")
	testenv.Must(0, box.stop())

	other := mastertest.Start(t, map[string]string{"master": "auto_accept: True"})
	box = startUnseeded(t, dir, root, "master: "+other.Address())
	box.awaitLog(t, "not the master whose CA was pinned")
	wantTurn(ctx, t, other, "{}", "name_match", "*")
}

func TestMasterFingerGuardsTheFirstMeetingAndLeavesDeployedMinionsAlone(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, map[string]string{"master": "auto_accept: True"})
	dir, root := t.TempDir(), t.TempDir()
	config := "id: box\nmaster: " + m.Address() + "\nmaster_finger: "
	salts, ours := bus.FingerprintOf("Salt's").String(), testenv.Must(m.Client.AllKeys(t.Context(), "")).GetMasterFinger()
	box := startUnseeded(t, dir, root, config+salts)
	box.awaitLog(t, "master_finger is not the master's fingerprint")
	testenv.Must(0, box.stop())
	wantTurn(t.Context(), t, m, "{}", "name_match", "*")

	box = startUnseeded(t, dir, root, config+strings.ToUpper(ours))
	box.awaitLog(t, "connected")
	testenv.Must(0, box.stop())
	testenv.WantText(t, fmt.Sprint(startUnseeded(t, dir, root, config+salts).stop()), "master_finger", "master-ca.pem")

	// A deploy leaves a key and a CA, and no note of the id.
	testenv.Must(0, os.Remove(filepath.Join(box.DataDir(), "minion_id")))
	startUnseeded(t, dir, root, config+salts).awaitLog(t, "connected")
}

func TestPillarTrustsATokensGrainsAndExactlyTheClaimsThatWereApproved(t *testing.T) {
	t.Parallel()
	m, ctx := mastertest.Start(t, map[string]string{
		"master":           "pillar_roots: {base: [pillar]}",
		"pillar/top.sls":   "base:\n  'G@role:db': [db]\n  'G@role:web': [web]\n  'G@site:attic': [attic]\n",
		"pillar/db.sls":    "db: secret",
		"pillar/web.sls":   "web: secret",
		"pillar/attic.sls": "attic: secret",
	}), t.Context()
	_, grains := value.ParseArguments([]string{"site=attic"}, nil)
	token := testenv.Must(m.Client.IssueToken(ctx, &pb.TokenRequest{Grains: value.MapToProto(grains)})).GetText()
	box := newIdentity("box")
	testenv.Eventually(t, "it has joined", func() bool {
		conn, err := box.knock(m, nats.Token(token))
		conn.Close()
		return err == nil
	})
	claiming := func(role string) (stop func()) {
		box.Options.Branch("grains").Set("role", value.String(role))
		stop = testenv.Must(m.Run(box.Minion, t.TempDir()))
		t.Cleanup(stop)
		testenv.Eventually(t, "it claims "+role, func() bool {
			return strings.Contains(fmt.Sprint(testenv.Must(m.Client.ClaimedGrains(ctx, "*"))), role) && m.Worker.Fleet.Ping(ctx, box.Key) == nil
		})
		return stop
	}
	pillar := func() string {
		return value.Repr(outcomesOf(t, startJob(t, m.Client, "box", "pillar.items"))["box"].Value)
	}
	stop := claiming("web")
	testenv.WantText(t, pillar(), "only the minion")
	shown := testenv.Must(m.Client.ClaimedGrains(ctx, "*"))
	if claims := value.Repr(value.MapFromProto(shown[0].GetGrains())); claims != "{'role': 'web'}" {
		t.Errorf("it claims %s", claims)
	}
	stop()
	claiming("db")
	testenv.Must(m.Client.ApproveGrains(ctx, shown))
	if got := pillar(); got != "{'web': 'secret', 'attic': 'secret'}" {
		t.Errorf("its pillar is %s", got)
	}

	testenv.Must(m.Client.DeleteKeys(ctx, testenv.Must(m.Client.Keys(ctx, "box"))))
	newIdentity("box").enrol(t, m)
	if approved := testenv.Must(m.Client.ApproveGrains(ctx, shown)); len(approved) > 0 {
		t.Errorf("a later holder of the name got %v", approved)
	}
}
