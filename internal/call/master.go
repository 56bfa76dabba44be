package call

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/jobhost"
	"github.com/natron-fleet/natron/internal/settings"
)

// connectToMaster returns the master's files and pillar, for a call without --local.
func connectToMaster(context.Context, settings.Minion, *zap.Logger) (from jobhost.Sources, disconnect func(), err error) {
	return jobhost.Sources{}, func() {}, errors.New("cannot reach the master from here; add --local to use this host's own files, or use `natron exec`")
}
