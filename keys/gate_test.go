package keys

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// installation is a bucket of keys, and what the gates on it share.
type installation struct {
	js     jetstream.JetStream
	bucket jetstream.KeyValue
	policy *Policy
	now    time.Time

	mu     sync.Mutex
	events []*pb.Event
}

func startBus(t *testing.T) jetstream.JetStream {
	server := must(natsserver.NewServer(&natsserver.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}))
	server.Start()
	t.Cleanup(server.Shutdown)
	server.ReadyForConnections(time.Minute)
	conn := must(nats.Connect("", nats.InProcessServer(server)))
	t.Cleanup(conn.Close)
	return must(jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute)))
}

func newInstallation(ctx context.Context, js jetstream.JetStream) *installation {
	_ = js.DeleteKeyValue(ctx, streams.KeysBucket)
	bucket := must(js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: streams.KeysBucket, Storage: jetstream.MemoryStorage,
		RePublish: &jetstream.RePublish{Source: "$KV.keys.>", Destination: "changed.keys.>"}}))
	return &installation{js: js, bucket: bucket, policy: &Policy{AuthEvents: true}, now: time.Now()}
}

// master opens one more master's gate. Ids that start with "machine" have a record.
func (i *installation) master(ctx context.Context) *Gate {
	return NewGate(GateConfig{
		Store: must(OpenStore(ctx, must(streams.OpenBucket(ctx, i.js, streams.KeysBucket)))), Policy: func() *Policy { return i.policy }, Now: func() time.Time { return i.now },
		IsAdmin: isBuiltIn,
		Machine: func(_ context.Context, id string) (Machine, error) {
			if strings.HasPrefix(id, "machine") {
				return Finished, nil
			}
			return NoMachine, nil
		},
		Announce: func(_ bus.Topic, event *pb.Event) {
			i.mu.Lock()
			defer i.mu.Unlock()
			i.events = append(i.events, event)
		},
	})
}

func startGate(t *testing.T) (*installation, *Gate) {
	t.Parallel()
	i := newInstallation(t.Context(), startBus(t))
	return i, i.master(t.Context())
}

func (i *installation) writes(ctx context.Context) uint64 {
	return must(i.js.Stream(ctx, "KV_"+streams.KeysBucket)).CachedInfo().State.LastSeq
}

// acts returns the salt/auth events since the last call, as ID:ACT:RESULT.
func (i *installation) acts() string {
	var acts []string
	for _, event := range i.events {
		if auth := event.GetAuth(); auth != nil {
			acts = append(acts, fmt.Sprintf("%s:%s:%v", auth.GetId(), auth.GetAct(), auth.GetResult()))
		}
	}
	i.events = nil
	return strings.Join(acts, " ")
}

func newLogin(id string) bus.Login {
	return bus.Login{Name: id, PublicKey: must(must(nkeys.CreateUser()).PublicKey())}
}

// outcome returns "admitted", or why not.
func outcome(ctx context.Context, gate *Gate, login bus.Login) string {
	if _, err := gate.Admit(ctx, login); err != nil {
		return err.Error()
	}
	return "admitted"
}

func everyID(string) bool { return true }

func allKeys(store *Store) []*pb.MinionKey {
	all := store.Unaccepted(everyID)
	for _, key := range store.Matching(everyID) {
		all = append(all, key.MinionKey)
	}
	return all
}

func TestLoginsGiveSaltsEventsAndRetriesCostNoWrite(t *testing.T) {
	i, gate := startGate(t)
	ctx := t.Context()
	web, twin, bad := newLogin("web"), newLogin("web"), newLogin("bad")
	i.policy.reject = idList{names: map[string]bool{"bad": true}}
	round := func(want string) {
		t.Helper()
		for range 20 {
			for _, login := range []bus.Login{web, twin, bad, newLogin("web")} {
				_, _ = gate.Admit(ctx, login)
			}
		}
		// The login with a new key each time is denied each time.
		if got := strings.ReplaceAll(i.acts(), " web:denied:false", ""); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		i.now = i.now.Add(acceptEvents)
	}
	round("web:pend:true bad:reject:false")
	round("web:pend:true bad::false")
	if writes := i.writes(ctx); writes != 3 || gate.Store.denied.Get("web").GetPublicKey() != twin.PublicKey {
		t.Errorf("%d writes left %v", writes, allKeys(gate.Store))
	}
	must(gate.Store.Promote(ctx, gate.Store.holder("web")))
	round("web:accept:true bad::false")
}

