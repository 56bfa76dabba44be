package deploy_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/testhost"
)

// stall is long enough for a busy machine to answer in.
const stall = 3 * time.Second

// serve runs a server on loopback whose connections stay open until the test ends.
func serve(t *testing.T, handle func(net.Conn)) deploy.Target {
	t.Parallel()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			go handle(conn)
		}
	}()
	return deploy.Target{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, Password: "unused", FirstUse: true, StallTimeout: time.Second / 2}
}

// through gives a connection that is not TCP, and that goes silent after carrying so many bytes to the host.
func through(t *testing.T, limit int64) func(context.Context, string, string) (net.Conn, error) {
	return func(_ context.Context, network, address string) (net.Conn, error) {
		far, err := net.Dial(network, address)
		if err != nil {
			return nil, err
		}
		near, middle := net.Pipe()
		t.Cleanup(func() { far.Close() })
		go func() { _, _ = io.Copy(middle, far) }()
		go func() { _, _ = io.CopyN(far, middle, limit) }()
		return near, nil
	}
}

func TestServerThatSaysNothingIsUnreachable(t *testing.T) {
	connectFails(t, serve(t, func(net.Conn) {}), deploy.ErrUnreachable, "silent", "ssh_port", "ssh_connect_timeout")
}

func TestServerThatDripsItsGreetingIsUnreachable(t *testing.T) {
	connectFails(t, serve(t, func(conn net.Conn) {
		for _, err := conn.Write([]byte("S")); err == nil; _, err = conn.Write([]byte("S")) {
			time.Sleep(100 * time.Millisecond)
		}
	}), deploy.ErrUnreachable, "silent")
}

func TestServerThatNeverOpensAChannelIsGivenUp(t *testing.T) {
	to := serve(t, func(conn net.Conn) {
		config := &ssh.ServerConfig{NoClientAuth: true}
		config.AddHostKey(strangerKey())
		if _, _, requests, err := ssh.NewServerConn(conn, config); err == nil {
			ssh.DiscardRequests(requests)
		}
	})
	to.StallTimeout = stall
	connectFails(t, to, deploy.ErrConnectionLost, "silent")
}

func TestCancellingEndsTheWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	to := serve(t, func(net.Conn) { cancel() })
	to.StallTimeout, to.ConnectTimeout = time.Hour, time.Hour
	_, err := deploy.Connect(ctx, to)
	expectError(t, err, context.Canceled)
}

func TestClosedPortIsWaitedForAndToldFromARefusal(t *testing.T) {
	machine := start(t, testhost.Options{})
	to := target(machine)
	to.Port, to.ConnectTimeout = 2222, time.Second/4
	connectFails(t, to, deploy.ErrUnreachable, machine.Addr+":2222", "connection refused")
	var notes []string
	to.ConnectTimeout = time.Minute
	to.Progress = func(note string) {
		notes = append(notes, note)
		machine.Run(t, "(sleep 0.3; /usr/sbin/sshd -p 2222) >/dev/null 2>&1 &")
	}
	connect(t, to)
	if !slices.Equal(notes, []string{"waiting for SSH to answer"}) {
		t.Errorf("notes: %q", notes)
	}
}

func TestSilenceMidUploadLosesTheConnectionAndReplacesNothing(t *testing.T) {
	machine := start(t, testhost.Options{})
	machine.Run(t, "echo old >/srv/file")
	to := target(machine)
	to.StallTimeout = stall
	t.Run("hosts", func(t *testing.T) {
		for name, send := range map[string]func(*testing.T, *deploy.Host) error{
			"minion": func(t *testing.T, host *deploy.Host) error {
				_, err := host.Install(t.Context(), newMinion(t, "web1", arch.AMD64).Minion)
				return err
			},
			"file": func(t *testing.T, host *deploy.Host) error {
				return host.Upload(t.Context(), strings.NewReader(strings.Repeat("new\n", 1<<20)), "/srv/file", 0o644)
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				to := to
				to.Dial = through(t, 1<<20)
				expectError(t, send(t, connect(t, to)), deploy.ErrConnectionLost, "3s")
			})
		}
	})
	eventuallyOutput(t, machine, natronFiles+"; ls -A /srv; cat /srv/file", "file\nold")
}

