package runner

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/storetest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// twoMasters returns the claims of two masters of a cluster. One server stands for its nodes.
func twoMasters(t *testing.T) (first, second claims) {
	t.Parallel()
	connect := storetest.Start(t)
	open := func() claims {
		return testenv.Must(openClaims(t.Context(), testenv.Must(streams.OpenCluster(connect()))))
	}
	return open(), open()
}

// try claims the run "job". Release is nil if another master has it.
func try(t *testing.T, c claims) (working context.Context, release func()) {
	working, stop := context.WithCancelCause(t.Context())
	t.Cleanup(func() { stop(nil) })
	return working, testenv.Must(c.take(working, "job", true, stop))
}

func TestAClaimOutlastsAMoveAndThenPassesToAMasterThatStopsTheFirst(t *testing.T) {
	first, second := twoMasters(t)
	working, stopListening := try(t, first)
	if _, got := try(t, second); got != nil {
		t.Fatal("a claim with a listener was taken")
	}
	stopListening()
	testenv.Must(0, first.conn.Flush())
	if _, got := try(t, second); got != nil {
		t.Fatal("a claim was taken as soon as its master had left its node")
	}
	second.silent.Store(testenv.Must(second.get(t.Context(), "job")).GetSubject(), time.Now().Add(-moveTime))
	taken, got := try(t, second)
	if got == nil {
		t.Fatal("a claim that has long been silent was not taken")
	}
	testenv.Eventually(t, "the first master stops the run", func() bool { return errors.Is(context.Cause(working), errTakenOver) })
	if taken.Err() != nil {
		t.Errorf("the second master stopped too: %v", context.Cause(taken))
	}
}

func TestARunWhoseClaimWasForgottenIsNotListedAndCanBeClaimedAgain(t *testing.T) {
	first, second := twoMasters(t)
	_, release := try(t, first)
	testenv.Must(0, first.forget(t.Context(), "job"))
	release()
	if found := testenv.Must(second.get(t.Context(), "job")); found.exists || found.alive || len(testenv.Must(second.list(t.Context()))) > 0 {
		t.Errorf("the claim is still there: %+v", found)
	}
	if _, got := try(t, second); got == nil {
		t.Error("the note of the old claim stood in the way")
	}
}

func TestOfTwoMastersThatEndARunOnlyTheFirstIsStored(t *testing.T) {
	t.Parallel()
	js := testenv.Must(streams.Open(storetest.Start(t)()))
	journal := testenv.Must(streams.OpenJournal(t.Context(), js, func(bus.Topic, *pb.Event) {}))
	r := &run{Service: &Service{Config: Config{Journal: journal}, life: t.Context()}, kind: bus.OpRunner, jid: "job"}
	for _, code := range []int32{7, 8} {
		testenv.Must(0, r.storeEnding(&pb.Event{Body: &pb.Event_Run{Run: &pb.RunEvent{Retcode: &code}}}))
	}
	if code := testenv.Must(r.storedEnding(t.Context())).GetRetcode(); code != 7 {
		t.Errorf("the run ended with %d", code)
	}
}
