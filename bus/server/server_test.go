package server

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

type testBus struct {
	*Server
	t       *testing.T
	secrets *keys.Secrets
}

func startBus(t *testing.T, admit func(context.Context, bus.Login) (bus.Grant, error)) testBus {
	b := startClosedBus(t)
	b.openTo(admit)
	return b
}

func startClosedBus(t *testing.T) testBus {
	dir := filepath.Join(t.TempDir(), "secrets")
	secrets := testenv.Must(keys.LoadSecrets(testenv.Must(dir, keys.CreateSecrets(dir))))
	server := testenv.Must(Start(Config{
		Host: "127.0.0.1", StoreDir: t.TempDir(), Certificate: secrets.CA.ServerCertificates(nil, time.Now),
		Issuer: secrets.Issuer(), MasterKey: secrets.MasterKey, Log: zap.NewNop(),
	}))
	t.Cleanup(server.Stop)
	return testBus{server, t, secrets}
}

func (b testBus) openTo(admit func(context.Context, bus.Login) (bus.Grant, error)) {
	if err := (Callout{Admit: admit, Issuer: b.secrets.Issuer(), Log: zap.NewNop()}).Serve(b.t.Context(), b.master(bus.AccountAuth)); err != nil {
		b.t.Fatal(err)
	}
	b.Open()
}

func (b testBus) master(account string) *nats.Conn {
	conn := testenv.Must(b.Connect(account))
	b.t.Cleanup(conn.Close)
	return conn
}

func (b testBus) dial(extra ...nats.Option) (*nats.Conn, error) {
	options := testenv.Must(bus.Identity{Key: testenv.Must(nkeys.CreateUser()), CA: b.secrets.CA.PEM(), Inbox: "in.test"}.Options())
	conn, err := nats.Connect(b.nats.ClientURL(), append(append(options, nats.NoReconnect(), nats.Timeout(time.Minute)), extra...)...)
	if err == nil {
		b.t.Cleanup(conn.Close)
	}
	return conn, err
}

func TestClientMustProveThatItHoldsItsKey(t *testing.T) {
	b := startBus(t, func(context.Context, bus.Login) (bus.Grant, error) {
		return bus.Grant{Account: bus.AccountFleet, User: "anyone", MaxSubscriptions: 1}, nil
	})
	if _, err := b.dial(); err != nil {
		t.Fatal(err)
	}
	anothers := testenv.Must(testenv.Must(nkeys.CreateUser()).PublicKey())
	if _, err := b.dial(nats.Nkey(anothers, testenv.Must(nkeys.CreateUser()).Sign)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with another's public key: %v", err)
	}
	masters := testenv.Must(b.secrets.MasterKey(bus.AccountCore).PublicKey())
	if _, err := b.dial(nats.Nkey(masters, testenv.Must(nkeys.CreateUser()).Sign)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with the master's public key: %v", err)
	}
	if _, err := b.dial(nats.Nkey("", nil)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with no key: %v", err)
	}
}

