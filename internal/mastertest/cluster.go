package mastertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
)

// Cluster is three NATS servers in this process, which run what `natron-master bus-config` prints.
type Cluster struct {
	// Nodes has each server's HOST:PORT.
	Nodes []string
	// Secrets is the folder that masters and workers get a copy of.
	Secrets string

	tb      testing.TB
	configs []string
	servers []*natsserver.Server
}

// StartCluster runs a cluster for a new installation, or for the one whose configuration folder is given,
// until the test ends.
func StartCluster(tb testing.TB, installation string) *Cluster {
	tb.Helper()
	c := &Cluster{Nodes: FreeNodes(3), tb: tb, servers: make([]*natsserver.Server, 3)}
	configured := settings.Master{RootDir: installation, Interface: "127.0.0.1", BusURLs: c.Nodes}
	if installation == "" {
		configured.RootDir = tb.TempDir()
	}
	c.Secrets = filepath.Join(configured.DataDir(), "secrets")
	for i, node := range c.Nodes {
		c.configs = append(c.configs, testenv.Must(master.NodeConfig(configured, node, tb.TempDir())))
		c.StartNode(i)
	}
	// The folders are removed after this, since clean-ups run backwards.
	tb.Cleanup(func() {
		for i := range c.servers {
			c.StopNode(i)
		}
	})
	return c
}

// FreeNodes returns addresses on loopback whose ports, for clients and for routes, are free. They lie
// below the range that the kernel hands out, so that no outgoing connection takes one meanwhile.
func FreeNodes(count int) (nodes []string) {
	for len(nodes) < count {
		port := 10_000 + rand.N(20_000)
		clients, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			continue
		}
		defer clients.Close()
		if routes, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+server.RouteOffset)); err == nil {
			defer routes.Close()
			nodes = append(nodes, clients.Addr().String())
		}
	}
	return nodes
}

// StartNode starts a server, on its earlier store if it has one.
func (c *Cluster) StartNode(i int) {
	options := &natsserver.Options{NoSigs: true}
	testenv.Must(options, options.ProcessConfigString(c.configs[i]))
	c.servers[i] = testenv.Must(natsserver.NewServer(options))
	c.servers[i].Start()
}

// AwaitHealthy returns once every node has caught up. Until then, losing one may be a second fault.
func (c *Cluster) AwaitHealthy() {
	c.tb.Helper()
	testenv.Eventually(c.tb, "the nodes are healthy", func() bool {
		return !slices.ContainsFunc(c.servers, func(node *natsserver.Server) bool { return node.Healthz(nil).Error != "" })
	})
}

// StopNode stops a server.
func (c *Cluster) StopNode(i int) {
	c.servers[i].Shutdown()
	c.servers[i].WaitForShutdown()
}

// Settings is the text that puts a master on the cluster.
func (c *Cluster) Settings() string {
	return "root_dir: .\ninterface: 127.0.0.1\nbus_urls: ['" + strings.Join(c.Nodes, "', '") + "']\n"
}

// Folder returns a new configuration folder with these files, on the cluster and with its secrets.
func (c *Cluster) Folder(files map[string]string) string {
	c.tb.Helper()
	dir := c.tb.TempDir()
	testenv.Must(dir, WriteFiles(dir, files))
	testenv.Must(dir, WriteFiles(dir, map[string]string{dropIn: c.Settings()}))
	testenv.Must(dir, os.CopyFS(filepath.Join(dir, "var/lib/natron/secrets"), os.DirFS(c.Secrets)))
	return dir
}

// Master starts one more master, as Start does.
func (c *Cluster) Master(files map[string]string, drivers ...cloud.Kind) *Master {
	c.tb.Helper()
	return Resume(c.tb, c.Folder(files), drivers...)
}

// Worker starts a worker alone. Its Client is nil.
func (c *Cluster) Worker(files map[string]string, drivers ...cloud.Kind) *Master {
	c.tb.Helper()
	m := testenv.Must(start(c.Folder(files), master.Config{Drivers: drivers, WorkerOnly: true}))
	c.tb.Cleanup(m.Close)
	m.Work()
	return m
}
