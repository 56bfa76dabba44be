package ec2

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	keyRole        = "ssh-key"
	keyDescription = "key pair"
)

// planKey settles the instance's one key pair: the named one, or else the login key, imported.
func (r *resolution) planKey(ctx context.Context) error {
	name := strings.TrimSpace(r.settings.KeyName)
	if name == "" {
		if kind := r.order.LoginKey.Type(); kind != ssh.KeyAlgoED25519 && kind != ssh.KeyAlgoRSA {
			return r.checkKeyArrives("EC2 imports only RSA and Ed25519 keys, and the login key is " + kind)
		}
		r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SSH_KEY, Role: keyRole, Description: keyDescription, Shared: true})
		return nil
	}
	all, err := r.lookups.keys.Get(ctx, r.scope(), func() ([]types.KeyPairInfo, error) { return r.keyPairs(ctx) })
	if err != nil {
		return err
	}
	word := translate.Word{Text: name, Pos: r.origin.Entry("keyname").Pos}
	pair, err := translate.Pick(word, "key pair in "+r.Region, all, func(k types.KeyPairInfo) (string, string) {
		return aws.ToString(k.KeyName), aws.ToString(k.KeyName)
	})
	if err != nil {
		return err
	}
	// Fingerprints come in several formats, so only the key itself is compared, where EC2 gives it.
	public, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(aws.ToString(pair.PublicKey)))
	if public != nil && !bytes.Equal(public.Marshal(), r.order.LoginKey.Marshal()) {
		return r.checkKeyArrives("the key pair " + name + " is not the key that Natron logs in with")
	}
	return nil
}

// checkKeyArrives is for a login key that only the user data can bring.
func (r *resolution) checkKeyArrives(why string) error {
	switch {
	case !r.logsIn():
	case r.settings.HostKeyCheck == "first-use":
		return r.origin.Errorf("ssh_host_key_check", "%s, and with first-use no user data adds it; set keyname and its private_key, or neither", why)
	default:
		r.notice("%s, so cloud-init adds that", why)
	}
	return nil
}

// importedName is the same for all of an installation's machines that log in with one key.
func importedName(order cloud.Order) string {
	sum := sha256.Sum256(order.LoginKey.Marshal())
	return fmt.Sprintf("natron-%s-%x", order.Owner.Installation, sum[:8])
}

// makeKey imports the login key unless it is there, and returns it only once EC2 shows it.
func (d *driver) makeKey(ctx context.Context, order cloud.Order, planned *pb.Resource) (*pb.Resource, error) {
	name := importedName(order)
	found, err := d.keyPairs(ctx, filter("key-name", name))
	if err != nil {
		return nil, err
	}
	if len(found) > 0 {
		return translate.Made(planned, aws.ToString(found[0].KeyPairId), marksOf(found[0].Tags).CreateID), nil
	}
	_, err = d.api().ImportKeyPair(ctx, &sdk.ImportKeyPairInput{
		KeyName: &name, PublicKeyMaterial: ssh.MarshalAuthorizedKey(order.LoginKey),
		TagSpecifications: markTags(translate.MarksFor(order.Owner, planned)).on(types.ResourceTypeKeyPair),
	})
	if err != nil && codeOf(err) != "InvalidKeyPair.Duplicate" {
		return nil, d.explain(err, "importing the key pair")
	}
	return nil, translate.Busyf("EC2 does not show the new key pair yet")
}
