package cloud_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// failingOnce returns a hook that fails the first request for a server.
func failingOnce(cause error) func(context.Context, string, string) error {
	var done atomic.Bool
	return func(_ context.Context, call, _ string) error {
		if call == "make server" && !done.Swap(true) {
			return cause
		}
		return nil
	}
}

func TestServerThatARequestMakesAfterItsCreateOrDestroyHasEndedIsDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, &stubcloud.Cloud{Before: failingOnce(cloud.ErrUnsure)}, nil)
	r.want("-p box web1", "web1", "created")
	first := r.survey().GetMachines()[0]
	comeThrough := func(want ...string) {
		order := cloud.Order{Name: "web1", Owner: cloud.Owner{Installation: r.Worker.Secrets.InstallationID(), CreateID: first.GetCreateId()}}
		late := testenv.Must(r.cloud.Make(t.Context(), order, &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: "server"}))
		testenv.Eventually(t, "the late server has gone", func() bool { return !testenv.Must(r.cloud.Exists(t.Context(), late)) })
		r.wantInventory(want...)
	}
	comeThrough("web1 server", "web1 volume")
	r.want("-d web1", "web1", "destroyed")
	r.want("-p box web1", "web1", "created")
	r.restart()
	comeThrough("web1 server", "web1 volume")
}

func TestFailureOfTheStoreThatMayPassResumesAnOperation(t *testing.T) {
	t.Parallel()
	r := newRig(t, &stubcloud.Cloud{Before: failingOnce(rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "an election"))}, nil)
	r.want("-p box web1", "web1", "created")
	r.wantInventory("web1 server", "web1 volume")
}

func TestWorkersShareOnePoolAndStopACreateThatADestroyHasCancelled(t *testing.T) {
	t.Parallel()
	var atOnce, crowded, held atomic.Int32
	stub := &stubcloud.Cloud{Before: func(ctx context.Context, call, machine string) error {
		if call == "boot" && machine[0] == 'h' {
			held.Add(1)
			defer held.Add(-1)
			<-ctx.Done()
			return ctx.Err()
		}
		if call == "boot" {
			if atOnce.Add(1) > 2 {
				crowded.Add(1)
			}
			time.Sleep(100 * time.Millisecond)
			atOnce.Add(-1)
		}
		return nil
	}}
	cluster := mastertest.StartCluster(t, "")
	files := map[string]string{"cloud": "pool_size: 2", "cloud.providers": stubFiles, "cloud.profiles": "box: {provider: stub}"}
	r := &rig{cluster.Master(files, stub.Kind("stub")), t, stub}
	cluster.Worker(files, stub.Kind("stub"))
	cluster.Worker(files, stub.Kind("stub"))
	if r.want("-P -p box a b c d e f g i", "a", "created", "i", "created"); crowded.Load() > 0 {
		t.Error("more than pool_size creates ran at once")
	}
	before := stub.Inventory()
	for _, name := range []string{"h1", "h2", "h3", "h4"} {
		r.start("-p box " + name)
	}
	testenv.Eventually(t, "the creates are held", func() bool { return held.Load() == 4 })
	r.want("-d h1 h2 h3 h4", "h1", "destroyed", "h4", "destroyed")
	testenv.Eventually(t, "the creates have stopped", func() bool { return held.Load() == 0 && slices.Equal(stub.Inventory(), before) })
}
