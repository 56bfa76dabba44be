package cloud

import (
	"errors"
	"fmt"
	"testing"

	"github.com/natron-fleet/natron/deploy"
	pb "github.com/natron-fleet/natron/proto"
)

func TestAFailuresCodeComesFromItsKindAndNotFromItsWords(t *testing.T) {
	for want, cause := range map[string]error{
		"other":           errors.New("the script has no host key, so ask for a higher quota"),
		"quota":           CodeQuota.Mark(errors.New("no")),
		"provider":        errOutage,
		"cancelled":       errCancelled,
		"ssh_unreachable": deploy.ErrConnectionLost,
		"ssh_gateway":     codeGateway.Mark(deploy.ErrUnreachable),
		"ssh_host_key":    deploy.ErrHostKey,
		"ssh_login":       deploy.ErrPrivilege,
	} {
		if got := failureOf(&pb.Machine{}, fmt.Errorf("making the server: %w", cause)).GetCode(); got != want {
			t.Errorf("%v has the code %q, want %q", cause, got, want)
		}
	}
}
