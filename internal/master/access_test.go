package master_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// holder is somebody with a named credential.
type holder struct {
	bus.Credential
	t *testing.T
}

func issue(t *testing.T, m *mastertest.Master, access client.Access) holder {
	t.Helper()
	credential, err := m.Client.Issue(t.Context(), access)
	if err != nil {
		t.Fatal(err)
	}
	return holder{credential, t}
}

func watcher(name string, pattern bus.Pattern) client.Access {
	return client.Access{Name: name, Role: pb.Role_ROLE_WATCH, Pattern: pattern}
}

func operator(name string) client.Access {
	return client.Access{Name: name, Role: pb.Role_ROLE_OPERATE}
}

func (h holder) connect() (connected *client.Client) {
	// A busy master sheds logins.
	testenv.Eventually(h.t, "the client is let in", func() bool { connected, _ = client.Connect(h.Credential); return connected != nil })
	h.t.Cleanup(connected.Close)
	return connected
}

func (h holder) try(name string) (*nats.Conn, error) {
	identity := bus.Identity{Key: testenv.Must(nkeys.FromSeed([]byte(h.Seed))), CA: []byte(h.CA), Inbox: h.Principal.Inbox()}
	return nats.Connect("tls://"+h.Address, append(testenv.Must(identity.Options()),
		nats.Name(name), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
}

// dial connects under a name, which decides between making requests and plain subscribing.
func (h holder) dial(name string) (conn *nats.Conn) {
	testenv.Eventually(h.t, "the connection is let in", func() bool { conn, _ = h.try(name); return conn != nil })
	h.t.Cleanup(conn.Close)
	return conn
}

// anotherMaster is the part of a second master that knows the credentials.
func anotherMaster(t *testing.T, m *mastertest.Master) (*keys.Credentials, *keys.Authoriser) {
	credentials := testenv.Must(keys.OpenCredentials(t.Context(), testenv.Must(streams.OpenBucket(t.Context(), dialAsMaster(t, m), streams.KeysBucket)), func(bus.Principal) {}))
	return credentials, keys.NewAuthoriser(testenv.Must(keys.LoadSecrets(m.Settings.DataDir()+"/secrets")), nil, credentials)
}

func TestEveryOperationAgainstEveryRole(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	watching := []string{bus.OpEvents}
	operating := slices.Concat(watching, []string{
		bus.OpPresence, bus.OpJobRun, bus.OpJobCheck, bus.OpJobPiece, bus.OpJobMatch, bus.OpRunner, bus.OpWheel, bus.OpMine, bus.OpReactorStatus,
		bus.OpKeyList, bus.OpKeyClaims, bus.OpCloudPlan, bus.OpCloudApply, bus.OpCloudSurvey, bus.OpCloudPower, bus.OpCloudCatalogue,
	})
	all := slices.Concat(operating, []string{
		bus.OpKeyAccept, bus.OpKeyReject, bus.OpKeyDelete, bus.OpKeySeed, bus.OpKeyAssign, bus.OpKeyApprove,
		bus.OpTokenIssue, bus.OpTokenList, bus.OpTokenRevoke, bus.OpAccessIssue, bus.OpAccessList, bus.OpAccessRevoke, "yet-to-come",
	})
	for access, allowed := range map[client.Access][]string{
		watcher("narrow", "salt/cloud/*"):        watching,
		watcher("wide", "salt/*"):                {bus.OpEvents, bus.OpPresence},
		operator("ops"):                          operating,
		{Name: "boss", Role: pb.Role_ROLE_ADMIN}: all,
	} {
		h := issue(t, m, access)
		caller := rpc.Caller{Conn: h.dial(bus.RequesterName), Principal: h.Principal}
		for _, operation := range all {
			err := caller.Call(t.Context(), operation, &emptypb.Empty{}, &emptypb.Empty{})
			if denied := strings.Contains(fmt.Sprint(err), "may not use"); denied == slices.Contains(allowed, operation) {
				t.Errorf("%s using %s: %v", access.Name, operation, err)
			}
		}
	}
}

func TestWheelActsWithItsCallersRole(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	newIdentity("web1").enrol(t, m)
	caller := issue(t, m, operator("ops"))
	answers := testenv.Must(rpc.Caller{Conn: caller.dial(bus.RequesterName), Principal: caller.Principal}.Start(t.Context(), bus.OpWheel,
		&pb.RunnerRequest{Fun: "key.delete", Args: value.ListToProto(value.Strings([]string{"web1"}))}))
	defer answers.Close()
	var ended []client.Event
	testenv.Eventually(t, "the call ends", func() bool {
		ended = storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/wheel/*/ret"})
		return len(ended) > 0
	})
	testenv.WantText(t, value.Repr(ended[0].Data()), "needs the role admin")
	if left := testenv.Must(m.Client.Keys(t.Context(), "")); len(left) != 1 {
		t.Errorf("keys left: %v", left)
	}
}

func TestCredentialCannotPoseAsAnotherOrReadItsAnswers(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	h := issue(t, m, watcher("web", "*"))
	for _, subject := range []string{"api.admin.job-run", "api.Reactor.job-run", "api.web=232.events", "in.admin.ended", "salt.cloud.x.created", "$JS.API.INFO"} {
		if !refused(h.dial(bus.RequesterName), publishing(subject)) {
			t.Errorf("it may publish to %s", subject)
		}
	}
	for _, subject := range []string{"in.admin.>", "in.>", "api.>", ">"} {
		if !refused(h.dial(bus.RequesterName), subscribing(subject)) {
			t.Errorf("it may subscribe to %s", subject)
		}
	}
}

// connectThreeWays returns a check that all three connections have been cut, unless one was refused.
func (h holder) connectThreeWays() (awaitCut func(), ok bool) {
	requester, _ := h.try(bus.RequesterName)
	subscriber, _ := h.try("stock")
	following, err := client.Connect(h.Credential)
	if err == nil {
		h.t.Cleanup(following.Close)
		_, err = following.Cursor(h.t.Context())
	}
	return func() {
		testenv.Eventually(h.t, string(h.Principal)+" is cut off", func() bool { return requester.IsClosed() && subscriber.IsClosed() })
		for _, err := range following.Events(h.t.Context(), client.EventQuery{}) {
			if !errors.Is(err, client.ErrCredentialEnded) {
				h.t.Errorf("following events as %s: %v", h.Principal, err)
			}
		}
		if _, err := client.Connect(h.Credential); err == nil {
			h.t.Errorf("%s is let in again", h.Principal)
		}
	}, err == nil && requester != nil && subscriber != nil
}

func TestRevokingOnAnyMasterCutsACredentialsConnectionsAndNoOthers(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	bystander := issue(t, m, watcher("bystander", "*")).dial("")
	elsewhere, _ := anotherMaster(t, m)
	for name, revoke := range map[string]func() error{
		"here":      func() error { return m.Client.Revoke(t.Context(), "here") },
		"elsewhere": func() error { _, err := elsewhere.Revoke(t.Context(), "elsewhere"); return err },
	} {
		h, awaitCut := issue(t, m, watcher(name, "*")), func() {}
		testenv.Eventually(t, "it is let in", func() (ok bool) { awaitCut, ok = h.connectThreeWays(); return ok })
		testenv.Eventually(t, "it is revoked", func() bool { return revoke() == nil })
		awaitCut()
	}
	if err := bystander.Flush(); err != nil {
		t.Errorf("the bystander: %v", err)
	}
}

func TestExpiryCutsACredentialsConnections(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	// On a busy machine, the first may expire before it has connected.
	for lifetime := 500 * time.Millisecond; lifetime < time.Minute; lifetime *= 2 {
		access := operator("for-" + lifetime.String())
		access.Lifetime = lifetime
		if awaitCut, ok := issue(t, m, access).connectThreeWays(); ok {
			awaitCut()
			return
		}
	}
	t.Fatal("no credential was let in")
}

func TestReissuedNameSharesNothingWithItsFormerHolderAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	first := issue(t, m, watcher("ci", "*"))
	if _, err := m.Client.Issue(t.Context(), operator("ci")); err == nil {
		t.Fatal("a name in use was issued again")
	}
	if err := m.Client.Revoke(t.Context(), "ci"); err != nil {
		t.Fatal(err)
	}
	second := issue(t, m, operator("ci"))
	m.Close()
	m = mastertest.Resume(t, m.Settings.Dir)

	if _, err := first.try(bus.RequesterName); err == nil {
		t.Error("the first holder is let in")
	}
	if !refused(second.dial(bus.RequesterName), subscribing(first.Principal.Inbox()+".>")) {
		t.Error("the second holder may read the first one's answers")
	}
	// This is how a master goes on with work that the first holder began.
	if _, err := client.Over(dialAccount(t, m, bus.AccountOps), first.Principal).Keys(t.Context(), ""); err == nil {
		t.Error("the first holder has the second one's role")
	}
	newIdentity("web1").enrol(t, m)
	startJob(t, second.connect(), "web1", "test.ping")
	if events := storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/job/*/new"}); len(events) != 1 || events[0].GetJob().GetUser() != "ci#2" {
		t.Errorf("the job's events: %v", events)
	}
}

func TestOneOfRacingMastersIssuesAName(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	var racing sync.WaitGroup
	won := make(chan *pb.Access, 4)
	start := make(chan struct{})
	for range cap(won) {
		credentials, _ := anotherMaster(t, m)
		racing.Go(func() {
			<-start
			request := &pb.AccessRequest{Name: "ci", Role: pb.Role_ROLE_OPERATE, PublicKey: testenv.Must(testenv.Must(nkeys.CreateUser()).PublicKey())}
			if access, err := credentials.Issue(t.Context(), keys.Admin, request); err == nil {
				won <- access
			}
		})
	}
	close(start)
	if racing.Wait(); len(won) != 1 {
		t.Fatalf("%d won", len(won))
	}
	winner := <-won
	testenv.Eventually(t, "the first master lists the winner", func() bool {
		list := testenv.Must(m.Client.Credentials(t.Context()))
		return len(list) == 1 && list[0].GetPublicKey() == winner.GetPublicKey()
	})
}

func TestBadRequestsForCredentialsAreRefused(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	for access, want := range map[client.Access]string{
		operator("ADMIN"):                 "master's own",
		operator("reactor"):               "master's own",
		operator("Schedule"):              "master's own",
		operator("ci#2"):                  "cannot name",
		operator(""):                      "cannot name",
		operator(strings.Repeat("x", 65)): "cannot name",
		{Name: "a"}:                       "needs a role",
		{Name: "a", Role: 4}:              "needs a role",
		watcher("a", "salt/cloud/web*"):   "whole name",
		watcher("a", ""):                  "a pattern has",
		{Name: "a", Role: pb.Role_ROLE_ADMIN, Pattern: "salt/*"}:    "only the watch role",
		{Name: "a", Role: pb.Role_ROLE_ADMIN, Lifetime: -time.Hour}: "above zero",
	} {
		_, err := m.Client.Issue(t.Context(), access)
		testenv.WantText(t, fmt.Sprint(err), want)
	}
	testenv.WantText(t, fmt.Sprint(m.Client.Revoke(t.Context(), "nobody")), "no credential named")
	if list := testenv.Must(m.Client.Credentials(t.Context())); len(list) > 0 {
		t.Errorf("issued %v", list)
	}
}

func TestSecretLogsInOnlyUnderItsOwnNameAndWhileInForce(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	ops, gone := issue(t, m, operator("ops")), issue(t, m, operator("gone"))
	if err := m.Client.Revoke(t.Context(), "gone"); err != nil {
		t.Fatal(err)
	}
	admin := testenv.Must(bus.ReadCredential(m.Settings.DataDir() + "/" + bus.LocalCredentialFile))
	_, authoriser := anotherMaster(t, m)
	for login, want := range map[[2]string]string{
		{"ops", ops.Seed}: "ops operate", {"admin", admin.Seed}: "admin admin",
		{"admin", ops.Seed}: "", {"ops", admin.Seed}: "", {"nobody", admin.Seed}: "", {"Reactor", admin.Seed}: "",
		{"gone", gone.Seed}: "", {"ops", ""}: "", {"", ""}: "",
	} {
		principal, role, err := authoriser.CheckSecret(login[0], login[1])
		if got := fmt.Sprint(principal, " ", bus.RoleName(role)); want == "" && !errors.Is(err, keys.ErrWrongSecret) || want != "" && got != want {
			t.Errorf("as %q: %s, %v", login[0], got, err)
		}
	}
}

func TestOnlyTheWatchRoleIsRefusedAnUpload(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	upload := func(h holder) error {
		caller := rpc.Caller{Conn: h.dial(bus.RequesterName), Principal: h.Principal}
		return caller.Call(t.Context(), bus.OpEvents, &pb.EventsRequest{Pattern: strings.Repeat("x", 2<<20)}, &pb.EventsReply{})
	}
	testenv.WantText(t, fmt.Sprint(upload(issue(t, m, watcher("wanda", "*")))), "may send none")
	if err := upload(issue(t, m, operator("olga"))); strings.Contains(fmt.Sprint(err), "this credential") {
		t.Errorf("an operator's upload: %v", err)
	}
}

func TestRevokingACredentialEndsItsJoinTokensAndNoOthers(t *testing.T) {
	t.Parallel()
	m, ctx := mastertest.Start(t, nil), t.Context()
	access := client.Access{Name: "ada", Role: pb.Role_ROLE_ADMIN}
	testenv.Must(issue(t, m, access).connect().IssueToken(ctx, &pb.TokenRequest{}))
	testenv.Must(m.Client.IssueToken(ctx, &pb.TokenRequest{}))
	if usable := testenv.Must(m.Client.Tokens(ctx)); len(usable) != 2 {
		t.Fatalf("before: %v", usable)
	}
	testenv.Must(0, m.Client.Revoke(ctx, "ada"))
	issue(t, m, access)
	if usable := testenv.Must(m.Client.Tokens(ctx)); len(usable) != 1 || usable[0].GetUser() != string(keys.Admin) {
		t.Errorf("after: %v", usable)
	}
}
