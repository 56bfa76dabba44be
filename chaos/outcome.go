package chaos

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// outcome is all that the checker goes by. None of it but the history has passed through a master.
type outcome struct {
	history
	// These are read from the store.
	lifecycle, activity []*pb.Event
	records             map[string]*pb.Machine
	keys                map[string]*pb.MinionKey
	// queuedFor has, by job, the addresses of the minions that it waits for.
	queuedFor map[string][]string
	// unfinished counts the events that a worker or a reactor has yet to be done with.
	unfinished int

	items []fakecloud.Item
	// hosts has every machine that ever ran, and running those that still do, by their servers' ids.
	hosts   []evidence
	running map[string]evidence
	// answering has the minions that answer a ping, which is sent once nothing is unfinished.
	answering map[string]bool
}

func (r *round) look() (*outcome, error) {
	ctx, cancel := context.WithTimeout(r.tb.Context(), 45*time.Second)
	defer cancel()
	if !allReady(r.daemons) {
		return nil, errors.New("a daemon is not ready")
	}
	o := &outcome{
		records: map[string]*pb.Machine{}, keys: map[string]*pb.MinionKey{}, queuedFor: map[string][]string{},
		running: map[string]evidence{}, answering: map[string]bool{},
	}
	if err := r.readStore(ctx, o); err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	o.history, o.items = r.history.copy(), r.cloud.Inventory()
	for _, m := range o.machines {
		host := m.examine()
		o.hosts = append(o.hosts, host)
		for _, item := range o.items {
			if item.Machine != nil && item.Machine.Guest() == fakecloud.Guest(m) {
				o.running[item.ID] = host
			}
		}
	}
	if o.unfinished > 0 {
		return o, nil
	}
	for answer, err := range r.client.Run(ctx, client.Call{Target: "*", Function: "test.ping"}, client.Rollout{Patience: time.Second}) {
		if err != nil {
			return nil, fmt.Errorf("pinging: %w", err)
		}
		o.answering[answer.ID] = answer.Succeeded()
	}
	return o, nil
}

// readStore logs in as a master does, with the secrets of this round's own installation.
func (r *round) readStore(ctx context.Context, o *outcome) error {
	secrets, err := keys.LoadSecrets(filepath.Join(r.daemons[0].dir(), secretsFolder))
	if err != nil {
		return err
	}
	options, err := bus.Identity{Key: secrets.MasterKey(bus.AccountCore), CA: secrets.CA.PEM(), Inbox: "_INBOX"}.Options()
	if err != nil {
		return err
	}
	conn, err := nats.Connect(bus.URLs(r.busAddresses()), options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := streams.OpenCluster(conn) // It reads up to the end that each stream's leader knows.
	if err != nil {
		return err
	}
	// The backlog is read first, so that when there is none, the rest is final.
	for _, name := range [][2]string{{streams.Lifecycle, "workers"}, {streams.Lifecycle, "reactor"}} {
		limited, cancel := context.WithTimeout(ctx, 3*time.Second)
		consumer, err := js.Consumer(limited, name[0], name[1])
		if cancel(); err != nil {
			return fmt.Errorf("consumer %s: %w", name[1], err)
		}
		o.unfinished += int(consumer.CachedInfo().NumPending) + consumer.CachedInfo().NumAckPending
	}
	for _, name := range []string{streams.Lifecycle, streams.Activity, "KV_" + streams.KeysBucket} {
		if err := streams.Each(ctx, js, name, ">", o.take); err != nil {
			return fmt.Errorf("stream %s: %w", name, err)
		}
	}
	return nil
}

func (o *outcome) take(message *jetstream.RawStreamMsg) (err error) {
	id, isKey := strings.CutPrefix(message.Subject, "$KV."+streams.KeysBucket+".")
	switch event := new(pb.Event); {
	case strings.HasPrefix(message.Subject, streams.LifecyclePrefix+"salt.cloud."):
		o.lifecycle, err = append(o.lifecycle, event), proto.Unmarshal(message.Data, event)
	case strings.HasPrefix(message.Subject, streams.ActivityPrefix):
		o.activity, err = append(o.activity, event), proto.Unmarshal(message.Data, event)
	case strings.HasPrefix(message.Subject, streams.RecordPrefix):
		record := &pb.Machine{}
		err = proto.Unmarshal(message.Data, record)
		if o.records[record.GetSpec().GetName()] = record; record.GetCreateId() == "" {
			delete(o.records, record.GetSpec().GetName())
		}
	case strings.HasPrefix(message.Subject, "queued."):
		queued := &pb.QueuedJob{}
		err = proto.Unmarshal(message.Data, queued)
		o.queuedFor[queued.GetJid()] = queued.GetMinions()
	case isKey && len(message.Data) == 0:
		delete(o.keys, id)
	case isKey && !strings.Contains(id, "."):
		o.keys[id] = &pb.MinionKey{}
		err = proto.Unmarshal(message.Data, o.keys[id])
	}
	return err
}
