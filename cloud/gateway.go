package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// GatewayPinsFile is a known_hosts file in the data folder, of the gateways that were trusted on first use.
	GatewayPinsFile = "gateway_known_hosts"
	// gatewayTimeout is how long the check waits for a gateway that drops connections or does not answer.
	gatewayTimeout = 15 * time.Second
)

// errUnpinned ends a dry run's login to a gateway that has not been seen before.
var errUnpinned = errors.New("the gateway's key is not pinned yet")

type gatewayOptions struct {
	Gateway         string `salt:"ssh_gateway"`
	GatewayPort     int    `salt:"ssh_gateway_port"`
	GatewayUser     string `salt:"ssh_gateway_username,ssh_gateway_user"`
	GatewayKeyFile  string `salt:"ssh_gateway_private_key,ssh_gateway_key"`
	GatewayPassword string `salt:"ssh_gateway_password"`
	GatewayCommand  string `salt:"ssh_gateway_command"`
}

// gateway returns the SSH gateway through which the machine is reached, or nil.
func (c *creation) gateway() (*deploy.Gateway, error) {
	o, position := c.provider.options, c.machine.Settings.Pos("ssh_gateway")
	if _, sandboxed := c.provider.Driver.(Dialer); o.Gateway == "" || sandboxed {
		return nil, nil
	}
	address, err := settings.HostPort(o.Gateway, cmp.Or(o.GatewayPort, 22))
	if err != nil {
		return nil, value.Errorf(position, "ssh_gateway must be HOST or HOST:PORT, and a port between 1 and 65535; the user goes in ssh_gateway_username")
	}
	host, port, _ := net.SplitHostPort(address)
	login := deploy.Target{
		Host: host, Users: []string{cmp.Or(o.GatewayUser, "root")}, Password: o.GatewayPassword,
		FirstUse: true, ConnectTimeout: min(cmp.Or(o.ConnectTimeout, gatewayTimeout), gatewayTimeout),
	}
	login.Port, _ = strconv.Atoi(port)
	if o.Agent {
		login.AgentSocket, _ = c.Environment.Getenv("SSH_AUTH_SOCK")
	}
	signer, err := c.loadKey("ssh_gateway_private_key", o.GatewayKeyFile)
	switch {
	case err != nil:
		return nil, err
	case signer != nil:
		login.Signers = []ssh.Signer{signer}
	case login.Password == "" && login.AgentSocket == "":
		return nil, value.Errorf(position, "there is no way to log in to the SSH gateway: set ssh_gateway_private_key, ssh_gateway_password or ssh_agent: True")
	}
	if login.KnownHostsFiles, err = c.knownHostsFiles(); err != nil {
		return nil, err
	}
	pins := filepath.Join(c.Environment.DataDir, GatewayPinsFile)
	login.KnownHostsFiles = append(login.KnownHostsFiles, pins)
	login.OnHostKey = func(key ssh.PublicKey, unknown bool) error {
		if !unknown {
			return nil
		}
		return c.pinGateway(pins, address, key)
	}
	return &deploy.Gateway{Login: login, Command: o.GatewayCommand, Pool: &c.gateways}, nil
}

func (c *creation) pinGateway(pins, address string, key ssh.PublicKey) error {
	described := fmt.Sprintf("the host key %s %s of the SSH gateway %s, seen for the first time", key.Type(), ssh.FingerprintSHA256(key), address)
	if c.dry {
		c.notice("a create would pin " + described + "; the login was not tried")
		return errUnpinned
	}
	file, err := os.OpenFile(pins, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		// The line break in front ends a line that an editor has left open.
		_, err = file.WriteString("\n" + knownhosts.Line([]string{address}, key) + "\n")
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil {
		return fmt.Errorf("pinning the SSH gateway's host key: %w", err)
	}
	c.notice("pinned " + described)
	return nil
}

// checkGateway logs in to the gateway, and before a server is paid for also proves that it forwards.
func (c *creation) checkGateway(ctx context.Context, plan *pb.Plan) error {
	if !c.needsLogin() {
		return nil
	}
	gateway, err := c.gateway()
	if gateway == nil {
		return err
	}
	port := c.provider.options.Port
	if existingHost(plan) || c.adopting() {
		port = 0
	}
	if err := gateway.Check(ctx, port); !errors.Is(err, errUnpinned) {
		return err
	}
	return nil
}