func TestStrangersStopAtTheLimitAndCannotFloodTheEvents(t *testing.T) {
	i, gate := startGate(t)
	ctx := t.Context()
	crowd := newLogin("")
	for _, publicKey := range []string{crowd.PublicKey, newLogin("").PublicKey} {
		for n := range MaxUnaccepted {
			_, _ = gate.Admit(ctx, bus.Login{Name: fmt.Sprint("m", n), PublicKey: publicKey})
		}
	}
	writes := i.writes(ctx)
	i.events, i.now = nil, i.now.Add(time.Hour)
	for n := range MaxUnaccepted {
		_, _ = gate.Admit(ctx, bus.Login{Name: fmt.Sprint("m", n), PublicKey: crowd.PublicKey})
	}
	if len(i.events) == 0 || len(i.events) > 100 {
		t.Errorf("the retries of a moment gave %d events", len(i.events))
	}
	late := newLogin("late")
	testenv.WantText(t, outcome(ctx, gate, late), "10000 keys are pending", "natron key -d")
	if i.writes(ctx) != writes || writes != 2*MaxUnaccepted {
		t.Errorf("%d writes, and then %d", writes, i.writes(ctx))
	}
	must(gate.Store.Remove(ctx, gate.Store.holder("m0")))
	testenv.WantText(t, outcome(ctx, gate, late), "is pending")
	testenv.WantText(t, outcome(ctx, gate, newLogin("late")), "10000 keys are denied")
	testenv.WantText(t, outcome(ctx, gate, withToken(ctx, gate, "invited", &pb.TokenRequest{})), "admitted")
}

func TestNoIDOutsideTheGrammarIsRecordedOrJoins(t *testing.T) {
	i, gate := startGate(t)
	i.policy.acceptAll = true
	for _, id := range []string{"", "../x", "a b", "*", "a.>", "a\n", "\xff", strings.Repeat("a", 254), strings.Repeat("a", 4000)} {
		for _, login := range []bus.Login{newLogin(id), withToken(t.Context(), gate, id, &pb.TokenRequest{})} {
			if got := outcome(t.Context(), gate, login); got == "admitted" || len(allKeys(gate.Store)) > 0 || len(i.events) > 0 {
				t.Fatalf("%.20q: %s", id, got)
			}
		}
	}
}

func TestOneKeyCannotStandForTwoMinions(t *testing.T) {
	_, gate := startGate(t)
	first := newLogin("a")
	_, _ = gate.Admit(t.Context(), first)
	_, _ = gate.Admit(t.Context(), bus.Login{Name: "b", PublicKey: first.PublicKey})
	must(gate.Store.Promote(t.Context(), gate.Store.holder("a")))
	if _, err := gate.Store.Promote(t.Context(), gate.Store.holder("b")); err == nil || outcome(t.Context(), gate, first) != "admitted" {
		t.Errorf("accepting it again: %v", err)
	}
}

