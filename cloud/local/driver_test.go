package local_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestSessionsCarryInputOutputAndExitStatus(t *testing.T) {
	inBothModes(t, func(t *testing.T, settings string) {
		m := newMachine(t, settings)
		input := make([]byte, 5<<20)
		_, _ = rand.Read(input)
		stdout, stderr, status := m.try(t, "sha256sum; echo trouble >/dev/stderr; exit 3", bytes.NewReader(input))
		if want := fmt.Sprintf("%x  -", sha256.Sum256(input)); stdout != want || stderr != "trouble\n" || status != 3 {
			t.Errorf("got %q, %q, %d", stdout, stderr, status)
		}
		if _, _, status := m.try(t, "exit 4", bytes.NewReader(input)); status != 4 {
			t.Errorf("a command that ignores its input: status %d", status)
		}
		if _, _, status := m.try(t, "kill -9 $$", nil); status != 137 {
			t.Errorf("a killed command: status %d", status)
		}
		if got := m.run(t, "head -c 3000000 /dev/zero"); len(got) != 3000000 {
			t.Errorf("got %d bytes of output", len(got))
		}
	})
}

func TestOnlyTheLoginKeyAndTheMastersUserGetIn(t *testing.T) {
	inBothModes(t, func(t *testing.T, settings string) {
		m := newMachine(t, settings)
		if _, err := m.login(t, keyFrom(2)); err == nil || !strings.Contains(err.Error(), "unable to authenticate") {
			t.Errorf("another key: %v", err)
		}
		if info, err := os.Stat(m.folder()); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the socket's folder: %v, %v", info, err)
		}
	})
}

func TestMastersEnvironmentStaysOut(t *testing.T) {
	t.Setenv("PROVIDER_TOKEN", "planted-token")
	inBothModes(t, func(t *testing.T, settings string) {
		got := newMachine(t, settings).run(t, "env; cat /proc/$PPID/environ")
		if strings.Contains(got, "planted-token") || !strings.Contains(got, "HOME=") {
			t.Errorf("the environment is:\n%s", got)
		}
	})
}

func TestPlainMachineLivesInItsOwnFolder(t *testing.T) {
	m := newMachine(t, plain)
	if !m.Plan.GetHomeOnly() || m.Plan.GetMasterAddress() != m.env.BusAddress || len(m.Plan.GetNotices()) == 0 {
		t.Errorf("the plan is %v", m.Plan)
	}
	m.run(t, "echo one >here; echo two >>$HOME/here")
	if text, _ := os.ReadFile(filepath.Join(m.folder(), "home", "here")); string(text) != "one\ntwo\n" {
		t.Errorf("got %q", text)
	}
}

func expectNothingLeft(t *testing.T, m machine, daemon string) {
	t.Helper()
	if err := m.Delete(t.Context(), m.Server()); err != nil {
		t.Fatal(err)
	}
	if pids := append(processesWith(daemon), processesWith(m.folder())...); len(pids) > 0 {
		t.Errorf("processes %v are left", pids)
	}
	if _, err := os.Lstat(m.folder()); err == nil {
		t.Error("the folder is left")
	}
	_, inspected := m.Inspect(t.Context(), m.Server())
	exists, err := m.Exists(t.Context(), m.Server())
	if again := m.Delete(t.Context(), m.Server()); !errors.Is(again, cloud.ErrGone) || !errors.Is(inspected, cloud.ErrGone) || exists || err != nil {
		t.Errorf("afterwards Delete: %v; Inspect: %v; Exists: %v, %v", again, inspected, exists, err)
	}
}

func TestDestroyLeavesNoProcessOrFile(t *testing.T) {
	inBothModes(t, func(t *testing.T, settings string) {
		m := newMachine(t, settings)
		neighbour := m.create(t, settings)
		spared := neighbour.startDaemon(t, "")
		m.run(t, "mkdir -p locked/in; chmod 0 locked")
		expectNothingLeft(t, m, m.startDaemon(t, "env -i"))
		if len(processesWith(spared)) == 0 {
			t.Error("another machine's process was killed")
		}
	})
}

func TestMachineWithoutSupervisorIsStoppedAndCanBeDestroyed(t *testing.T) {
	inBothModes(t, func(t *testing.T, settings string) {
		m := newMachine(t, settings)
		daemon := m.startDaemon(t, "")
		killSupervisor(t, m)
		if settings == isolated {
			testenv.Eventually(t, "the sandbox has followed its supervisor", func() bool { return len(processesWith(daemon)) == 0 })
		}
		expectNothingLeft(t, m, daemon)
	})
}

func killSupervisor(t *testing.T, m machine) {
	t.Helper()
	if err := syscall.Kill(processesWith(m.folder())[0], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the machine is stopped", func() bool {
		return m.instance(t).GetState() == pb.InstanceState_INSTANCE_STATE_STOPPED
	})
}

