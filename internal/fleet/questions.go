package fleet

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// probeTimeout is how long a connected minion may take to say that it is there.
	probeTimeout = 5 * time.Second
	// awaitInterval is how often Await tries when no hello has prompted it.
	awaitInterval = 500 * time.Millisecond
)

var errNotConnected = errors.New("the minion is not connected")

// ask sends a command and waits for its answer.
func (f *Fleet) ask(ctx context.Context, minion bus.Minion, command *pb.Command) (*pb.Answer, error) {
	command.Ticket = nuid.Next()
	data, err := proto.Marshal(command)
	if err != nil {
		return nil, err
	}
	// With the address in its name, only this minion can answer.
	name := minion.String() + "." + command.GetTicket()
	answers, stop := f.questions.wait(name)
	defer stop()
	if err := f.config.Conn.PublishRequest(minion.Commands(), undelivered+"question."+name, data); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case answer := <-answers:
		if answer == nil {
			return nil, errNotConnected
		}
		if answer.GetError() != "" {
			return nil, errors.New(answer.GetError())
		}
		return answer, nil
	}
}

func (f *Fleet) answer(_ context.Context, up uplink, answer *pb.Answer) error {
	if f.questions.tell(up.from.String()+"."+answer.GetTicket(), answer) {
		return nil
	}
	return f.relay(up.from, answer)
}

// relayed is followed by a minion's address. Any master may get its answer or its hello, and tells the
// others there, since one of them or a worker may be waiting. No minion may subscribe to it.
const relayed = "relayed."

// relay passes on an answer or, with none, that the minion has arrived.
func (f *Fleet) relay(from bus.Minion, answer *pb.Answer) error {
	data, err := proto.Marshal(answer)
	if err != nil || !f.config.Clustered {
		return err
	}
	return f.config.Conn.Publish(relayed+from.String(), data)
}

func (f *Fleet) takeRelayed(message *nats.Msg) {
	from, answer := strings.TrimPrefix(message.Subject, relayed), &pb.Answer{}
	if len(message.Data) == 0 {
		f.arrivals.tell(from, struct{}{})
	} else if proto.Unmarshal(message.Data, answer) == nil {
		f.questions.tell(from+"."+answer.GetTicket(), answer)
	}
}

func (f *Fleet) arrived(minion bus.Minion) {
	f.arrivals.tell(minion.String(), struct{}{})
	_ = f.relay(minion, nil) // Those who wait also ask by themselves.
}

func (f *Fleet) probe(ctx context.Context, minion bus.Minion, jid string) (*pb.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return f.ask(ctx, minion, &pb.Command{Kind: &pb.Command_Probe{Probe: &pb.Probe{Jid: jid}}})
}

func addressOf(key *pb.MinionKey) bus.Minion {
	return bus.MinionWithKey(key.GetId(), key.GetPublicKey())
}

// Ping makes one round trip to the minion with this key.
func (f *Fleet) Ping(ctx context.Context, key *pb.MinionKey) error {
	_, err := f.probe(ctx, addressOf(key), "")
	return err
}

// Await returns once a round trip to the minion with this key has worked.
func (f *Fleet) Await(ctx context.Context, key *pb.MinionKey) error {
	arrivals, stop := f.arrivals.wait(addressOf(key).String())
	defer stop()
	for f.Ping(ctx, key) != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-arrivals:
		case <-time.After(awaitInterval):
		}
	}
	return nil
}

// Retire has a minion remove itself from its host.
func (f *Fleet) Retire(ctx context.Context, key *pb.MinionKey) error {
	_, err := f.ask(ctx, addressOf(key), &pb.Command{Kind: &pb.Command_Retire{Retire: &pb.Retire{}}})
	return err
}
