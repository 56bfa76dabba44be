package vsphere

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// Make starts the clone unless the machine exists or is on its way, and returns ErrBusy until it has ended.
func (d *driver) Make(ctx context.Context, order cloud.Order, planned *pb.Resource) (*pb.Resource, error) {
	id := idOf(order.Owner)
	ended, failure := d.settle(ctx, id)
	if failure != nil && ended.what == "" {
		return nil, failure
	}
	_, c, err := d.findOrClones(ctx, id)
	switch {
	case err == nil:
		return translate.Made(planned, id, order.Owner.CreateID), nil
	case !errors.Is(err, cloud.ErrGone):
		return nil, err
	case c.busy && (is[*types.DuplicateName](failure) || is[*types.FileAlreadyExists](failure)):
		// The name may be held by an earlier request of this create that could not be told from others' clones.
		d.remember(id, ended)
		return nil, translate.Busyf("waiting for an earlier clone: %v", failure)
	case failure != nil:
		return nil, failure
	case ended.what != "":
		return nil, fmt.Errorf("the clone has ended, but there is no VM with the instance UUID %s; look for %s in the vCenter", id, order.Name)
	}
	design, err := d.design(ctx, order)
	if err != nil {
		return nil, err
	}
	config := design.spec.Config
	config.InstanceUuid = id
	config.ExtraConfig = append(config.ExtraConfig, option(ownerKey, translate.MarksFor(order.Owner, planned).Name()), option(disksKey, unprepared))
	return nil, d.start(ctx, id, cloning, func(l *login) (reference, error) {
		return taskOf(methods.CloneVM_Task(forClone(ctx, id), l, &types.CloneVM_Task{
			This: design.source.ref, Folder: design.folder.ref, Name: order.Name, Spec: design.spec,
		}))
	})
}

// Boot takes a step at each call: it upgrades the hardware, writes guestinfo, starts the VM, and
// takes the user data away again.
func (d *driver) Boot(ctx context.Context, order cloud.Order) error {
	m, err := readMachine(order.Settings)
	if err != nil {
		return err
	}
	id := order.Server().GetId()
	if _, err := d.settle(ctx, id); err != nil {
		return err
	}
	v, c, err := d.findOrClones(ctx, id, devicesProperty, optionProperty(disksKey), optionProperty(userDataKey))
	if errors.Is(err, cloud.ErrGone) && c.failed.Error != nil {
		return d.failureOf(cloning, c.failed)
	} else if err != nil {
		return err
	}
	switch _, addresses := v.addresses(); {
	case v.option(disksKey) == unprepared:
		return d.prepare(ctx, order, m, v)
	case !v.on():
		return d.powerOn(ctx, v)
	case !m.usesCloudInit() || v.option(userDataKey) == "":
		return nil
	case len(addresses) == 0:
		return translate.Busyf("the VM is on, but reports no address; it needs VMware Tools, and DHCP or an ip")
	}
	// cloud-init reads guestinfo before it brings up the network.
	return d.reconfigure(ctx, v, "removing the user data", types.VirtualMachineConfigSpec{ExtraConfig: guestInfo(userDataKey, nil)})
}

// prepare takes the next step towards a clone's first start.
func (d *driver) prepare(ctx context.Context, order cloud.Order, m machine, v vm) error {
	c, err := d.clonesOf(ctx, v.id())
	switch {
	case err != nil:
		return err
	case underWay(c.running): // A vCenter may show a VM before it is complete.
		return progressOf(cloning, c.running)
	case m.HardwareVersion > versionOf(v):
		return d.change(ctx, v, "upgrading the VM's hardware", func(l *login) (reference, error) {
			return taskOf(methods.UpgradeVM_Task(ctx, l, &types.UpgradeVM_Task{This: v.ref, Version: fmt.Sprintf("vmx-%02d", m.HardwareVersion)}))
		})
	}
	return d.seed(ctx, order, m, v)
}

// seed writes what can be known only after the clone: the disks' ids, and whatever needs MAC addresses.
func (d *driver) seed(ctx context.Context, order cloud.Order, m machine, v vm) error {
	var disks []string
	for _, disk := range devicesOf[*types.VirtualDisk](v.devices()) {
		disks = append(disks, diskMark(disk))
	}
	cards := cardsOf(v.devices(), order.Plan)
	login, err := m.loginMAC(cards)
	if err != nil {
		return err
	}
	options := []types.BaseOptionValue{option(disksKey, strings.Join(disks, " ")), option(loginKey, login)}
	if m.usesCloudInit() {
		described, err := metadata(order, m, cards)
		if err != nil {
			return err
		}
		options = append(append(options, guestInfo(metadataKey, described)...), guestInfo(userDataKey, order.UserData)...)
	}
	return d.reconfigure(ctx, v, "preparing the VM's first start", types.VirtualMachineConfigSpec{ExtraConfig: options})
}

func versionOf(v vm) int {
	version, _ := strconv.Atoi(strings.TrimPrefix(property[string](v.object, versionProperty), "vmx-"))
	return version
}
