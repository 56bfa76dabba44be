package digitalocean

import (
	"cmp"
	"context"
	"strings"

	"github.com/digitalocean/godo"
	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	keyRole        = "ssh-key"
	keyDescription = "SSH key"
)

// planKeys plans the login key, and finds the account's keys that the settings name beside it.
func (r *resolution) planKeys(ctx context.Context) error {
	r.plan.Resources = append(r.plan.Resources, &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SSH_KEY, Role: keyRole, Description: keyDescription, Shared: true})
	names, err := translate.Words(r.origin.Entry("ssh_key_names"))
	if err != nil {
		return err
	}
	one := r.origin.Entry("ssh_key_name")
	for _, item := range one.Items() { // not split: this is how to give a name with a comma in it
		if text, _ := item.Text(); text != "" {
			names = append(names, translate.Word{Text: text, Pos: item.Pos})
		}
	}
	if len(names) == 0 {
		return nil
	}
	keys, err := cached(ctx, r.driver, &r.lookups.keys, "the SSH keys", r.api.Keys.List, keyID)
	if err != nil {
		return err
	}
	var ids []string
	for _, name := range names {
		key, err := translate.Pick(name, "SSH key in the account", keys, func(k godo.Key) (string, string) {
			if k.Fingerprint == name.Text {
				return k.Fingerprint, k.Name
			}
			return keyID(k), k.Name
		})
		if err != nil {
			return err
		}
		ids = append(ids, keyID(key))
	}
	r.plan.Details[keysDetail] = strings.Join(ids, " ")
	return nil
}

// makeKey finds the login key in the account, under whatever name, or else registers it.
func (d *driver) makeKey(ctx context.Context, order cloud.Order, planned *pb.Resource) (*pb.Resource, error) {
	key, _, err := d.api.Keys.GetByFingerprint(ctx, ssh.FingerprintLegacyMD5(order.LoginKey))
	if notFound(err) {
		key, _, err = d.api.Keys.Create(ctx, &godo.KeyCreateRequest{
			Name:      translate.MarksFor(order.Owner, planned).Name(),
			PublicKey: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(order.LoginKey))),
		})
	}
	if says(err, "already in use") {
		return nil, translate.Busyf("another machine has just registered the SSH key")
	}
	if err != nil || key == nil {
		return nil, translate.AskAgain(d.explain(cmp.Or(err, errEmptyAnswer), "registering the SSH key"))
	}
	marks := translate.MarksInName(key.Name)
	if marks.Installation != order.Owner.Installation {
		marks = translate.Marks{}
	}
	return translate.Made(planned, keyID(*key), marks.CreateID), nil
}
