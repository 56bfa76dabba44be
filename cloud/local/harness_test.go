package local_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/local"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	installation = "00000000000000aa"
	// roleVariable makes the test binary play a part in a test instead of running the tests.
	roleVariable = "LOCAL_TEST_ROLE"

	isolated    = ""
	hostNetwork = "network: host"
	plain       = "isolate: False"
)

func TestMain(m *testing.M) {
	local.RunIfReexecuted()
	if role := os.Getenv(roleVariable); role != "" {
		fmt.Println(play(role))
		os.Exit(0)
	}
	os.Exit(testhost.Main(m))
}

func loginKey() ssh.Signer { return keyFrom(1) }

func keyFrom(seed byte) ssh.Signer {
	signer, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	return signer
}

func newID() string {
	id := make([]byte, 8)
	_, _ = rand.Read(id)
	return fmt.Sprintf("%x", id)
}

// master stands in for the lifecycle.
type master struct {
	cloud.Driver
	env cloud.Environment
}

func openMaster(env cloud.Environment) master {
	driver, _ := local.Kind().Open(nil, env)
	return master{driver, env}
}

func newEnvironment(tb testing.TB) cloud.Environment {
	// Too long for the path of a socket.
	data := filepath.Join(tb.TempDir(), strings.Repeat("d", 120))
	return cloud.Environment{ConfigDir: tb.TempDir(), DataDir: data, BusAddress: "127.0.0.1:1"}
}

// newMaster destroys what is left when the test ends.
func newMaster(tb testing.TB, env cloud.Environment) master {
	m := openMaster(env)
	tb.Cleanup(func() {
		instances, err := m.List(context.Background(), cloud.Full)
		for _, instance := range instances {
			err = errors.Join(err, m.Delete(context.Background(), &pb.Resource{Id: instance.GetId()}))
		}
		if err != nil {
			tb.Error(err)
		}
	})
	return m
}

func order(settings string) cloud.Order {
	m := value.NewMap()
	for line := range strings.Lines(settings) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), ": ")
		m.Set(name, value.String(text))
	}
	return cloud.Order{
		Name: "web1.example", Settings: m, LoginKey: loginKey().PublicKey(),
		Owner: cloud.Owner{Installation: installation, CreateID: newID()},
	}
}

func (m master) tryCreate(settings string) (_ machine, err error) {
	ctx, o := context.Background(), order(settings)
	if o.Plan, err = m.Resolve(ctx, o); err != nil {
		return machine{}, err
	}
	server, err := m.Make(ctx, o, o.Plan.GetResources()[0])
	if err != nil {
		return machine{}, err
	}
	o.Made = []*pb.Resource{server}
	return machine{m, o}, m.Boot(ctx, o)
}

func needIsolation(tb testing.TB) {
	tb.Helper()
	if err := local.CanIsolate(); err != nil {
		testenv.Skip(tb, "%v", err)
	}
}

func (m master) create(tb testing.TB, settings string) machine {
	tb.Helper()
	if settings != plain {
		needIsolation(tb)
	}
	created, err := m.tryCreate(settings)
	if err != nil {
		tb.Fatal(err)
	}
	return created
}

func newMachine(tb testing.TB, settings string) machine {
	tb.Helper()
	return newMaster(tb, newEnvironment(tb)).create(tb, settings)
}

// inBothModes runs a test on an isolated machine and on a plain folder.
func inBothModes(t *testing.T, test func(t *testing.T, settings string)) {
	t.Run("isolated", func(t *testing.T) { test(t, isolated) })
	t.Run("plain", func(t *testing.T) { test(t, plain) })
}

type machine struct {
	master
	cloud.Order
}

func (m machine) folder() string { return filepath.Join(m.env.DataDir, "local", m.Server().GetId()) }

func (m machine) instance(tb testing.TB) *pb.Instance {
	tb.Helper()
	instance, err := m.Inspect(tb.Context(), m.Server())
	if err != nil {
		tb.Fatal(err)
	}
	return instance
}

func (m machine) login(tb testing.TB, key ssh.Signer) (*ssh.Client, error) {
	tb.Helper()
	hostKey, err := ssh.ParsePublicKey(m.instance(tb).GetHostKeys()[0])
	if err != nil {
		return nil, err
	}
	socket, err := m.Driver.(cloud.Dialer).DialSSH(tb.Context(), m.Server())
	if err != nil {
		return nil, err
	}
	conn, channels, requests, err := ssh.NewClientConn(socket, m.Name, &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(hostKey),
	})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(conn, channels, requests), nil
}

func (m machine) try(tb testing.TB, command string, stdin io.Reader) (stdout, stderr string, status int) {
	tb.Helper()
	client, err := m.login(tb, loginKey())
	if err != nil {
		tb.Fatal(err)
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		tb.Fatal(err)
	}
	var out, complaints strings.Builder
	session.Stdin, session.Stdout, session.Stderr = stdin, &out, &complaints
	err = session.Run(command)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		status = exit.ExitStatus()
	} else if err != nil {
		tb.Fatal(err)
	}
	return strings.TrimSpace(out.String()), complaints.String(), status
}

func (m machine) run(tb testing.TB, script string) string {
	tb.Helper()
	stdout, stderr, status := m.try(tb, "set -e; "+script, nil)
	if status != 0 {
		tb.Fatalf("%s: exit status %d\n%s%s", script, status, stdout, stderr)
	}
	return stdout
}

func (m machine) succeeds(tb testing.TB, command string) bool {
	tb.Helper()
	_, _, status := m.try(tb, command, nil)
	return status == 0
}

// ask returns what the server at address answers a client in the machine.
func (m machine) ask(tb testing.TB, address string) string {
	tb.Helper()
	testenv.NeedTool(tb, "bash")
	stdout, _, _ := m.try(tb, "bash -c 'exec 3<>/dev/tcp/"+strings.Replace(address, ":", "/", 1)+" && echo hello >&3 && cat <&3'", nil)
	return stdout
}

// startDaemon leaves a process in a session of its own, and returns a word of its command line.
func (m machine) startDaemon(tb testing.TB, wrapper string) string {
	tb.Helper()
	word := "daemon-" + newID()
	m.run(tb, wrapper+" setsid sh -c 'sleep 1000; :' "+word+" </dev/null >/dev/null 2>&1 &")
	testenv.Eventually(tb, "the daemon runs", func() bool { return len(processesWith(word)) > 0 })
	return word
}

// serve answers each line with a name and that line.
func serve(tb testing.TB, name string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var line string
			_, _ = fmt.Fscanln(conn, &line)
			fmt.Fprintln(conn, name, line)
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

// processesWith returns the processes that have an argument.
func processesWith(argument string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if args, _ := os.ReadFile(path); bytes.Contains(args, []byte("\x00"+argument+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}