func TestSubscriberSeesStoredEventsAndAnEmptyGrantAllowsNothing(t *testing.T) {
	b := startBus(t, func(context.Context, bus.Login) (bus.Grant, error) {
		return bus.Grant{Account: bus.AccountWatch, User: "watcher", Subscribe: []string{"salt.cloud.*.created"}, MaxSubscriptions: 4}, nil
	})
	js := testenv.Must(streams.Open(b.master(bus.AccountCore)))
	if err := streams.Create(t.Context(), js, time.Hour); err != nil {
		t.Fatal(err)
	}
	watcher := testenv.Must(b.dial(nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	created := testenv.Must(watcher.SubscribeSync("salt.cloud.*.created"))
	if err := errors.Join(watcher.Publish("salt.cloud.forged.created", nil), watcher.Flush()); err != nil {
		t.Fatal(err)
	}
	if err := watcher.LastError(); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("publishing with an empty allow list: %v", err)
	}
	testenv.Must(streams.Write(t.Context(), js, []*nats.Msg{
		testenv.Must(streams.LifecycleMessage(bus.CloudTopic("web.1", "deploying"), &pb.Event{})),
		testenv.Must(streams.LifecycleMessage(bus.CloudTopic("web.1", "created"), &pb.Event{})),
	}))
	message, event := testenv.Must(created.NextMsg(time.Minute)), &pb.Event{}
	if err := proto.Unmarshal(message.Data, event); err != nil || message.Subject != "salt.cloud.web=2E1.created" || event.GetTag() != "salt/cloud/web.1/created" {
		t.Errorf("got %s on %s: %v", event.GetTag(), message.Subject, err)
	}
}

func TestKeyDeletedDuringTheHandshakeIsStillCutOff(t *testing.T) {
	var (
		deleted atomic.Bool
		evictor Evictor
	)
	b := startBus(t, func(context.Context, bus.Login) (bus.Grant, error) {
		// The key is good when it is looked up, and goes before the connection can be found.
		deleted.Store(true)
		evictor.Evict("web1")
		return bus.Grant{Account: bus.AccountFleet, User: "web1", MaxSubscriptions: 1}, nil
	})
	evictor = Evictor{Conn: b.master(bus.AccountSystem), Admitted: func(_, _ string) bool { return !deleted.Load() }, Log: zap.NewNop()}
	if err := evictor.Watch(t.Context()); err != nil {
		t.Fatal(err)
	}
	if conn, err := b.dial(); err == nil {
		testenv.Eventually(t, "the connection is closed", conn.IsClosed)
	} else if !deleted.Load() {
		t.Fatal(err)
	}
}

func TestLoginsThatQueuedTooLongAreNotAnswered(t *testing.T) {
	b := startBus(t, func(context.Context, bus.Login) (bus.Grant, error) { return bus.Grant{}, errors.New("no") })
	// A real request, as the server sends it.
	auth := b.master(bus.AccountAuth)
	requests := testenv.Must(auth.SubscribeSync("$SYS.REQ.USER.AUTH"))
	_ = auth.Flush()
	_, _ = b.dial()
	request := testenv.Must(requests.NextMsg(time.Minute))
	answers := testenv.Must(auth.SubscribeSync("answers.*"))

	queue := make(chan queuedLogin, 2)
	for name, age := range map[string]time.Duration{"stale": 2 * staleLogin, "fresh": -time.Hour} {
		queue <- queuedLogin{&nats.Msg{Sub: request.Sub, Reply: "answers." + name, Data: request.Data}, time.Now().Add(-age), func() {}}
	}
	refuse := func(context.Context, bus.Login) (bus.Grant, error) { return bus.Grant{}, errors.New("no") }
	go Callout{Admit: refuse, Issuer: b.secrets.Issuer(), Log: zap.NewNop()}.work(t.Context(), auth, queue)
	if first := testenv.Must(answers.NextMsg(time.Minute)); first.Subject != "answers.fresh" {
		t.Errorf("answered %s", first.Subject)
	}
	if late, err := answers.NextMsg(200 * time.Millisecond); err == nil {
		t.Errorf("answered %s", late.Subject)
	}
}

// dialEarly returns once a client is in its handshake, and has had the time to go further if it could.
func (b testBus) dialEarly() <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := b.dial()
		result <- err
	}()
	testenv.Eventually(b.t, "the client connects", func() bool { return b.nats.NumClients() > 0 })
	time.Sleep(100 * time.Millisecond)
	return result
}

func TestClientThatComesBeforeTheCalloutListensGetsInAtItsFirstAttempt(t *testing.T) {
	b := startClosedBus(t)
	result := b.dialEarly()
	b.openTo(admitByName)
	if err := <-result; err != nil {
		t.Error(err)
	}
}

func TestServerThatNeverOpenedStopsAndLetsNobodyIn(t *testing.T) {
	b := startClosedBus(t)
	result := b.dialEarly()
	if b.Stop(); <-result == nil {
		t.Error("the client got in")
	}
}

func TestPortInUseIsNamed(t *testing.T) {
	b := startBus(t, nil)
	config := b.config
	config.Port, config.StoreDir = b.Port(), t.TempDir()
	if _, err := Start(config); err == nil || !strings.Contains(err.Error(), "address already in use") {
		t.Errorf("got %v", err)
	}
}
