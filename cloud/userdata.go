package cloud

import (
	"context"
	"fmt"
	"os"

	"github.com/natron-fleet/natron/cloud/userdata"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// buildUserData reads the user's own user data, and adds the keys that a login needs.
func (c *creation) buildUserData(ctx context.Context, plan *pb.Plan) (err error) {
	o := c.provider.options
	own := userdata.Own{Text: []byte(o.UserData), From: c.machine.Settings.Pos("userdata").String()}
	if o.UserDataFile != "" {
		if own.From, err = settings.Path(c.Environment.ConfigDir, o.UserDataFile); err == nil {
			own.Text, err = os.ReadFile(own.From)
		}
		if err != nil {
			return value.Errorf(c.machine.Settings.Pos("userdata_file"), "userdata_file: %v", err)
		}
		own.Text = []byte(plaintext.Decode(string(own.Text)))
	}
	if o.UserDataTemplate == "jinja" {
		rendered, err := c.render(ctx, own.From, own.Text)
		if err != nil {
			return err
		}
		own.Text = []byte(rendered)
	}
	limit := int(plan.GetUserDataLimit())
	if limit == 0 {
		if len(own.Text) > 0 {
			c.notice("the user data is not used, since the driver " + c.machine.Driver + " takes none")
		}
		return nil
	}
	c.userData = own.Text
	if c.seedsHostKey(plan) {
		seeded, _ := c.Secrets.HostKeys(c.record.GetCreateId())
		if c.userData, err = userdata.Merge(own, seeded, c.loginKey().PublicKey()); err != nil {
			return err
		}
	}
	if len(c.userData) > limit {
		return fmt.Errorf("the user data comes to %d bytes, and the provider takes %d: shorten %s", len(c.userData), limit, own.From)
	}
	return nil
}
