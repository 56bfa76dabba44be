package cloud

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// offerSubject asks every worker whether it takes a Spec. Those that do answer with their id.
	offerSubject  = "offer"
	offerPatience = time.Second
	// orphanDeliveries is how often an operation waits, for orphanDelay, for a worker that takes it.
	orphanDeliveries = 30
	orphanDelay      = time.Second
)

// Sharing says what a worker takes when there may be others.
type Sharing struct {
	// Providers, unless it is nil, lists the aliases of the only providers that it takes.
	Providers []string
}

// workerAddress reaches one worker.
type workerAddress string

func (a workerAddress) prefix() string                 { return "worker." + string(a) }
func (a workerAddress) Inbox() string                  { return "in.master" }
func (a workerAddress) Request(question string) string { return a.prefix() + ".master." + question }

func providerSpec(alias, driver, profile string) *pb.Spec {
	return &pb.Spec{Name: "any", Provider: alias, Driver: driver, Profile: profile}
}

// barred says why this worker must leave a provider alone, even if no other takes it.
func (w *Worker) barred(spec *pb.Spec) error {
	if w.Sharing == nil || slices.Contains(w.Sharing.Providers, spec.GetProvider()) {
		return nil
	}
	// Any other host would take the machines of such a driver for gone.
	if kind, _ := w.kind(spec.GetDriver()); w.Sharing.Providers != nil || kind.Resume != nil {
		return fmt.Errorf("no running worker takes the provider %s: start one that has it in worker_providers", spec.GetProvider())
	}
	return nil
}

// declines says why another worker should have a machine: mostly that this one lacks the provider or its credentials.
func (w *Worker) declines(files *config.Files, spec *pb.Spec) error {
	if err := w.barred(spec); err != nil || w.Sharing == nil {
		return err
	}
	machine, err := w.existingMachine(files, spec)
	if err == nil {
		_, err = w.open(machine.Driver, machine.Settings)
	}
	return err
}

// takes is the opposite of declines, with the files as they are now.
func (w *Worker) takes(spec *pb.Spec) bool {
	if w.Sharing == nil {
		return true
	}
	files, err := w.loadFiles()
	return err == nil && w.declines(files, spec) == nil
}

func (w *Worker) serveOffers() error {
	subscription, err := w.Records.js.Conn().Subscribe(offerSubject, func(message *nats.Msg) {
		if spec := (&pb.Spec{}); proto.Unmarshal(message.Data, spec) == nil && w.takes(spec) {
			_ = message.Respond([]byte(w.address))
		}
	})
	return w.Intake.Watch(subscription, err)
}

// taker returns a worker that takes a machine, or none.
func (w *Worker) taker(ctx context.Context, spec *pb.Spec) workerAddress {
	ctx, cancel := context.WithTimeout(ctx, offerPatience)
	defer cancel()
	data, _ := proto.Marshal(spec) // It has been encoded before.
	answer, err := w.Records.js.Conn().RequestWithContext(ctx, offerSubject, data)
	if err != nil {
		return ""
	}
	return workerAddress(answer.Data)
}

// orElsewhere answers a question about a provider here or, if this worker declines it and another takes
// it, there. With no taker it is tried here after all, for an error that names the cause.
func orElsewhere[Request proto.Message, T any, Answer interface {
	*T
	proto.Message
}](ctx context.Context, w *Worker, files *config.Files, spec *pb.Spec, question string, request Request, here func() (Answer, error)) (Answer, error) {
	if w.declines(files, spec) == nil {
		return here()
	}
	if other := w.taker(ctx, spec); other != "" {
		answer := Answer(new(T))
		return answer, rpc.Caller{Conn: w.Records.js.Conn(), Principal: other, Watch: true}.Call(ctx, question, request, answer)
	}
	if err := w.barred(spec); err != nil {
		return nil, err
	}
	return here()
}

// passOn gives an operation that this worker declines back to the bus, unless it has waited long enough
// for a worker that takes it. Such a one may be restarting.
func (w *Worker) passOn(ctx context.Context, message jetstream.Msg, spec *pb.Spec) bool {
	if w.taker(ctx, spec) != "" {
		_ = message.Nak()
		return true
	}
	if delivery, err := message.Metadata(); err == nil && delivery.NumDelivered > orphanDeliveries {
		return false
	}
	_ = message.NakWithDelay(orphanDelay)
	return true
}
