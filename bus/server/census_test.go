package server

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/testenv"
)

func admitByName(_ context.Context, login bus.Login) (bus.Grant, error) {
	return bus.Grant{Account: bus.AccountFleet, User: login.Name, MaxSubscriptions: 1}, nil
}

// startCluster routes two servers to each other, with the accounts of one that has the callout.
func startCluster(t *testing.T) (first, second testBus) {
	alone := startBus(t, nil)
	var (
		members []testBus
		route   string
	)
	for _, name := range []string{"first", "second"} {
		options := testenv.Must(alone.config.options())
		options.ServerName, options.JetStream, options.NoLog = name, false, true
		options.Cluster = natsserver.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, PoolSize: -1}
		if route != "" {
			options.Routes = natsserver.RoutesFromStr(route)
		}
		member := testBus{&Server{config: alone.config, nats: testenv.Must(natsserver.NewServer(options)), open: func() {}}, t, alone.secrets}
		member.nats.Start()
		t.Cleanup(member.Stop)
		testenv.Eventually(t, name+" listens", func() bool { return member.nats.Addr() != nil && member.nats.ClusterAddr() != nil })
		if err := (Callout{Admit: admitByName, Issuer: alone.secrets.Issuer(), Log: zap.NewNop()}).Serve(t.Context(), member.master(bus.AccountAuth)); err != nil {
			t.Fatal(err)
		}
		members, route = append(members, member), "nats://"+member.nats.ClusterAddr().String()
	}
	testenv.Eventually(t, "the servers know each other", func() bool { return len(members[0].nats.ActivePeers())*len(members[1].nats.ActivePeers()) > 0 })
	return members[0], members[1]
}

func (b testBus) dialAs(user string) (conn *nats.Conn) {
	testenv.Eventually(b.t, user+" is let in", func() bool { conn, _ = b.dial(nats.Name(user)); return conn != nil })
	return conn
}

func TestCensusAndEvictorCoverEveryServer(t *testing.T) {
	t.Parallel()
	first, second := startCluster(t)
	near, far := first.dialAs("twice"), second.dialAs("twice")
	second.dialAs("far")
	system := first.master(bus.AccountSystem)
	census := testenv.Must(TakeCensus(t.Context(), system, bus.AccountFleet, zap.NewNop()))
	await := func(users string) {
		t.Helper()
		testenv.Eventually(t, "the census has "+users, func() bool { return strings.Join(census.Users(), " ") == users })
	}
	await("far twice")
	extra := second.dialAs("far")
	second.dialAs("later")
	await("far later twice")
	extra.Close()
	Evictor{Conn: system, Admitted: func(_, user string) bool { return user != "twice" }, Log: zap.NewNop()}.Evict("twice")
	testenv.Eventually(t, "both are cut off", func() bool { return near.IsClosed() && far.IsClosed() })
	await("far later")

	// A server that dies says nothing of its clients.
	census.mu.Lock()
	census.users[connection{"dead", 1}] = "stranded"
	census.mu.Unlock()
	if err := census.recount(); err != nil {
		t.Fatal(err)
	}
	await("far later")
}

func TestListingMissesNobodyWhenOthersLeaveBetweenPages(t *testing.T) {
	t.Parallel()
	system := startBus(t, nil).master(bus.AccountSystem)
	const total, leaving = 3 * connzPage, 700
	var asked atomic.Bool
	testenv.Must(system.Subscribe("$SYS.REQ.SERVER.shifting.CONNZ", func(message *nats.Msg) {
		var options natsserver.ConnzOptions
		_ = json.Unmarshal(message.Data, &options)
		page, first := &natsserver.Connz{}, 1+options.Offset
		if asked.Swap(true) {
			first += leaving
		}
		for id := first; id <= total && len(page.Conns) < options.Limit; id++ {
			page.Conns = append(page.Conns, &natsserver.ConnInfo{Cid: uint64(id)})
		}
		_ = message.Respond(testenv.Must(json.Marshal(natsserver.ServerAPIConnzResponse{Data: page})))
	}))
	var seen []uint64
	err := eachOnServer(system, "shifting", natsserver.ConnzOptions{}, func(at connection, _ string) { seen = append(seen, at.id) })
	if err != nil || len(seen) != total || len(slices.Compact(seen)) != total {
		t.Errorf("saw %d of %d: %v", len(seen), total, err)
	}
}