func TestHostThatStopsReadingIsGivenUp(t *testing.T) {
	to := target(start(t, testhost.Options{Setup: `printf '#!/bin/sh\nsleep 600\n' >/usr/bin/gzip`}))
	to.StallTimeout, to.Dial = stall, through(t, math.MaxInt64)
	_, err := connect(t, to).Install(t.Context(), newMinion(t, "web1", arch.AMD64).Minion)
	expectError(t, err, deploy.ErrConnectionLost, "took no data")
}

func TestDeployWorksOverAConnectionThatIsNotTCP(t *testing.T) {
	for name, setup := range map[string]string{"with dd": "", "with a dd that garbles": `printf '#!/bin/sh\necho "dd (uutils coreutils) 0.2.2"\n' >/usr/bin/dd`} {
		t.Run(name, func(t *testing.T) {
			to := target(start(t, testhost.Options{Setup: setup}))
			to.Dial = through(t, math.MaxInt64)
			install(t, connect(t, to), "web1")
		})
	}
}

func TestInstallOnAHostThatIsGoingDownCanBeRepeated(t *testing.T) {
	machine := start(t, testhost.Options{Kind: testhost.Systemd})
	host := connect(t, target(machine))
	machine.Run(t, "systemd-run -p After=ssh.service -p 'ExecStop=/bin/sleep 600' sleep 600; systemctl reboot")
	eventuallyOutput(t, machine, "systemctl is-system-running || true", "stopping")
	_, err := host.Install(t.Context(), newMinion(t, "web1", arch.AMD64).Minion)
	expectError(t, err, deploy.ErrConnectionLost, "shutting down")
	machine.Reboot(t)
	install(t, connect(t, target(machine)), "web1")
	expectOutput(t, machine, runningMinions, systemMinion)
}

func TestQuietScriptOutlastsTheStallTimeout(t *testing.T) {
	to := target(start(t, testhost.Options{}))
	to.StallTimeout = stall
	if output, err := connect(t, to).Run(t.Context(), deploy.Command{Script: "sleep 4; echo awake"}); output != "awake\n" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestCloudInitIsAwaitedAcrossItsReboot(t *testing.T) {
	machine := start(t, testhost.Options{Kind: testhost.CloudInit, UserData: []byte(`#cloud-config
ssh_deletekeys: false
runcmd:
  - until [ -e /proceed ]; do sleep 0.1; done; reboot; sleep 600
`)})
	to := target(machine, "admin")
	to.ConnectTimeout, to.LoginTimeout = time.Minute, time.Minute
	host := connect(t, to)
	expectError(t, host.AwaitCloudInit(t.Context(), time.Second/2), deploy.ErrCloudInitBusy, "cloud-init-output.log")

	machine.Run(t, "touch /proceed /run/first-boot")
	// Each step may meet the reboot, and is then repeated.
	m := newMinion(t, "web1", arch.AMD64)
	lost := 0
	for ; ; lost++ {
		err := host.AwaitCloudInit(t.Context(), time.Minute)
		if err == nil {
			_, err = host.Install(t.Context(), m.Minion)
		}
		if err == nil {
			break
		} else if !errors.Is(err, deploy.ErrConnectionLost) || lost > 5 {
			t.Fatal(err)
		}
		to.StallTimeout = 2 * stall
		host = connect(t, to)
	}
	eventuallyOutput(t, machine, "test ! -e /run/first-boot; test -e /run/cloud-init/result.json; "+runningMinions, systemMinion)
	if lost == 0 {
		t.Error("the reboot went unnoticed")
	}

	finished := connect(t, to)
	finished.Close()
	if err := finished.AwaitCloudInit(t.Context(), time.Minute); err != nil {
		t.Errorf("a finished cloud-init took a round trip: %v", err)
	}
}
