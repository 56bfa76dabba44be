package master_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// refused reports whether the server refuses what a fresh connection tries.
func refused(conn *nats.Conn, try func(*nats.Conn) error) bool {
	defer conn.Close()
	_ = errors.Join(try(conn), conn.Flush())
	return errors.Is(conn.LastError(), nats.ErrPermissionViolation)
}

func publishing(subject string) func(*nats.Conn) error {
	return func(conn *nats.Conn) error { return conn.Publish(subject, nil) }
}

func subscribing(subject string) func(*nats.Conn) error {
	return func(conn *nats.Conn) error {
		_, err := conn.SubscribeSync(subject)
		return err
	}
}

func TestMinionReachesOnlyItsOwnSubjects(t *testing.T) {
	m := mastertest.Start(t, nil)
	short, long := newIdentity("web1").enrol(t, m), newIdentity("web1.example.com").enrol(t, m)
	if refused(short.dial(t, m), publishing(short.Request(bus.UpAnswer))) || refused(short.dial(t, m), subscribing(short.Commands())) {
		t.Fatal("its own subjects were refused")
	}
	for _, subject := range []string{
		long.Request(bus.UpReturn), "up.web1.example.com." + long.Fingerprint + ".return", long.Commands(), short.Commands(), "undelivered.job.1.web1",
		"life.salt.cloud.web1.created", "state.web1", "api.admin.job-run", "$KV.keys.web1", "$SYS.REQ.SERVER.PING", "$JS.API.CONSUMER.MSG.NEXT.LIFECYCLE.workers",
	} {
		if !refused(short.dial(t, m), publishing(subject)) {
			t.Errorf("web1 may publish to %s", subject)
		}
	}
	for _, subject := range []string{long.Commands(), long.Inbox() + ".>", "job.>", "job.web1.*", "up.>", "_INBOX.>", ">"} {
		if !refused(short.dial(t, m), subscribing(subject)) {
			t.Errorf("web1 may subscribe to %s", subject)
		}
	}
}

func dialAsOperator(t *testing.T, m *mastertest.Master) *nats.Conn {
	credential := testenv.Must(bus.ReadCredential(m.Settings.DataDir() + "/" + bus.LocalCredentialFile))
	identity := bus.Identity{Key: testenv.Must(nkeys.FromSeed([]byte(credential.Seed))), CA: []byte(credential.CA), Inbox: credential.Principal.Inbox()}
	conn := testenv.Must(nats.Connect("tls://"+m.Address(), append(testenv.Must(identity.Options()), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...))
	t.Cleanup(conn.Close)
	return conn
}

func TestOperatorCannotReachTheConsumerAPIOrPoseAsAnother(t *testing.T) {
	m := mastertest.Start(t, nil)
	for _, subject := range []string{"$JS.API.CONSUMER.MSG.NEXT.LIFECYCLE.workers", "$JS.API.STREAM.INFO.LIFECYCLE", "api.master.survey", "in.other.1"} {
		if !refused(dialAsOperator(t, m), publishing(subject)) {
			t.Errorf("an operator may publish to %s", subject)
		}
	}
}

func TestMasterAnswersOnlyInTheSendersOwnInbox(t *testing.T) {
	m := mastertest.Start(t, nil)
	sender, victim := newIdentity("sender").enrol(t, m), newIdentity("victim").enrol(t, m)
	listener := victim.dial(t, m)
	commands := testenv.Must(listener.SubscribeSync(victim.Commands()))
	_ = listener.Flush()
	conn := sender.dial(t, m)
	_ = conn.PublishRequest(sender.Request(bus.UpHello), victim.Commands(), nil)
	// Messages are handled in order, so once this is answered the other has been dealt with.
	testenv.Must(conn.Request(sender.Request(bus.UpHello), nil, time.Minute))
	_ = listener.Flush()
	if pending, _, _ := commands.Pending(); pending != 0 {
		t.Error("the master's answer landed on another minion's job subject")
	}
}

func TestMinionsHeadersAndClaimsNeverReachAStream(t *testing.T) {
	m := mastertest.Start(t, nil)
	first, second, outsider := newIdentity("job-1").enrol(t, m), newIdentity("job-2").enrol(t, m), newIdentity("outsider").enrol(t, m)
	conns := map[string]*nats.Conn{}
	for _, i := range []identity{first, second, outsider} {
		conns[i.ID] = i.dial(t, m)
		testenv.Must(conns[i.ID].SubscribeSync(i.Commands()))
		_ = conns[i.ID].Flush()
	}
	job := startJob(t, m.Client, "job-*", "test.ping")
	for _, i := range []identity{outsider, first, second, first} {
		result := testenv.Must(proto.Marshal(&pb.Return{Jid: job.JID, Value: value.ToProto(value.String("from " + i.ID))}))
		headers := nats.Header{"Nats-Msg-Id": {"same"}, "Nats-Rollup": {"all"}, "Nats-TTL": {"1s"}}
		testenv.Must(conns[i.ID].RequestMsg(&nats.Msg{Subject: i.Request(bus.UpReturn), Header: headers, Data: result}, time.Minute))
	}
	var got []string
	for _, event := range storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/job/*"}) {
		got = append(got, event.GetReturn().GetId()+":"+event.GetReturn().GetReturn().GetString_())
	}
	if want := []string{":", "job-1:from job-1", "job-2:from job-2"}; !slices.Equal(got, want) {
		t.Errorf("stored %q, want %q", got, want)
	}
}

func TestMalformedMessagesCostOnlyThemselves(t *testing.T) {
	m := mastertest.Start(t, nil)
	noisy := newIdentity("noisy").enrol(t, m)
	conn, operator := noisy.dial(t, m), dialAsOperator(t, m)
	for _, data := range [][]byte{{0xff, 0xff}, {0x0a, 0x7f}, bytes.Repeat([]byte{0x12}, 900<<10), nil} {
		for _, kind := range []string{bus.UpHello, bus.UpAnswer, bus.UpReturn, bus.UpPiece, bus.UpFiles, bus.UpPillar, bus.UpEvent, bus.UpProgress, "unknown"} {
			_ = conn.PublishRequest(noisy.Request(kind), noisy.Inbox()+".1", data)
		}
		for _, operation := range []string{bus.OpJobRun, bus.OpCloudApply, bus.OpCloudPower, bus.OpJobPiece, "unknown"} {
			testenv.Must(operator.Request("api.admin."+operation, data, time.Minute))
		}
	}
	newIdentity("quiet").join(t, m)
	if got := outcomesOf(t, startJob(t, m.Client, "quiet", "test.ping"))["quiet"]; got.Value != value.Bool(true) {
		t.Errorf("afterwards: %+v", got)
	}
}

func TestKeyWorksOnlyUnderItsOwnID(t *testing.T) {
	m := mastertest.Start(t, nil)
	web := newIdentity("web1").enrol(t, m)
	newIdentity("db1").enrol(t, m)
	options := testenv.Must(bus.Identity{Key: web.Pair, CA: m.Worker.Master.CA, Inbox: "in.x"}.Options())
	if _, err := nats.Connect("tls://"+m.Address(), append(options, nats.Name("db1"))...); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("got %v", err)
	}
}