func TestPolicyFollowsTheFilesAndFailsClosed(t *testing.T) {
	i, gate := startGate(t)
	dir := t.TempDir()
	write := func(name, text string, mode os.FileMode) {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), mode))
		must(0, os.Chmod(filepath.Join(dir, name), mode))
		i.policy = ReadPolicy(dir)
	}
	want := func(outcomes map[string]string) {
		t.Helper()
		for id, text := range outcomes {
			testenv.WantText(t, outcome(t.Context(), gate, newLogin(id)), text)
		}
	}
	write("master", "autosign_file: sign\nautoreject_file: reject\n", 0o644)
	want(map[string]string{"early": "is pending"})
	write("reject", "web-bad\n", 0o644)
	write("sign", "\ufeffone.example\r\n# two\r\n\r\n  web-*  \r\n*.lan\r\ndb[0-9]+\r\nmachine1\r\n", 0o644)
	want(map[string]string{
		"one.example": "admitted", "web-1": "admitted", "a.lan": "admitted", "db12": "admitted",
		"one-example": "is pending", "two": "is pending", "db12x": "is pending", "web-bad": "is rejected", "machine1": "belongs to a machine",
	})
	write("sign", "*\n", 0o666)
	want(map[string]string{"web-2": "is pending"})
	testenv.WantText(t, fmt.Sprint(i.policy.Problems), "autosign_file", "chmod go-w")
	write("master", "open_mode: True\nautosign_grains_dir: x\n", 0o644)
	want(map[string]string{"web-3": "is pending"})
	testenv.WantText(t, fmt.Sprint(i.policy.Problems), "master:1", "open_mode is not supported", "autosign_grains_dir is not supported")
	write("master", "auto_accept: True\nauth_events: False\n", 0o644)
	i.acts()
	want(map[string]string{"any": "admitted", "web-1": "is denied", "web-bad": "is rejected", "machine2": "belongs to a machine"})
	if acts := i.acts(); acts != "" {
		t.Errorf("with auth_events off: %s", acts)
	}
}

// slots is the model of one id: its key that is accepted, pending or rejected, and its denied one.
type slots struct {
	holder, denied, deniedFor string
	state                     pb.KeyState
}

func (s *slots) hold(publicKey string, state pb.KeyState) {
	if s.holder, s.state = publicKey, state; s.denied == publicKey {
		s.denied, s.deniedFor = "", ""
	}
}

func (s *slots) has(key *pb.MinionKey) bool {
	return key.GetState() == stateDenied && s.denied == key.GetPublicKey() || s.state == key.GetState() && s.holder == key.GetPublicKey()
}

func (s *slots) drop(key *pb.MinionKey) {
	if key.GetState() == stateDenied {
		s.denied, s.deniedFor = "", ""
	} else {
		s.holder, s.state = "", 0
	}
}

