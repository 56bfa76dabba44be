package cloud

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// A new machine may take long to boot and to get its keys. A host that exists should answer.
	bootConnectTimeout, bootLoginTimeout = 15 * time.Minute, time.Minute
	hostConnectTimeout, hostLoginTimeout = 2 * time.Minute, 15 * time.Second
	// seedGrace is how long an image's own host key may answer before cloud-init puts ours in.
	seedGrace = time.Minute
)

// loadKey reads the private key in the file that a setting names. It returns nil if that names none.
func (c *creation) loadKey(setting, path string) (ssh.Signer, error) {
	if strings.Contains(path, "PRIVATE KEY") {
		return nil, errors.New(setting + " holds a key where it should name the key's file")
	} else if path == "" {
		return nil, nil
	}
	path, err := settings.Path(c.Environment.ConfigDir, path)
	if err != nil {
		return nil, err
	}
	return deploy.LoadKey(setting, path)
}

// loginKey is the key that a new machine is told to accept.
func (c *creation) loginKey() ssh.Signer {
	if c.signer != nil {
		return c.signer
	}
	return c.DeployKey
}

// seedsHostKey is false where nobody logs in, since the seeded key would then never be replaced.
func (c *creation) seedsHostKey(plan *pb.Plan) bool {
	return plan.GetHostKeySource() == pb.HostKeySource_HOST_KEY_SOURCE_SEEDED && c.provider.options.HostKeyCheck != firstUse && c.needsLogin()
}

// keepsImageLogin holds for a server that cannot be given keys, and so admits only what its image does.
func keepsImageLogin(plan *pb.Plan) bool {
	return plan.GetHostKeySource() == pb.HostKeySource_HOST_KEY_SOURCE_SEEDED && plan.GetUserDataLimit() == 0
}

// login waits for SSH and logs in, to this very machine and no other.
func (c *creation) login(ctx context.Context) (*deploy.Host, error) {
	target, err := c.target(ctx)
	if err != nil {
		return nil, err
	}
	var stop func()
	target.Progress, stop = c.progress(ctx)
	defer stop()
	host, err := deploy.Connect(ctx, target)
	switch {
	case errors.Is(err, deploy.ErrHostKey) && target.MismatchGrace > 0:
		err = fmt.Errorf("%w; an image without cloud-init never gets its seeded key, and needs ssh_host_key_check: first-use", err)
	case errors.Is(err, deploy.ErrHostKey) && c.record.GetHostKey() != nil:
		err = fmt.Errorf("%w; the key was pinned at an earlier login, and `natron cloud -d %s` forgets it", err, c.machine.Name)
	case errors.Is(err, deploy.ErrUnreachable) && !existingHost(c.record.GetPlan()):
		if instance, unknown := c.provider.Inspect(ctx, serverOf(c.record.GetResources())); unknown == nil {
			err = fmt.Errorf("%w; the provider says that the server is %q", err, instance.GetStateText())
		}
	}
	return host, err
}

func (c *creation) target(ctx context.Context) (deploy.Target, error) {
	o, plan := c.provider.options, c.record.GetPlan()
	target := deploy.Target{
		Host: cmp.Or(c.address, c.machine.Name), Port: o.Port, Users: o.Users,
		Sudo: o.Sudo, SudoPassword: cmp.Or(o.SudoPassword, o.Password), HomeOnly: plan.GetHomeOnly(),
	}
	if len(target.Users) == 0 {
		target.Users = plan.GetLoginUsers()
	}
	if len(target.Users) == 0 {
		target.Users = c.provider.kind.LoginUsers
	}
	if o.Agent {
		target.AgentSocket, _ = c.Environment.Getenv("SSH_AUTH_SOCK")
	}
	if existingHost(plan) || c.record.GetAdopted() {
		target.Password = o.Password
		if c.signer != nil {
			target.Signers = []ssh.Signer{c.signer}
		}
		target.ConnectTimeout, target.LoginTimeout = cmp.Or(o.ConnectTimeout, hostConnectTimeout), cmp.Or(o.LoginTimeout, hostLoginTimeout)
	} else {
		target.Signers = []ssh.Signer{c.loginKey()}
		if keepsImageLogin(plan) {
			target.Password = o.Password
		}
		target.ConnectTimeout, target.LoginTimeout = cmp.Or(o.ConnectTimeout, bootConnectTimeout), cmp.Or(o.LoginTimeout, bootLoginTimeout)
	}
	if dialer, ok := c.provider.Driver.(Dialer); ok {
		// The driver's own SSH server takes no part in what a Salt file says of real hosts.
		target.Users, target.Sudo = plan.GetLoginUsers(), nil
		target.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialSSH(ctx, serverOf(c.record.GetResources()))
		}
	}
	var err error
	if target.Gateway, err = c.gateway(); err != nil {
		return target, err
	}
	err = c.expectHostKey(ctx, &target)
	return target, err
}

