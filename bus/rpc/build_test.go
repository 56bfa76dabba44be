package rpc

import (
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/version"
)

func TestOnlyAClientOutsideTheRangeOfProtocolsIsRefusedAndLogged(t *testing.T) {
	core, logged := observer.New(zap.WarnLevel)
	service, own := Service{Log: zap.New(core)}, nats.Header{}
	Caller{Principal: bus.Principal("ann")}.writeBuild(own)
	for _, header := range []nats.Header{own, nil} {
		if err := service.checkBuild("ann", header); err != nil {
			t.Errorf("%v: %v", header, err)
		}
	}
	err := service.serve(t.Context(), &Call{Principal: "ann"}, "any", &nats.Msg{Header: nats.Header{buildHeader: {"98-99 v99.0.0"}}})
	if err == nil || logged.Len() != 1 {
		t.Fatalf("got %v, and %d lines in the log", err, logged.Len())
	}
	testenv.WantText(t, err.Error(), "ann", "v99.0.0", "too new", version.String(), "upgrade the master")
}