func describeKeys(keys []*pb.MinionKey) []string {
	var lines []string
	for _, key := range keys {
		if key.GetPublicKey() != "" {
			lines = append(lines, fmt.Sprint(key.GetId(), " ", key.GetPublicKey()[:8], " ", key.GetState()))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestKeysMoveBetweenStatesAsTheModelSays(t *testing.T) {
	t.Parallel()
	js := startBus(t)
	logins := []bus.Login{newLogin("a"), newLogin("a"), newLogin("a"), newLogin("b.c"), newLogin("b.c")}
	rapid.Check(t, func(t *rapid.T) {
		ctx := t.Context()
		i := newInstallation(ctx, js)
		gate, model := i.master(ctx), map[string]*slots{"a": {}, "b.c": {}}
		// An operator may act on a listing of any age.
		listed := func(t *rapid.T) (*pb.MinionKey, *slots, bool) {
			login := rapid.SampledFrom(logins).Draw(t, "key")
			state := rapid.SampledFrom([]pb.KeyState{stateAccepted, statePending, stateRejected, stateDenied}).Draw(t, "state")
			key := rapid.SampledFrom(append(allKeys(gate.Store), &pb.MinionKey{Id: login.Name, PublicKey: login.PublicKey, State: state})).Draw(t, "listed")
			return key, model[key.GetId()], model[key.GetId()].has(key)
		}
		check := func(store *Store) {
			var want []*pb.MinionKey
			for id, s := range model {
				want = append(want, &pb.MinionKey{Id: id, PublicKey: s.holder, State: s.state}, &pb.MinionKey{Id: id, PublicKey: s.denied, State: stateDenied})
			}
			if got := describeKeys(allKeys(store)); !slices.Equal(got, describeKeys(want)) {
				t.Fatalf("got %q, want %q", got, describeKeys(want))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) { check(gate.Store) },
			"login": func(t *rapid.T) {
				login := rapid.SampledFrom(logins).Draw(t, "login")
				i.policy.acceptAll = rapid.IntRange(0, 3).Draw(t, "auto_accept") == 3
				switch s := model[login.Name]; {
				case s.state == stateRejected:
				case s.holder != "" && s.holder != login.PublicKey:
					if s.deniedFor != s.holder {
						s.denied, s.deniedFor = login.PublicKey, s.holder
					}
				case s.state != stateAccepted && i.policy.acceptAll:
					s.hold(login.PublicKey, stateAccepted)
				case s.holder == "":
					s.hold(login.PublicKey, statePending)
				}
				want := model[login.Name].has(&pb.MinionKey{PublicKey: login.PublicKey, State: stateAccepted})
				if got := outcome(ctx, gate, login); (got == "admitted") != want {
					t.Fatal(got)
				}
			},
			"accept": func(t *rapid.T) {
				key, s, current := listed(t)
				if current && s.state != stateAccepted {
					s.hold(key.GetPublicKey(), stateAccepted)
				}
				_, _ = gate.Store.Promote(ctx, key)
			},
			"reject": func(t *rapid.T) {
				key, s, current := listed(t)
				if current && (key.GetState() != stateDenied || s.holder == "") {
					s.hold(key.GetPublicKey(), stateRejected)
				}
				_, _ = gate.Store.Reject(ctx, key)
			},
			"delete": func(t *rapid.T) {
				key, s, current := listed(t)
				if current {
					s.drop(key)
				}
				must(gate.Store.Remove(ctx, key))
			},
			"create": func(t *rapid.T) {
				login := rapid.SampledFrom(logins).Draw(t, "seeded")
				s := model[login.Name]
				if _, err := gate.Store.Accept(ctx, &pb.MinionKey{Id: login.Name, PublicKey: login.PublicKey}); (err != nil) != (s.state == stateAccepted) {
					t.Fatalf("over %v: %v", s.state, err)
				} else if err == nil {
					s.hold(login.PublicKey, stateAccepted)
				}
			},
		})
		check(i.master(ctx).Store)
	})
}

func TestMastersThatRaceAgreeOnOneDecisionAndLoseNoAmendment(t *testing.T) {
	i, first := startGate(t)
	ctx := t.Context()
	second := i.master(ctx)
	for n := range 30 {
		id := fmt.Sprint("m", n)
		_, _ = first.Admit(ctx, newLogin(id))
		testenv.Eventually(t, "both see the key", func() bool { return second.Store.holder(id) != nil })
		var (
			racing             sync.WaitGroup
			pending            = first.Store.holder(id)
			accepted, rejected *pb.MinionKey
		)
		racing.Go(func() { accepted = must(first.Store.Promote(ctx, pending)) })
		racing.Go(func() { rejected = must(second.Store.Reject(ctx, pending)) })
		if racing.Wait(); (accepted == nil) == (rejected == nil) {
			t.Fatalf("accepted %v, and rejected %v", accepted, rejected)
		}
	}
	must(first.Store.Accept(ctx, &pb.MinionKey{Id: "shared", PublicKey: newLogin("").PublicKey}))
	testenv.Eventually(t, "both see the key", func() bool { return second.Store.Get("shared") != nil })
	var amending sync.WaitGroup
	for _, store := range slices.Repeat([]*Store{first.Store, second.Store}, 10) {
		amending.Go(func() {
			must(0, store.Amend(ctx, store.Get("shared"), func(key *pb.MinionKey) { key.CreateId += "x" }))
		})
	}
	amending.Wait()
	if got := i.master(ctx).Store.Get("shared").GetCreateId(); len(got) != 20 {
		t.Errorf("%d of 20 amendments are left", len(got))
	}
}

func TestACreateLeavesARejectionThatAnAdminCanStillUndo(t *testing.T) {
	_, gate := startGate(t)
	ctx, store := t.Context(), gate.Store
	_, _ = gate.Admit(ctx, newLogin("m1"))
	rejected := must(store.Reject(ctx, store.holder("m1")))
	_, err := store.Accept(ctx, &pb.MinionKey{Id: "m1", PublicKey: newLogin("").PublicKey, CreateId: "create"})
	for _, refusal := range []error{err, store.CheckFree("m1", "create")} {
		testenv.WantText(t, fmt.Sprint(refusal), "is rejected", "natron key -d m1")
	}
	if must(store.Promote(ctx, rejected)) == nil {
		t.Error("the rejected key cannot be accepted")
	}
}
