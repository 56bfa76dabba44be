package cloud_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// armCloud plans ARM machines, and refuses to make them so that nothing is ever dialled.
type armCloud struct{ *stubcloud.Cloud }

func (c armCloud) Resolve(ctx context.Context, order cloud.Order) (*pb.Plan, error) {
	plan, err := c.Cloud.Resolve(ctx, order)
	plan.Arch = "arm64"
	return plan, err
}

func (armCloud) Make(context.Context, cloud.Order, *pb.Resource) (*pb.Resource, error) {
	return nil, errors.New("the provider was asked")
}

func TestACreateWaitsForTheCompilerBeforeItAsksForAnythingAndAPlanDoesNot(t *testing.T) {
	t.Parallel()
	stub := &stubcloud.Cloud{}
	kind := stub.Kind("stub")
	kind.Open = func(*value.Map, cloud.Environment) (cloud.Driver, error) { return armCloud{stub}, nil }
	r := &rig{mastertest.Start(t, map[string]string{
		"cloud.providers": "stub: {driver: stub, ssh_host_key_check: first-use}", "cloud.profiles": "box: {provider: stub}",
	}, kind), t, stub}
	var compiled atomic.Bool
	r.Worker.Minion = func(cpu arch.Arch) (arch.Binary, error) {
		if !compiled.Load() {
			return arch.Binary{}, fmt.Errorf("%w for %s", arch.ErrCompiling, cpu)
		}
		return arch.Binary{Arch: cpu}, nil
	}

	request := r.request("-p box one")
	request.Resolve = true
	testenv.WantText(t, testenv.Must(r.Client.Plan(t.Context(), request)).String(), "compiling the minion for arm64")

	plan := r.start("-p box one")
	for progress, err := range r.Client.Follow(t.Context(), plan) {
		if testenv.Must(progress, err).Phase != pb.Phase_PHASE_CREATING {
			testenv.WantText(t, progress.GetEvent(), "compiling the minion for arm64")
			break
		}
	}
	compiled.Store(true)
	testenv.WantText(t, r.finish(plan)["one"], "the provider was asked")
}
