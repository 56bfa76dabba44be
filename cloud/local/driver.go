// Package local is the driver for throw-away machines on the worker's own host.
//
// Each machine has a supervisor: a detached copy of the current binary that outlives the master.
// It runs the machine in a sandbox, or with `isolate: False` in a plain folder, and offers SSH on a
// Unix socket that only the master's user can reach.
//
// An isolated machine cannot change the host. It sees the host's installed programs, a listed part
// of /etc, and nothing of the master's folders or environment. Its only way out is a relay to the
// bus, unless `network: host` is set.
//
// A program that links this package must call RunIfReexecuted first in main.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	serverRole = "server"
	// isolationDetail names the entry of Plan.Details that carries the isolation to Make.
	isolationDetail = "isolation"
	busFile         = "bus-address"
)

// Kind describes the driver.
func Kind() cloud.Kind {
	return cloud.Kind{
		Name:     "local",
		Settings: value.Names(settings{}),
		Resume:   announceBus,
		Open: func(_ *value.Map, env cloud.Environment) (cloud.Driver, error) {
			return &driver{env: env}, nil
		},
	}
}

// announceBus tells the machines of an earlier master where the bus is now.
// It does nothing if there has never been a machine.
func announceBus(env cloud.Environment) error {
	path := filepath.Join(machinesDir(env), busFile)
	if known, err := os.ReadFile(path); err == nil && string(known) == env.BusAddress {
		return nil
	}
	if _, err := os.Stat(machinesDir(env)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return renameio.WriteFile(path, []byte(env.BusAddress), 0o600)
}

func machinesDir(env cloud.Environment) string { return filepath.Join(env.DataDir, "local") }

type driver struct {
	env cloud.Environment
}

var _ cloud.Dialer = (*driver)(nil)

func (d *driver) Resolve(_ context.Context, order cloud.Order) (*pb.Plan, error) {
	isolation, err := isolationOf(order.Settings)
	if err != nil {
		return nil, err
	}
	plan := &pb.Plan{
		Arch:          string(arch.Current()),
		Size:          string(isolation),
		Resources:     []*pb.Resource{server("")},
		LoginUsers:    []string{"root"},
		HostKeySource: pb.HostKeySource_HOST_KEY_SOURCE_PROVIDER,
		MasterAddress: d.env.BusAddress,
		Details:       map[string]string{isolationDetail: string(isolation)},
	}
	switch isolation {
	case plainFolder:
		plan.HomeOnly = true
		plan.Notices = []string{"isolate is False: commands on this machine run on the master's host, with the master's rights"}
		return plan, nil
	case privateNetwork:
		plan.MasterAddress = relayAddress
	}
	secrets, err := d.secretFolders()
	if err != nil {
		return nil, err
	}
	if err := probe(isolation, secrets); err != nil {
		return nil, err
	}
	return plan, nil
}

func server(id string) *pb.Resource {
	return &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: serverRole, Description: "local machine", Id: id, CreateId: id}
}

// secretFolders returns the master's folders with their links resolved.
func (d *driver) secretFolders() ([]string, error) {
	var folders []string
	for _, folder := range []string{d.env.ConfigDir, d.env.DataDir} {
		folder, err := filepath.Abs(folder)
		if err != nil {
			return nil, err
		}
		folders = append(folders, resolve(folder))
	}
	return folders, nil
}

// Make only writes the machine down, under its create id, so that a repeat cannot make a twin.
func (d *driver) Make(_ context.Context, order cloud.Order, _ *pb.Resource) (*pb.Resource, error) {
	folder, err := d.folder(order.Owner.CreateID)
	if err != nil {
		return nil, err
	}
	if err := folder.create(order.Name, order.Owner.Installation, isolation(order.Plan.GetDetails()[isolationDetail])); err != nil {
		return nil, err
	}
	return server(folder.id()), nil
}

func (d *driver) Boot(ctx context.Context, order cloud.Order) error {
	folder, err := d.existing(order.Server())
	if err != nil {
		return err
	}
	if err := announceBus(d.env); err != nil {
		return err
	}
	if _, running, err := folder.supervisor(); err != nil || running {
		return err
	}
	secrets, err := d.secretFolders()
	if err != nil {
		return err
	}
	return spawnSupervisor(ctx, folder, bootOrder{LoginKey: order.LoginKey.Marshal(), SecretFolders: secrets})
}

func (d *driver) Inspect(_ context.Context, server *pb.Resource) (*pb.Instance, error) {
	folder, err := d.existing(server)
	if err != nil {
		return nil, err
	}
	return folder.instance()
}

func (d *driver) List(context.Context, cloud.Detail) ([]*pb.Instance, error) {
	entries, err := os.ReadDir(machinesDir(d.env))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var instances []*pb.Instance
	for _, entry := range entries {
		folder, err := d.folder(entry.Name())
		if err != nil {
			continue
		}
		switch instance, err := folder.instance(); {
		case err == nil:
			instances = append(instances, instance)
		case !errors.Is(err, cloud.ErrGone):
			return nil, err
		}
	}
	return instances, nil
}

func (d *driver) Owned(ctx context.Context, owner cloud.Owner, _ string) ([]*pb.Resource, error) {
	instances, err := d.List(ctx, cloud.Brief)
	var owned []*pb.Resource
	for _, instance := range instances {
		if instance.GetInstallation() == owner.Installation && (owner.CreateID == "" || instance.GetCreateId() == owner.CreateID) {
			owned = append(owned, server(instance.GetId()))
		}
	}
	return owned, err
}

func (d *driver) Delete(ctx context.Context, resource *pb.Resource) error {
	folder, err := d.existing(resource)
	if err != nil {
		return err
	}
	return destroy(ctx, folder)
}

func (d *driver) Exists(_ context.Context, resource *pb.Resource) (bool, error) {
	_, err := d.existing(resource)
	if errors.Is(err, cloud.ErrGone) {
		return false, nil
	}
	return err == nil, err
}

func (d *driver) DialSSH(ctx context.Context, server *pb.Resource) (net.Conn, error) {
	folder, err := d.existing(server)
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(string(folder))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	// A socket's path may have 107 bytes at most, and the data folder's can be longer.
	conn, err := new(net.Dialer).DialContext(ctx, "unix", "/proc/self/fd/"+strconv.Itoa(int(dir.Fd()))+"/"+socketFile)
	if err != nil {
		return nil, fmt.Errorf("the local machine in %s is not running: %w", folder, err)
	}
	return conn, nil
}

func (d *driver) folder(id string) (folder, error) {
	if !idPattern.MatchString(id) {
		return "", fmt.Errorf("%q is not the id of a local machine", id)
	}
	path, err := filepath.Abs(filepath.Join(machinesDir(d.env), id))
	return folder(path), err
}

func (d *driver) existing(resource *pb.Resource) (folder, error) {
	folder, err := d.folder(resource.GetId())
	if err == nil {
		_, err = os.Stat(string(folder))
	}
	if folder == "" || errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("local machine %q: %w", resource.GetId(), cloud.ErrGone)
	}
	return folder, err
}