// expectHostKey says which host keys the machine may have.
func (c *creation) expectHostKey(ctx context.Context, target *deploy.Target) error {
	plan, address := c.record.GetPlan(), ""
	if existingHost(plan) {
		address = net.JoinHostPort(target.Host, strconv.Itoa(target.Port))
	}
	var expected [][]byte
	switch pin := c.record.GetHostKey(); {
	case pin != nil && pin.GetAddress() == address:
		expected = [][]byte{pin.GetKey()}
	case c.seedsHostKey(plan):
		seeded, lasting := c.Secrets.HostKeys(c.record.GetCreateId())
		expected = [][]byte{wireKey(seeded), wireKey(lasting)}
		target.MismatchGrace = cmp.Or(c.provider.options.LoginTimeout, seedGrace)
	case plan.GetHostKeySource() == pb.HostKeySource_HOST_KEY_SOURCE_PROVIDER:
		if expected = c.record.GetInstance().GetHostKeys(); len(expected) == 0 {
			return errors.New("the provider reports no host key for the server")
		}
	default:
		return c.trustOnFirstUse(ctx, target, address)
	}
	for _, wire := range expected {
		key, err := ssh.ParsePublicKey(wire)
		if err != nil {
			return fmt.Errorf("the expected host key: %w", err)
		}
		target.HostKeys = append(target.HostKeys, key)
	}
	return nil
}

func (c *creation) trustOnFirstUse(ctx context.Context, target *deploy.Target, address string) error {
	// A new server's address may have been another's, so known_hosts says nothing about it.
	if c.record.GetPlan().GetHostKeySource() == pb.HostKeySource_HOST_KEY_SOURCE_KNOWN_HOSTS {
		var err error
		if target.KnownHostsFiles, err = c.knownHostsFiles(); err != nil {
			return err
		}
	}
	target.FirstUse = true
	target.OnHostKey = func(key ssh.PublicKey, unknown bool) error {
		if !unknown || bytes.Equal(c.record.GetHostKey().GetKey(), key.Marshal()) && c.record.GetHostKey().GetAddress() == address {
			return nil
		}
		c.notice(fmt.Sprintf("pinned the host key %s %s, seen for the first time", key.Type(), ssh.FingerprintSHA256(key)))
		c.record.HostKey = &pb.HostKeyPin{Key: key.Marshal(), Address: address}
		return c.save(ctx)
	}
	return nil
}

func (c *creation) knownHostsFiles() (paths []string, err error) {
	names := []string{"~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts"}
	if file := c.provider.options.KnownHostsFile; file != "" {
		names = []string{file}
	}
	for _, name := range names {
		// A service may have no home folder, and so no file there.
		if path, err := settings.Path(c.Environment.ConfigDir, name); err == nil {
			paths = append(paths, path)
		} else if len(names) == 1 {
			return nil, err
		}
	}
	return paths, nil
}

func wireKey(private ed25519.PrivateKey) []byte {
	public, _ := ssh.NewPublicKey(private.Public()) // It fails only for other kinds of key.
	return public.Marshal()
}
