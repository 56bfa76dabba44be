package master_test

import (
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestSweepForgetsOldDeletesAndTheirNamesCanBeUsedAgain(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	newIdentity("kept").enrol(t, m)
	for _, id := range []string{"gone", "last"} {
		testenv.Must(id, m.Worker.Fleet.Revoke(t.Context(), newIdentity(id).enrol(t, m).Key))
	}
	bucket := testenv.Must(streams.OpenBucket(t.Context(), dialAsMaster(t, m), streams.KeysBucket))
	stored := func(id string) bool { return testenv.Must(bucket.Read(t.Context(), id)).Revision != 0 }
	if err := bucket.Sweep(t.Context(), time.Now().Add(-time.Hour)); err != nil || !stored("gone") {
		t.Fatalf("a recent delete was swept: %v", err)
	}
	if err := bucket.Sweep(t.Context(), time.Now().Add(time.Hour)); err != nil || stored("gone") || !stored("kept") || !stored("last") {
		t.Fatalf("gone %v, kept %v, last %v: %v", stored("gone"), stored("kept"), stored("last"), err)
	}
	newIdentity("gone").enrol(t, m)
	m.Close()
	if keys := testenv.Must(mastertest.Resume(t, m.Settings.Dir).Client.Keys(t.Context(), "*")); len(keys) != 2 {
		t.Errorf("after a restart the keys are %v", keys)
	}
}
