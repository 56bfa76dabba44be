package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/wheel/saltkey"
	pb "github.com/natron-fleet/natron/proto"
)

// keyChange is accepting, rejecting or deleting.
type keyChange struct {
	// done is the verb, as in "accepted".
	done    string
	include saltkey.Include
	confirm func(context.Context) (bool, error)
	apply   func(context.Context, []*pb.MinionKey) (*pb.KeyChanges, error)
}

func (k *keyRun) accept(ctx context.Context, master *client.Client, match string) error {
	if k.flags.Changed("pub") {
		return k.seed(ctx, master, match)
	}
	include := saltkey.Include{Rejected: k.include.Rejected || k.includeAll, Denied: k.include.Denied}
	return k.change(ctx, master, match, keyChange{"accepted", include, k.confirmByDefault, master.AcceptKeys})
}

func (k *keyRun) reject(ctx context.Context, master *client.Client, match string) error {
	include := saltkey.Include{Accepted: k.include.Accepted || k.includeAll, Denied: k.include.Denied}
	return k.change(ctx, master, match, keyChange{"rejected", include, k.confirmByDefault, master.RejectKeys})
}

func (k *keyRun) remove(ctx context.Context, master *client.Client, match string) error {
	all := saltkey.Include{Accepted: true, Rejected: true, Denied: true}
	return k.change(ctx, master, match, keyChange{"deleted", all, k.confirm, func(ctx context.Context, keys []*pb.MinionKey) (*pb.KeyChanges, error) {
		deleted, err := master.DeleteKeys(ctx, keys)
		return &pb.KeyChanges{Keys: deleted}, err
	}})
}

// change shows the keys that match, asks, and changes those very keys.
func (k *keyRun) change(ctx context.Context, master *client.Client, match string, change keyChange) error {
	listing, err := master.AllKeys(ctx, match)
	if err != nil {
		return err
	}
	keys := change.include.Of(listing.GetKeys())
	if len(keys) == 0 {
		k.tell("The key glob '%s' does not match any %s keys.", match, statesIn(change.include))
		return nil
	}
	plan := fmt.Sprintf("The following keys are going to be %s:\n%s", change.done, strings.TrimSuffix(keyText(saltkey.Matched(keys)), "\n"))
	if k.yes {
		k.tell("%s", plan)
	} else {
		k.say("%s", plan)
		if agreed, err := change.confirm(ctx); !agreed {
			return err
		}
	}
	changes, err := change.apply(ctx, keys)
	if err != nil {
		return err
	}
	if left := len(keys) - len(changes.GetKeys()) - len(changes.GetRefusals()); left > 0 {
		k.tell("%d of those keys had changed meanwhile, or shared a name, and stayed as they were.", left)
	}
	return k.reportChanges(changes, change.done)
}

// tell is say, unless -q is given.
func (k *keyRun) tell(format string, args ...any) {
	if !k.quiet {
		k.say(format, args...)
	}
}

func statesIn(include saltkey.Include) string {
	states := []string{"unaccepted"}
	for i, included := range []bool{include.Accepted, include.Rejected, include.Denied} {
		if included {
			states = append(states, []string{"accepted", "rejected", "denied"}[i])
		}
	}
	last := len(states) - 1
	return strings.TrimPrefix(strings.Join(states[:last], ", ")+" or "+states[last], " or ")
}

func (k *keyRun) reportChanges(changes *pb.KeyChanges, done string) (err error) {
	switch {
	case k.quiet:
	case k.printing.format != "":
		err = k.printing.print(saltkey.Matched(changes.GetKeys()))
	default:
		for _, key := range changes.GetKeys() {
			fmt.Fprintf(k.printing.to, "Key for minion %s %s.\n", key.GetId(), done)
		}
	}
	if refusals := changes.GetRefusals(); len(refusals) > 0 {
		return errors.New(strings.Join(refusals, "\nnatron: "))
	}
	return err
}
