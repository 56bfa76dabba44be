package main

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

type fixture struct {
	*mastertest.Master
	t *testing.T
}

func start(t *testing.T, cloud *stubcloud.Cloud) fixture {
	t.Parallel()
	return fixture{mastertest.Start(t, map[string]string{
		"cloud.providers": "p: {driver: stub}",
		"cloud.profiles":  "web: {provider: p, deploy: False, wait_for_ip_interval: 0.01}\ndb: {extends: web}",
	}, cloud.Kind("stub")), t}
}

// manage runs a manager with an operator's credential, and returns where its result goes.
func (f fixture) manage(count int, interval time.Duration) <-chan error {
	credential := testenv.Must(f.Client.Issue(f.t.Context(), client.Access{Name: "fleet", Role: pb.Role_ROLE_OPERATE}))
	m := &manager{master: testenv.Must(client.Connect(credential)), profile: "web", prefix: "web", count: count, interval: interval, log: log.New(io.Discard, "", 0)}
	f.t.Cleanup(m.master.Close)
	result := make(chan error, 1)
	go func() { result <- m.keep(f.t.Context()) }()
	return result
}

// await returns each machine's create id, once exactly these exist and are created.
func (f fixture) await(names ...string) (creates map[string]string) {
	testenv.Eventually(f.t, "the fleet is whole", func() bool {
		creates = map[string]string{}
		for _, machine := range testenv.Must(f.Client.Survey(f.t.Context(), &pb.SurveyRequest{})).GetMachines() {
			if creates[machine.GetName()] = machine.GetCreateId(); machine.GetPhase() != pb.Phase_PHASE_CREATED {
				return false
			}
		}
		return slices.Equal(slices.Sorted(maps.Keys(creates)), names)
	})
	return creates
}

func TestDestroyedMachineIsReplacedOnItsEventAndOthersAreLeftAlone(t *testing.T) {
	f := start(t, &stubcloud.Cloud{})
	testenv.Must(f.Client.Create(t.Context(), "web", nil, "web-7", "web-old"))
	testenv.Must(f.Client.Create(t.Context(), "db", nil, "web-8"))
	result := f.manage(2, time.Hour)
	before := f.await("web-1", "web-2", "web-8", "web-old")
	testenv.Must(f.Client.Destroy(t.Context(), "web-2"))
	if after := f.await("web-1", "web-2", "web-8", "web-old"); after["web-1"] != before["web-1"] || after["web-2"] == before["web-2"] {
		t.Errorf("creates were %v, and are %v", before, after)
	}
	if err := f.Client.Revoke(t.Context(), "fleet"); err != nil {
		t.Fatal(err)
	}
	select {
	case err := <-result:
		if !errors.Is(err, client.ErrCredentialEnded) {
			t.Errorf("ended with %v", err)
		}
	case <-time.After(time.Minute):
		t.Error("it goes on without a credential")
	}
}

func TestFailedMachineIsReplaced(t *testing.T) {
	var failed atomic.Bool
	f := start(t, &stubcloud.Cloud{Before: func(context.Context, string, string) error {
		if failed.CompareAndSwap(false, true) {
			return errors.New("out of stock")
		}
		return nil
	}})
	f.manage(1, 20*time.Millisecond)
	f.await("web-1")
	for event, err := range f.Client.Events(t.Context(), client.EventQuery{Pattern: "salt/cloud/web-1/destroyed", Since: time.Hour, StoredOnly: true}) {
		if testenv.Must(event, err).Event != nil {
			return
		}
	}
	t.Error("the failed machine was not destroyed")
}

func TestOnlyAMinionThatStaysSilentCondemnsItsMachine(t *testing.T) {
	f := start(t, &stubcloud.Cloud{})
	m := &manager{master: f.Client, prefix: "web", count: 2, patience: time.Hour}
	var machines []*pb.Listed
	for _, id := range []string{"web-1", "web-2"} {
		machines = append(machines, &pb.Listed{Name: id, MinionId: id, CreateId: id, Phase: pb.Phase_PHASE_CREATED})
	}
	t.Cleanup(testenv.Must(f.Join(t.Context(), mastertest.NewMinion("web-1"), t.TempDir())))
	if err := m.ping(t.Context(), machines); err != nil || m.fault(machines[1]) != "" {
		t.Fatalf("within its patience: %q, %v", m.fault(machines[1]), err)
	}
	m.patience = 0
	if m.fault(machines[0]) != "" || m.fault(machines[1]) == "" {
		t.Errorf("silent: %v", m.silentSince)
	}
}
