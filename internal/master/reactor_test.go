package master_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestTwoReactorsStartOneJobForEachEventThoughOneStops(t *testing.T) {
	t.Parallel()
	const events = 200
	m := mastertest.Start(t, map[string]string{
		"master":   "reactor: [{'t/*': echo.sls}]",
		"echo.sls": "echo: {local.test.echo: [tgt: m1, arg: ['{{ tag }}']]}",
	})
	t.Cleanup(testenv.Must(m.Join(t.Context(), mastertest.NewMinion("m1"), t.TempDir())))
	second := testenv.Must(m.AnotherReactor(t.Context()))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go second.Run(ctx)
	for i := range events {
		if i == events*3/4 {
			stop()
		}
		if err := second.Journal.Store(t.Context(), bus.Topic{"t", fmt.Sprint(i)}, &pb.Event{}); err != nil {
			t.Fatal(err)
		}
	}
	testenv.Eventually(t, "the backlog is empty", func() bool {
		status := testenv.Must(m.Client.ReactorStatus(t.Context()))
		return status.GetWaiting()+status.GetInProgress() == 0
	})
	jobs, tags := storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/job/*/new", Since: time.Hour}), map[string]bool{}
	for _, job := range jobs {
		tags[value.Repr(value.ListFromProto(job.GetJob().GetArg()))] = true
	}
	if len(jobs) != events || len(tags) != events {
		t.Errorf("%d jobs for %d of %d events", len(jobs), len(tags), events)
	}
}
