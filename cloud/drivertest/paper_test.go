package drivertest_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/drivertest"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// driver is the example in docs/architecture.md: a cloud whose servers are files.
type driver struct {
	Folder string `salt:"folder"`
}

func Kind() cloud.Kind {
	return cloud.Kind{Name: "paper", Settings: value.Names(driver{}), Open: func(provider *value.Map, _ cloud.Environment) (cloud.Driver, error) {
		d := &driver{}
		return d, value.Decode(provider, d)
	}}
}

func (d *driver) Make(_ context.Context, order cloud.Order, planned *pb.Resource) (*pb.Resource, error) {
	id := order.Owner.CreateID
	made := &pb.Resource{Kind: planned.GetKind(), Role: planned.GetRole(), Id: id, CreateId: id}
	return made, os.WriteFile(filepath.Join(d.Folder, id), []byte(order.Owner.Installation+" "+order.Name), 0o600)
}

func (d *driver) Delete(_ context.Context, resource *pb.Resource) error {
	err := os.Remove(filepath.Join(d.Folder, resource.GetId()))
	if errors.Is(err, fs.ErrNotExist) {
		return cloud.ErrGone
	}
	return err
}

func (d *driver) Resolve(context.Context, cloud.Order) (*pb.Plan, error) {
	server := &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: "server", Description: "a file"}
	return &pb.Plan{Arch: "amd64", LoginUsers: []string{"root"}, Resources: []*pb.Resource{server}}, nil
}

func (d *driver) Boot(context.Context, cloud.Order) error { return nil }

func (d *driver) Inspect(_ context.Context, server *pb.Resource) (*pb.Instance, error) {
	text, err := os.ReadFile(filepath.Join(d.Folder, server.GetId()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, cloud.ErrGone
	}
	installation, name, _ := strings.Cut(string(text), " ")
	return &pb.Instance{Id: server.GetId(), CreateId: server.GetId(), Name: name, Installation: installation, Arch: "amd64",
		State: pb.InstanceState_INSTANCE_STATE_RUNNING, StateText: "on", PublicIps: []string{"127.0.0.1"}}, err
}

func (d *driver) List(ctx context.Context, _ cloud.Detail) (all []*pb.Instance, err error) {
	files, err := os.ReadDir(d.Folder)
	for _, file := range files {
		if instance, err := d.Inspect(ctx, &pb.Resource{Id: file.Name()}); err == nil {
			all = append(all, instance)
		}
	}
	return all, err
}

func (d *driver) Owned(ctx context.Context, owner cloud.Owner, _ string) (owned []*pb.Resource, err error) {
	all, err := d.List(ctx, cloud.Brief)
	for _, i := range all {
		if i.GetInstallation() == owner.Installation && (owner.CreateID == "" || owner.CreateID == i.GetId()) {
			owned = append(owned, &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: "server", Id: i.GetId(), CreateId: i.GetId()})
		}
	}
	return owned, err
}

func (d *driver) Exists(ctx context.Context, resource *pb.Resource) (bool, error) {
	_, err := d.Inspect(ctx, resource)
	if errors.Is(err, cloud.ErrGone) {
		return false, nil
	}
	return err == nil, err
}

func TestTheManualsDriverKeepsTheContract(t *testing.T) {
	drivertest.Suite{Kind: Kind(), Provider: "folder: " + t.TempDir(), Profile: "{}", Env: drivertest.Environment(t)}.Run(t)
}
