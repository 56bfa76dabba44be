package testhost_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestHundredHostsRunAtOnce(t *testing.T) {
	testhost.Need(t)
	hosts := make([]*testhost.Host, 100)
	var launches sync.WaitGroup
	for i := range hosts {
		launches.Go(func() {
			var err error
			if hosts[i], err = testhost.Launch(testhost.Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	launches.Wait()
	identities := map[string]bool{}
	var visits sync.WaitGroup
	for _, host := range hosts {
		if host == nil {
			continue
		}
		identities[host.Addr], identities[string(host.HostKey.Marshal())] = true, true
		visits.Go(func() {
			defer host.Close()
			if name, err := login(host, "root", ssh.PublicKeys(host.Signer), "hostname"); err != nil || name != host.Name {
				t.Errorf("%s says it is %q, %v", host.Name, name, err)
			}
		})
	}
	visits.Wait()
	if len(identities) != 2*len(hosts) {
		t.Error("hosts share an address or a key")
	}
}

func TestHostsReachTheTestAndNothingBeyond(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Kind: testhost.Busybox})
	listener, err := net.Listen("tcp", testhost.Gateway+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			fmt.Fprint(conn, conn.RemoteAddr().(*net.TCPAddr).IP)
			conn.Close()
		}
	}()
	if got := host.Run(t, "nc "+strings.Replace(listener.Addr().String(), ":", " ", 1)); got != host.Addr {
		t.Errorf("the test saw %q connect, want %s", got, host.Addr)
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil || len(routes) != 1 || routes[0].Gw != nil || !routes[0].Dst.Contains(net.ParseIP(testhost.Gateway)) {
		t.Errorf("the routes are %v, %v", routes, err)
	}
}

func TestHostsDieWithAKilledTestProcess(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	const victimVariable, marker = "TESTHOST_VICTIM", "left-behind"
	if os.Getenv(victimVariable) != "" {
		testhost.Start(t, testhost.Options{Kind: testhost.Busybox}).Run(t, "sh -c 'sleep 1000; :' "+marker+" &")
		fmt.Println("started")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimVariable+"=1", "NATRON_TEST_SCRATCH=")
	// Unlike StdinPipe's, this pipe stays open after Wait, so only the kill can end the victim.
	stdin, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	defer stdin.Close()
	victim.Stdin = stdin
	output, _ := victim.StdoutPipe()
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
		t.Fatalf("the victim said %q", line)
	}
	running := func() bool {
		paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range paths {
			if args, _ := os.ReadFile(path); bytes.Contains(args, []byte(marker)) {
				return true
			}
		}
		return false
	}
	testenv.Eventually(t, "the host's process shows", running)
	_ = victim.Process.Kill()
	_ = victim.Wait()
	testenv.Eventually(t, "the host's process is gone", func() bool { return !running() })
}

func TestMissingRootsNameTheCommandThatBuildsThem(t *testing.T) {
	testhost.Need(t)
	t.Setenv("NATRON_TEST_CACHE", t.TempDir())
	if _, err := testhost.Launch(testhost.Options{}); err == nil || !strings.Contains(err.Error(), "make test-hosts") {
		t.Errorf("got %v", err)
	}
}
