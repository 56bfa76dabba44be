package modules_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestLookingIntoAHost(t *testing.T) {
	dir := executiontest.Tree(t, map[string]string{"a.log": "one\n-Two; $(three)\n", "b c.log": "four\n"})
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	port := listener.Addr().(*net.TCPAddr).Port
	sleeper := exec.CommandContext(t.Context(), "sleep", fmt.Sprint("600.", port))
	testenv.Must(0, sleeper.Start())
	t.Cleanup(func() { _ = sleeper.Wait() })
	host := templateHost(t)
	testenv.Must(0, os.MkdirAll(filepath.Join(host.DataDir, "cache/v1"), 0o700))
	wantCalls(t, host, [][2]string{
		{fmt.Sprintf("file.grep('%s/*.log', '-two; $(', '-i', '-h').stdout", dir), "-Two; $(three)"},
		{fmt.Sprintf("file.grep('%s/b c.log', 'five').retcode", dir), "1"},
		{fmt.Sprintf("network.connect('127.0.0.1', %d).comment", port), fmt.Sprint("Successfully connected to 127.0.0.1 (127.0.0.1) on tcp port ", port)},
		{"network.connect('127.0.0.1', 53, proto='udp')", "!TCP port"},
		{"network.routes('ipx')", "!inet or inet6"},
		{fmt.Sprintf(`status.pid('^sleep 600[.]%d$')`, port), fmt.Sprint(sleeper.Process.Pid)},
		{fmt.Sprintf("status.diskusage('%s', '/absent') | list", dir), "['" + dir + "']"},
		{"status.diskusage('pro?')['/proc']", "{'available': 0, 'total': 0}"},
		{fmt.Sprintf("saltutil.clear_cache() ~ salt.file.readdir('%s')", host.DataDir), "True['.', '..']"},
	})
	listener.Close()
	wantCalls(t, host, [][2]string{{fmt.Sprintf("network.connect('127.0.0.1', %d).result", port), "False"}})
}
