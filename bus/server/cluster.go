package server

import (
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
)

const (
	// RouteOffset is how far above its clients' port a node listens for the other nodes, as 6222 is above 4222.
	RouteOffset = 2000
	// clusterPing is how often nodes check on each other, and masters on their node.
	clusterPing = 2 * time.Second
	// clusterHandshakes is shared among the nodes. One master must be able to answer them all.
	clusterHandshakes = 750
)

// The files in a node's folder.
const (
	NodeCAFile          = "ca.pem"
	NodeCertificateFile = "node.pem"
	NodeKeyFile         = "node.key"
)

// nodeText is the rest of a stock server's configuration. Nodes know each other by their certificates.
// They announce no addresses, since clients dial only those that they were given.
const nodeText = `server_name: %[1]q
listen: %[2]q
tls { cert_file: %[4]q, key_file: %[5]q, min_version: "1.3", timeout: %[9]d, connection_rate_limit: %[10]d }
jetstream { store_dir: %[7]q, sync_interval: always, max_file_store: %[11]d }
cluster {
  name: natron
  listen: %[3]q
  routes: [%[8]s]
  no_advertise: true
  ping_interval: %[12]q
  ping_max: 2
  tls { cert_file: %[4]q, key_file: %[5]q, ca_file: %[6]q, min_version: "1.3", timeout: %[9]d }
}`

// NodeConfig returns the configuration of one stock nats-server among nodes, which are all HOST:PORT.
// Its certificates and its store are in dir. Of the Config, it uses Host and the keys.
func (c Config) NodeConfig(node string, nodes []string, dir string) (string, error) {
	shared, err := c.accounts()
	if err != nil {
		return "", err
	}
	var routes []string
	for _, other := range nodes {
		host, port := splitNode(other)
		if port+RouteOffset > 65535 {
			return "", fmt.Errorf("the nodes reach each other %d above their port, and %s leaves no room for that", RouteOffset, other)
		}
		if other != node {
			routes = append(routes, strconv.Quote("nats-route://"+net.JoinHostPort(host, strconv.Itoa(port+RouteOffset))))
		}
	}
	_, port := splitNode(node)
	listen := func(port int) string { return net.JoinHostPort(c.Host, strconv.Itoa(port)) }
	return fmt.Sprintf(nodeText, "natron-"+bus.Escape(node), listen(port), listen(port+RouteOffset),
		filepath.Join(dir, NodeCertificateFile), filepath.Join(dir, NodeKeyFile), filepath.Join(dir, NodeCAFile), dir,
		strings.Join(routes, ", "), tlsTimeoutSeconds, clusterHandshakes/len(nodes), int64(largestStore), clusterPing) + shared, nil
}

func splitNode(node string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(node)
	port, _ = strconv.Atoi(digits)
	return host, port
}

// Cluster is a master's way to stock servers.
type Cluster struct {
	config Config
	ca     []byte
	// nodes are in the order in which this master tries them, so that its connections stay together.
	nodes []string
}

// NewCluster returns the way to nodes, which are HOST:PORT. Of the Config, it uses the keys and the log.
func NewCluster(config Config, nodes []string, ca []byte) *Cluster {
	nodes = slices.Clone(nodes)
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return &Cluster{config: config, ca: ca, nodes: nodes}
}

// Connect logs the master in to one account. The connection moves to another node when its own fails.
func (c *Cluster) Connect(account string) (*nats.Conn, error) {
	options, err := bus.Identity{Key: c.config.MasterKey(account), CA: c.ca, Inbox: "_INBOX"}.Options()
	if err != nil {
		return nil, err
	}
	log := c.config.Log.With(zap.String("account", account))
	return nats.Connect(bus.URLs(c.nodes), append(append(options, c.config.masterOptions(account)...),
		nats.DontRandomize(),
		nats.Timeout(clusterPing),
		nats.PingInterval(clusterPing),
		nats.FlusherTimeout(3*clusterPing),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// What was held back during an outage would arrive when its sender has long given it up.
		nats.ReconnectBufSize(-1),
		nats.ReconnectHandler(func(conn *nats.Conn) { log.Info("reconnected to the bus", zap.String("node", conn.ConnectedAddr())) }),
	)...)
}
