package local_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/local"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestMachineSeesNoneOfTheHostsSecrets(t *testing.T) {
	env := newEnvironment(t)
	planted := filepath.Join(env.ConfigDir, "cloud.providers")
	if err := os.WriteFile(planted, []byte("token: planted"), 0o644); err != nil {
		t.Fatal(err)
	}
	m := newMaster(t, env).create(t, isolated)
	for _, path := range []string{planted, env.DataDir, "/proc/1/root" + planted, "/proc/1/cwd/machine.json", "/etc/ssh", "/etc/fstab"} {
		if m.succeeds(t, "test -e "+path) {
			t.Errorf("%s is visible", path)
		}
	}
	if got := m.run(t, "find /root /home /opt /srv /tmp /usr/local /usr/src ! -type d; cut -d: -f2 /etc/shadow | sort -u"); got != "*" {
		t.Errorf("found %s", got)
	}
	if got := m.run(t, "cat /proc/[0-9]*/comm"); got != "natron-init\nsh" {
		t.Errorf("the processes are %q", got)
	}
	if got := m.run(t, "id -un; cat /proc/sys/kernel/hostname"); got != "root\n"+m.Name {
		t.Errorf("the machine says it is %q", got)
	}
}

// Folders that the host has anyway stand in for the master's, since a test may not write there.
func TestMastersFolderIsHiddenEvenBelowUsrAndEtc(t *testing.T) {
	ordinary := newMachine(t, isolated)
	for _, folder := range []string{"/usr/share/misc", "/etc/pam.d"} {
		if !ordinary.succeeds(t, "test -d "+folder) {
			testenv.Skip(t, "needs %s", folder)
		}
		env := newEnvironment(t)
		env.ConfigDir = filepath.Join(env.ConfigDir, "link")
		if err := os.Symlink(folder, env.ConfigDir); err != nil {
			t.Fatal(err)
		}
		if newMaster(t, env).create(t, isolated).succeeds(t, "test -e "+folder) {
			t.Errorf("%s is visible", folder)
		}
	}
}

func TestMasterWhoseFolderHoldsUsrIsRefused(t *testing.T) {
	env := newEnvironment(t)
	env.ConfigDir = "/"
	if _, err := openMaster(env).Resolve(t.Context(), order(isolated)); err == nil || !strings.Contains(err.Error(), "a folder of its own") {
		t.Errorf("got %v", err)
	}
}

func TestWritesStayInTheMachine(t *testing.T) {
	m := newMachine(t, isolated)
	neighbour := m.create(t, isolated)
	name := "natron-test-" + newID()
	for _, folder := range []string{"/etc", "/usr", "/usr/bin", "/usr/share/misc", "/usr/local/bin", "/var/lib", "/tmp", "/dev/shm"} {
		path := filepath.Join(folder, name)
		if got := m.run(t, "echo written >"+path+"; cat "+path); got != "written" {
			t.Errorf("%s holds %q", path, got)
		}
		if os.Remove(path) == nil || neighbour.succeeds(t, "test -e "+path) {
			t.Errorf("%s got out", path)
		}
	}
	// These write what is there already, so that even a failure of isolation changes nothing.
	const setting = "/proc/sys/vm/swappiness"
	if m.succeeds(t, "echo "+m.run(t, "cat "+setting)+" >"+setting) {
		t.Errorf("%s is writable", setting)
	}
	var before, after unix.Stat_t
	err := unix.Stat("/proc/self/exe", &before)
	m.try(t, fmt.Sprintf("chmod %o /proc/1/exe", before.Mode&0o777), nil)
	if err := errors.Join(err, unix.Stat("/proc/self/exe", &after)); err != nil || after.Ctim != before.Ctim {
		t.Errorf("chmod reached the master's binary: %v", err)
	}
}

