package rpc

import (
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/version"
)

// buildHeader carries the caller's version and range of protocols, so the service can judge for both ends.
const buildHeader = "Natron-Build"

func (c Caller) writeBuild(header nats.Header) {
	// A minion says it once, in its hello.
	if _, isMinion := c.Principal.(bus.Minion); !isMinion {
		header.Set(buildHeader, version.Own().Encode())
	}
}

func (s Service) checkBuild(caller bus.Principal, header nats.Header) error {
	err := version.CheckClient(string(caller), version.Parse(header.Get(buildHeader)), version.Own())
	if err != nil {
		s.Log.Warn("refused a request", zap.Error(err))
	}
	return err
}
