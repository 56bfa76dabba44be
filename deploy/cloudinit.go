package deploy

import (
	"context"
	"fmt"
	"time"

	"github.com/natron-fleet/natron/internal/process"
)

// cloudInitTest succeeds while cloud-init has yet to finish. Its systemd generator writes "enabled",
// its first stage status.json, and its last stage result.json.
const cloudInitTest = `{ [ -e /run/cloud-init/enabled ] || [ -e /run/cloud-init/status.json ]; } && ` +
	`if [ -e /run/cloud-init/result.json ]; then false; fi`

// AwaitCloudInit waits until cloud-init has finished, well or badly. It costs nothing if cloud-init was
// not running at Connect. A reboot meanwhile gives ErrConnectionLost, and the limit ErrCloudInitBusy.
func (h *Host) AwaitCloudInit(ctx context.Context, limit time.Duration) error {
	if !h.cloudInitRunning {
		return nil
	}
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		running, err := h.run(ctx, job{what: "looking at cloud-init", script: cloudInitTest})
		if err != nil || running.status != 0 {
			return err
		}
		if err := process.Sleep(ctx, time.Second/4); err != nil {
			return err
		}
	}
	// Its output is not quoted here: user data often prints secrets.
	return &failure{kind: ErrCloudInitBusy, cause: fmt.Sprintf("cloud-init is still running after %v", limit),
		next: "see what it waits for in /var/log/cloud-init-output.log on the host"}
}