func TestRepeatedRequestsEndWithOneMachine(t *testing.T) {
	inBothModes(t, func(t *testing.T, settings string) {
		m := newMachine(t, settings)
		before := m.instance(t)
		killSupervisor(t, m)
		var boots sync.WaitGroup
		for range 4 {
			boots.Go(func() {
				_, err := m.Make(t.Context(), m.Order, m.Plan.GetResources()[0])
				if err := errors.Join(err, m.Boot(t.Context(), m.Order)); err != nil {
					t.Error(err)
				}
			})
		}
		boots.Wait()
		m.run(t, "true")
		testenv.Eventually(t, "one supervisor is left", func() bool { return len(processesWith(m.folder())) == 1 })
		if all, err := m.List(t.Context(), cloud.Full); err != nil || len(all) != 1 || all[0].String() != before.String() {
			t.Errorf("got %v, %v; want %v", all, err, before)
		}
	})
}

// playMaster creates a machine, says so, and waits to be killed.
func playMaster(dataDir, settings string) error {
	m, err := openMaster(cloud.Environment{ConfigDir: dataDir, DataDir: dataDir}).tryCreate(settings)
	if err != nil {
		return err
	}
	fmt.Println(m.Server().GetId())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func TestMachineOutlivesAKilledMaster(t *testing.T) {
	inBothModes(t, func(t *testing.T, settings string) {
		if settings == isolated {
			needIsolation(t)
		}
		next := newMaster(t, newEnvironment(t))
		first := exec.Command("/proc/self/exe", next.env.DataDir, settings)
		first.Env, first.SysProcAttr = []string{roleVariable + "=master"}, &syscall.SysProcAttr{Setpgid: true}
		_, _ = first.StdinPipe()
		output, _ := first.StdoutPipe()
		if err := first.Start(); err != nil {
			t.Fatal(err)
		}
		id, _ := bufio.NewReader(output).ReadString('\n')
		m := machine{next, cloud.Order{Made: []*pb.Resource{{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Id: strings.TrimSpace(id)}}}}
		daemon := m.startDaemon(t, "")

		_ = syscall.Kill(-first.Process.Pid, syscall.SIGKILL)
		_ = first.Wait()
		m.run(t, "true")
		if len(processesWith(daemon)) == 0 || m.instance(t).GetState() != pb.InstanceState_INSTANCE_STATE_RUNNING {
			t.Fatal("the machine did not survive")
		}
		expectNothingLeft(t, m, daemon)
	})
}

func TestOwnedFiltersByInstallationAndCreate(t *testing.T) {
	m := newMachine(t, plain)
	m.create(t, plain)
	for owner, want := range map[cloud.Owner]int{
		{Installation: installation}: 2, m.Owner: 1, {Installation: newID()}: 0, {Installation: installation, CreateID: newID()}: 0,
	} {
		if owned, err := m.Owned(t.Context(), owner, ""); err != nil || len(owned) != want {
			t.Errorf("%v owns %v, %v; want %d", owner, owned, err, want)
		}
	}
}

func TestUnreadableRecordListsAsBrokenAndCanBeDestroyed(t *testing.T) {
	for text, want := range map[string]string{`{"format": 1`: "damaged", `{"format": 1}`: "damaged", `{"format": 2}`: "newer Natron"} {
		m := newMachine(t, plain)
		daemon := m.startDaemon(t, "")
		if err := os.WriteFile(filepath.Join(m.folder(), "machine.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		all, err := m.List(t.Context(), cloud.Full)
		if err != nil || len(all) != 1 || all[0].GetState() != pb.InstanceState_INSTANCE_STATE_BROKEN || !strings.Contains(all[0].GetStateText(), want) {
			t.Errorf("%s lists as %v, %v", text, all, err)
		}
		expectNothingLeft(t, m, daemon)
	}
}

func TestAnIdCannotNameAnotherFolder(t *testing.T) {
	m := newMachine(t, plain)
	for _, id := range []string{"", ".", ".."} {
		if err := m.Delete(t.Context(), &pb.Resource{Id: id}); !errors.Is(err, cloud.ErrGone) {
			t.Errorf("%q: %v", id, err)
		}
	}
	m.run(t, "true")
}

func TestBadSettingsAreRefused(t *testing.T) {
	m := openMaster(newEnvironment(t))
	for settings, want := range map[string]string{
		"network: hots":                    "private or host",
		"isolate: perhaps":                 "isolate",
		"isolate: False\nnetwork: private": "needs isolation",
	} {
		if _, err := m.Resolve(t.Context(), order(settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", settings, err)
		}
	}
}

func BenchmarkCreateAndFirstCommand(b *testing.B) {
	needIsolation(b)
	master := newMaster(b, newEnvironment(b))
	for b.Loop() {
		m, err := master.tryCreate(isolated)
		if err != nil {
			b.Fatal(err)
		}
		m.run(b, "true")
	}
}
