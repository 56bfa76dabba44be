package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/wheel/saltkey"
	"github.com/natron-fleet/natron/value"
)

func (k *keyRun) list(ctx context.Context, master *client.Client, which string) error {
	groups := saltkey.Named(which)
	if which == "*" {
		groups = saltkey.Groups()
	} else if len(groups) == 0 {
		return usageError("-l takes accepted, denied, unaccepted, rejected or all, not %q", which)
	}
	listing, err := master.AllKeys(ctx, "")
	if err != nil {
		return err
	}
	for _, notice := range listing.GetNotices() {
		k.say("Warning: %s", notice)
	}
	return k.show(saltkey.Listed(listing.GetKeys(), groups))
}

func (k *keyRun) finger(ctx context.Context, master *client.Client, match string) error {
	listing, err := master.AllKeys(ctx, match)
	if err != nil {
		return err
	}
	return k.show(saltkey.Fingerprints(listing, glob.Match(match, saltkey.MasterFile)))
}

func (k *keyRun) print(ctx context.Context, master *client.Client, match string) error {
	listing, err := master.AllKeys(ctx, match)
	if err != nil {
		return err
	}
	groups := saltkey.PublicKeys(listing.GetKeys())
	// Salt shows only minions' keys. The CA is there for whoever asks for it by name.
	if match == saltkey.MasterFile && groups.Len() == 0 {
		_, err := fmt.Fprint(k.printing.to, output.Safe(listing.GetMasterCa()))
		return err
	}
	return k.show(groups)
}

func (k *keyRun) show(groups *value.Map) error {
	if k.printing.format != "" {
		return k.printing.print(groups)
	}
	_, err := fmt.Fprint(k.printing.to, output.Safe(keyText(groups)))
	return err
}

// keyText lays out groups of ids, or of ids with a text each, as salt-key does.
func keyText(groups *value.Map) string {
	var text strings.Builder
	for _, group := range append([]saltkey.Group{{Field: saltkey.LocalField, Heading: "Local Keys:"}}, saltkey.Groups()...) {
		members, present := groups.Get(group.Field)
		if present {
			fmt.Fprintln(&text, group.Heading)
		}
		switch members := members.(type) {
		case *value.List:
			for _, id := range members.Items {
				fmt.Fprintln(&text, value.Text(id))
			}
		case *value.Map:
			for member := range members.All() {
				fmt.Fprintf(&text, "%s:  %s\n", member.KeyText(), value.Text(member.Value))
			}
		}
	}
	return text.String()
}
