package vsphere

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// Delete takes a step at each call: it cancels a clone, cuts the power, detaches what is not the
// machine's own, and deletes the rest.
func (d *driver) Delete(ctx context.Context, server *pb.Resource) error {
	ended, err := d.settle(ctx, server.GetId())
	if err != nil && ended.what != cloning && !is[*types.ManagedObjectNotFound](err) {
		return err
	}
	v, c, err := d.findOrClones(ctx, server.GetId(), devicesProperty, snapshotProperty, optionProperty(disksKey))
	switch {
	case underWay(c.running):
		return d.cancel(ctx, c.running)
	case ended.what == destroying && errors.Is(err, cloud.ErrGone):
		return nil
	case err != nil:
		return err
	}
	foreign := v.foreignDisks()
	switch {
	case len(foreign) > 0 && property[reference](v.object, snapshotProperty).Value != "":
		return fmt.Errorf("the VM has snapshots, and deleting it would take %s with it, which Natron did not make; delete the snapshots first", fileOf(foreign[0]))
	case !v.off():
		return d.powerOff(ctx, v)
	case len(foreign) > 0:
		var spec types.VirtualMachineConfigSpec
		for _, disk := range foreign {
			// With no file operation, the disk's files stay.
			spec.DeviceChange = append(spec.DeviceChange, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationRemove, Device: disk})
		}
		return d.reconfigure(ctx, v, "detaching the disks that Natron did not make", spec)
	}
	return d.change(ctx, v, destroying, func(l *login) (reference, error) {
		return taskOf(methods.Destroy_Task(ctx, l, &types.Destroy_Task{This: v.ref}))
	})
}

// cancel only saves time: a clone that cannot be cancelled is deleted when it ends.
func (d *driver) cancel(ctx context.Context, clone types.TaskInfo) error {
	if clone.Cancelable && !clone.Cancelled {
		err := d.send(ctx, "cancelling the clone", func(l *login) error {
			_, err := methods.CancelTask(ctx, l, &types.CancelTask{This: clone.Task})
			return err
		})
		if err == nil {
			return translate.Busyf("cancelling the clone")
		}
	}
	return progressOf("waiting for the clone to end", clone)
}

// foreignDisks returns the disks that must outlive a VM. Of one that Natron did not make, that is all but the first.
func (v vm) foreignDisks() []*types.VirtualDisk {
	disks, own := devicesOf[*types.VirtualDisk](v.devices()), strings.Fields(v.option(disksKey))
	switch unmarked := v.marks().Role == ""; {
	// Keys go by the type of controller, so across controllers the lowest need not be the system's disk.
	case unmarked && slices.ContainsFunc(disks, func(disk *types.VirtualDisk) bool { return disk.ControllerKey != disks[0].ControllerKey }):
		return disks
	case unmarked:
		return disks[min(1, len(disks)):]
	case slices.Contains(own, unprepared):
		return nil
	}
	bearers := map[string]int{}
	for _, disk := range disks {
		bearers[diskID(disk)]++
	}
	return slices.DeleteFunc(disks, func(disk *types.VirtualDisk) bool {
		// Older marks have the UUID alone.
		id := diskID(disk)
		return id != "" && (slices.Contains(own, diskMark(disk)) || slices.Contains(own, id) && bearers[id] == 1)
	})
}

// diskMark has the device key too, since the clones of one template can share their disks' UUIDs.
func diskMark(disk *types.VirtualDisk) string { return fmt.Sprintf("%d:%s", disk.Key, diskID(disk)) }

// diskID is empty for a kind of disk that no clone has, such as a raw device.
func diskID(disk *types.VirtualDisk) string {
	var id string
	switch backing := disk.Backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		id = backing.Uuid
	case *types.VirtualDiskSeSparseBackingInfo:
		id = backing.Uuid
	}
	return strings.ReplaceAll(id, " ", "")
}

func fileOf(disk *types.VirtualDisk) string {
	if backing, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo); ok {
		return backing.GetVirtualDeviceFileBackingInfo().FileName
	}
	return labelOf(disk)
}