func TestPackagesAndUsersCanBeAdded(t *testing.T) {
	testenv.NeedTool(t, "dpkg-deb")
	got := newMachine(t, isolated).run(t, `mkdir -p p/DEBIAN p/usr/bin
		printf 'Package: natron-sample\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' >p/DEBIAN/control
		echo 'echo installed' >p/usr/bin/natron-sample; chmod +x p/usr/bin/natron-sample
		{ dpkg-deb -b p /tmp/p.deb; apt-get install -y /tmp/p.deb; useradd sample; } >&2
		natron-sample; id -un sample`)
	if got != "installed\nsample" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheBusIsReachableAndFollowedToANewPort(t *testing.T) {
	env := newEnvironment(t)
	env.BusAddress = serve(t, "bus")
	m := newMaster(t, env).create(t, isolated)
	if got := m.ask(t, m.Plan.GetMasterAddress()); got != "bus hello" {
		t.Errorf("the relay answered %q", got)
	}
	if got := m.ask(t, serve(t, "database")); got != "" {
		t.Errorf("a service on the host answered %q", got)
	}

	for _, restart := range []struct{ address, want string }{{"127.0.0.1:1", ""}, {serve(t, "restarted"), "restarted hello"}} {
		env.BusAddress = restart.address
		if err := local.Kind().Resume(env); err != nil {
			t.Fatal(err)
		}
		if got := m.ask(t, m.Plan.GetMasterAddress()); got != restart.want {
			t.Errorf("the relay answered %q, want %q", got, restart.want)
		}
	}
}

func TestHostNetworkOpensTheNetworkOnly(t *testing.T) {
	env := newEnvironment(t)
	env.BusAddress = serve(t, "bus")
	m := newMaster(t, env).create(t, hostNetwork)
	if got := m.ask(t, m.Plan.GetMasterAddress()) + ", " + m.ask(t, serve(t, "database")); got != "bus hello, database hello" {
		t.Errorf("got %q", got)
	}
	if m.succeeds(t, "test -e "+env.DataDir) {
		t.Error("the data folder is visible")
	}
}

func TestMachineReapsOrphansAndSurvivesStraySignals(t *testing.T) {
	m := newMachine(t, isolated)
	pid := m.run(t, "sleep 1000 >/dev/null 2>&1 & echo $!")
	m.run(t, "kill 1 "+pid)
	testenv.Eventually(t, "the orphan is gone", func() bool { return !m.succeeds(t, "test -e /proc/"+pid) })
}

func play(role string) error {
	if role == "master" {
		return playMaster(os.Args[1], os.Args[2])
	}
	// The limit and the mount below belong to the namespaces that the test made, and to no others.
	if ids, _ := os.ReadFile("/proc/self/uid_map"); !strings.HasSuffix(string(ids), " 1\n") {
		return errors.New("not in a user namespace of its own")
	}
	var err error
	switch role {
	case "no-user-namespaces":
		err = os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0)
	case "masked-proc":
		err = unix.Mount("/dev/null", "/proc/cmdline", "", unix.MS_BIND, "")
	}
	if err != nil {
		return err
	}
	m := openMaster(cloud.Environment{ConfigDir: os.Args[1], DataDir: os.Args[1]})
	_, refused := m.tryCreate(isolated)
	return fmt.Errorf("create: %w\nCanIsolate: %w", refused, local.CanIsolate())
}

func TestRefusalNamesTheFixBeforeAnythingIsMade(t *testing.T) {
	needIsolation(t)
	for role, fix := range map[string]string{"no-user-namespaces": "user.max_user_namespaces", "masked-proc": "systempaths=unconfined"} {
		dir := t.TempDir()
		cmd := exec.Command("/proc/self/exe", dir)
		cmd.Env = []string{roleVariable + "=" + role}
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getegid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE},
		}
		output, err := cmd.CombinedOutput()
		if text := string(output); err != nil || strings.Count(text, fix) != 2 || strings.Count(text, "isolate: False") != 2 {
			t.Errorf("%s: %v\n%s", role, err, text)
		}
		if made, _ := os.ReadDir(dir); len(made) > 0 {
			t.Errorf("%s: made %v", role, made)
		}
	}
}

// TestOtherWaysToRunTheMaster runs tests again from a copy of the binary that their user owns.
func TestOtherWaysToRunTheMaster(t *testing.T) {
	testenv.NeedRoot(t)
	needIsolation(t)
	const nobody = 65534
	for name, way := range map[string]rerun{
		"without root":             {id: nobody, mode: 0o755, selection: "-test.skip=" + t.Name()},
		"binary replaced":          {id: nobody, mode: 0o755, selection: "-test.run=TestWritesStay", removed: true},
		"binary only root may run": {id: 0, mode: 0o700, selection: "-test.run=TestWritesStay"},
	} {
		t.Run(name, way.test)
	}
}

type rerun struct {
	id        int
	mode      os.FileMode
	selection string
	removed   bool
}

func (r rerun) test(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "local.test")
	binary, err := os.ReadFile("/proc/self/exe")
	if err := errors.Join(err, os.WriteFile(program, binary, r.mode), os.Chmod(filepath.Dir(dir), 0o755),
		os.Chown(dir, r.id, r.id), os.Chown(program, r.id, r.id)); err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	cmd := exec.Command(program, r.selection, "-test.v")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "TMPDIR="+dir), &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(r.id), Gid: uint32(r.id)}}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if r.removed {
		err = os.Remove(program)
	}
	if err := errors.Join(err, cmd.Wait()); err != nil || !strings.Contains(output.String(), "--- PASS") {
		t.Fatalf("%v\n%s", err, &output)
	}
	if strings.Contains(output.String(), "--- SKIP") {
		testenv.Skip(t, "some tests could not run:\n%s", &output)
	}
}
