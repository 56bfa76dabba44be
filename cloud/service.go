package cloud

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud/config"
)

// What workers ask of each other, on the CORE account, about providers that they do not take.
const (
	askResolve       = "resolve"
	askPower         = "power"
	askListings      = "listings"
	askLookFor       = "look-for"
	askOffered       = "offered"
	askMade          = "made"
	askProviderCheck = "provider-check"
)

// Serve answers other workers' questions about providers, until the connection closes.
func (w *Worker) Serve(ctx context.Context) error {
	w.address = workerAddress(newID())
	if err := w.serveOffers(); err != nil {
		return err
	}
	return rpc.Service{
		Prefix: w.address.prefix(),
		Operations: map[string]rpc.Handler{
			askResolve:       withFiles(w, w.resolve),
			askPower:         withFiles(w, w.power),
			askListings:      withFiles(w, w.listingsFor),
			askLookFor:       withFiles(w, w.lookForListed),
			askOffered:       withFiles(w, w.offeredFor),
			askMade:          withFiles(w, w.madeFor),
			askProviderCheck: withFiles(w, w.checkProvider),
		},
		// Only masters and workers can log in to the account.
		Permit: func(bus.Principal, string) error { return nil },
		Intake: w.Intake,
		Log:    w.Log,
	}.Serve(ctx, w.Records.js.Conn())
}

// withFiles serves a question from the cloud files as they are now.
func withFiles[T any, Request interface {
	*T
	proto.Message
}, Answer proto.Message](w *Worker, answer func(context.Context, *config.Files, Request) (Answer, error)) rpc.Handler {
	return rpc.Unary(func(ctx context.Context, _ bus.Principal, request Request) (none Answer, _ error) {
		files, err := w.loadFiles()
		if err != nil {
			return none, err
		}
		return answer(ctx, files, request)
	})
}
