package testhost

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/vishvananda/netns"

	"github.com/natron-fleet/natron/internal/testenv"
)

// inNetwork returns a command for one of this machine's programs, in the host's network until its next boot.
func (h *Host) inNetwork(tb testing.TB, program string, args ...string) *exec.Cmd {
	tb.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		testenv.Skip(tb, "needs the program %s", program)
	}
	boot, err := h.current()
	if err != nil {
		tb.Fatal(err)
	}
	return exec.Command("nsenter", append([]string{"--target", strconv.Itoa(boot.Pid()), "--net", path}, args...)...)
}

// Listen opens a TCP port at the host's address, for the test to serve and to close.
func (h *Host) Listen(tb testing.TB, port int) net.Listener {
	tb.Helper()
	namespace := testenv.Must(netns.GetFromPid(testenv.Must(h.current()).Pid()))
	defer namespace.Close()
	var listener net.Listener
	done := make(chan error)
	go func() {
		// The thread stays locked, and so ends with this goroutine.
		runtime.LockOSThread()
		err := netns.Set(namespace)
		if err == nil {
			listener, err = net.Listen("tcp4", net.JoinHostPort(h.Addr, strconv.Itoa(port)))
		}
		done <- err
	}()
	if err := <-done; err != nil {
		tb.Fatal(err)
	}
	return listener
}

// Filter replaces the host's nftables rules for the packets that it sends, such as "tcp dport 80 drop".
func (h *Host) Filter(tb testing.TB, rules ...string) {
	tb.Helper()
	nft := h.inNetwork(tb, "nft", "-f", "-")
	nft.Stdin = strings.NewReader("flush ruleset\ntable inet test {\nchain out {\ntype filter hook output priority 0\n" + strings.Join(rules, "\n") + "\n}\n}\n")
	if output, err := nft.CombinedOutput(); err != nil {
		tb.Fatalf("nft: %v\n%s", err, output)
	}
}

// StartProxy runs tinyproxy at the host's address, with more lines of configuration, until the test ends.
// log returns what it has logged.
func (h *Host) StartProxy(tb testing.TB, lines ...string) (proxy *url.URL, log func() string) {
	tb.Helper()
	const port = 3128
	dir := tb.TempDir()
	config, logFile := filepath.Join(dir, "tinyproxy.conf"), filepath.Join(dir, "log")
	if err := os.WriteFile(config, fmt.Appendf(nil, "Port %d\nListen %s\nLogFile %q\n%s\n", port, h.Addr, logFile, strings.Join(lines, "\n")), 0o600); err != nil {
		tb.Fatal(err)
	}
	tinyproxy := h.inNetwork(tb, "tinyproxy", "-d", "-c", config)
	if err := tinyproxy.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		_ = tinyproxy.Process.Kill()
		_ = tinyproxy.Wait()
	})
	proxy = &url.URL{Scheme: "http", Host: net.JoinHostPort(h.Addr, strconv.Itoa(port))}
	testenv.Eventually(tb, "tinyproxy listens", func() bool {
		conn, err := net.Dial("tcp", proxy.Host)
		return err == nil && conn.Close() == nil
	})
	return proxy, func() string {
		text, _ := os.ReadFile(logFile)
		return string(text)
	}
}
