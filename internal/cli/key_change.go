package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/plaintext"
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

// confirmByDefault is confirm, except that on a terminal the Enter key alone agrees.
func (k *keyRun) confirmByDefault(ctx context.Context) (bool, error) {
	if !isTerminal(k.In) {
		return k.confirm(ctx)
	}
	fmt.Fprint(k.Err, "Proceed? [n/Y] ")
	agreed := make(chan bool, 1)
	go func() {
		line, err := bufio.NewReader(k.In).ReadString('\n')
		agreed <- err == nil && strings.HasPrefix(strings.ToLower(strings.TrimSpace(line))+"y", "y")
	}()
	select {
	case <-ctx.Done():
		return false, exit(exitInterrupted, "\nInterrupted. Nothing was changed.")
	case answer := <-agreed:
		return answer, nil
	}
}

// seed accepts a key from a file. The operator has named both the id and the key, so it does not ask.
func (k *keyRun) seed(ctx context.Context, master *client.Client, id string) error {
	text, err := plaintext.ReadFile(k.publicFile)
	if err != nil {
		return err
	}
	// Checked here too, so that a private key that was named by mistake is not sent.
	public := strings.TrimSpace(text)
	if !saltkey.IsPublicKey(public) {
		return fmt.Errorf("%s is not the public key of a Natron minion: make a pair with `natron key --gen-keys %s`", k.publicFile, id)
	}
	changes, err := master.SeedKey(ctx, &pb.SeedRequest{Id: id, PublicKey: public})
	if err != nil {
		return err
	}
	if len(changes.GetKeys())+len(changes.GetRefusals()) == 0 {
		k.tell("That key is already accepted for %s.", id)
	}
	return k.reportChanges(changes, "accepted")
}

// generate needs no master, and overwrites no key.
func (k *keyRun) generate(_ context.Context, name string) error {
	if filepath.Base(name) != name {
		return usageError("--gen-keys takes a name, and --gen-keys-dir the folder")
	}
	private, public, err := saltkey.NewPair()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(k.keyDir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(k.keyDir, name)
	if err := writeNewKey(path+".pem", private, 0o400); err != nil {
		return err
	}
	if err := writeNewKey(path+".pub", public, 0o644); err != nil {
		return errors.Join(err, os.Remove(path+".pem"))
	}
	k.tell("Made a key with the fingerprint %s.\nAccept it with `natron key -a %s --pub %[3]s.pub`, and copy %[3]s.pem to the minion as /var/lib/natron/minion/minion.key.",
		bus.FingerprintOf(public), name, path)
	return nil
}

func writeNewKey(path, key string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is: remove it, or choose another name", path)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, key)
	return errors.Join(err, file.Close())
}
