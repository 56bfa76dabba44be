package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/wheel/saltkey"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value/plaintext"
)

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
