package vsphere

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

const (
	maxSCSIControllers = 4
	scsiUnits          = 16
	// scsiOwnUnit is the controller's own place on its bus.
	scsiOwnUnit = 7
	ideUnits    = 2
)

func devicesOf[D any](devices []types.BaseVirtualDevice) (found []D) {
	for _, device := range devices {
		if typed, ok := device.(D); ok {
			found = append(found, typed)
		}
	}
	return found
}

func labelOf(device types.BaseVirtualDevice) string {
	if info := device.GetVirtualDevice().DeviceInfo; info != nil {
		return info.GetDescription().Label
	}
	return ""
}

// labelled returns the device of one kind that has a label.
func labelled[D any](devices []types.BaseVirtualDevice, label string) (found D, ok bool) {
	for _, device := range devices {
		if typed, ok := device.(D); ok && labelOf(device) == label {
			return typed, true
		}
	}
	return found, false
}

func (r *design) request(operation types.VirtualDeviceConfigSpecOperation, device types.BaseVirtualDevice) *types.VirtualDeviceConfigSpec {
	change := &types.VirtualDeviceConfigSpec{Operation: operation, Device: device}
	r.spec.Config.DeviceChange = append(r.spec.Config.DeviceChange, change)
	return change
}

func (r *design) edit(device types.BaseVirtualDevice) {
	r.request(types.VirtualDeviceConfigSpecOperationEdit, device)
}

// add gives a new device a negative key, by which others in the same request can refer to it.
func (r *design) add(label string, device types.BaseVirtualDevice) *types.VirtualDeviceConfigSpec {
	base := device.GetVirtualDevice()
	base.Key, base.DeviceInfo = -100-int32(len(r.spec.Config.DeviceChange)), &types.Description{Label: label}
	r.hardware = append(r.hardware, device)
	return r.request(types.VirtualDeviceConfigSpecOperationAdd, device)
}

// plug puts a device in the first free unit, from first up to limit, of the first controller that has one.
func plug[C any](r *design, device *types.VirtualDevice, label string, first, limit int32) bool {
	for _, controller := range r.hardware {
		if _, fits := controller.(C); !fits || label != "" && labelOf(controller) != label {
			continue
		}
		key := controller.GetVirtualDevice().Key
		_, scsi := controller.(types.BaseVirtualSCSIController)
		for unit := first; unit < limit; unit++ {
			taken := slices.ContainsFunc(r.hardware, func(other types.BaseVirtualDevice) bool {
				base := other.GetVirtualDevice()
				return base.ControllerKey == key && base.UnitNumber != nil && *base.UnitNumber == unit
			})
			if !taken && (!scsi || unit != scsiOwnUnit) {
				device.ControllerKey, device.UnitNumber = key, &unit
				return true
			}
		}
	}
	return false
}

func (r *design) changeControllers(context.Context) error {
	for _, d := range r.devices.controllers {
		sharing := strings.ToLower(d.settings.BusSharing)
		if sharing == "false" { // YAML reads a bare `no` so
			sharing = "no"
		}
		if !slices.Contains([]string{"", "no", "virtual", "physical"}, sharing) {
			return d.errorf("bus_sharing must be virtual, physical or no")
		}
		var fresh types.BaseVirtualSCSIController
		switch strings.ToLower(d.settings.Type) {
		case "lsilogic":
			fresh = new(types.VirtualLsiLogicController)
		case "lsilogic_sas":
			fresh = new(types.VirtualLsiLogicSASController)
		case "paravirtual":
			fresh = new(types.ParaVirtualSCSIController)
		}
		if old, ok := labelled[types.BaseVirtualSCSIController](r.hardware, d.label); ok {
			if d.settings.Type != "" && reflect.TypeOf(old) != reflect.TypeOf(fresh) {
				r.notice("%s keeps the type that it has in the template", d.label)
			}
			if sharing != "" {
				old.GetVirtualSCSIController().SharedBus = types.VirtualSCSISharing(sharing + "Sharing")
				r.edit(old.(types.BaseVirtualDevice))
			}
			continue
		}
		if fresh == nil {
			return d.errorf("a new controller needs a type: lsilogic, lsilogic_sas or paravirtual")
		}
		controller := fresh.GetVirtualSCSIController()
		controller.SharedBus = types.VirtualSCSISharing(cmp.Or(sharing, "no") + "Sharing")
		for slices.ContainsFunc(devicesOf[types.BaseVirtualSCSIController](r.hardware), func(other types.BaseVirtualSCSIController) bool {
			return other.GetVirtualSCSIController().BusNumber == controller.BusNumber
		}) {
			controller.BusNumber++
		}
		if controller.BusNumber >= maxSCSIControllers {
			return d.errorf("a VM takes only %d SCSI controllers", maxSCSIControllers)
		}
		r.add(d.label, fresh.(types.BaseVirtualDevice))
	}
	return nil
}

func (r *design) changeDisks(context.Context) error {
	for _, d := range r.devices.disks {
		sizeMB, ok := megabytes(d.settings.Size, 1024)
		if !ok && d.settings.Size != "" {
			return d.errorf("size must be a number of gigabytes")
		}
		switch d.settings.Mode {
		case "dependent": // the vSphere Client's word for it
			d.settings.Mode = "persistent"
		case "", "persistent", "independent_persistent", "independent_nonpersistent":
		default:
			return d.errorf("mode must be dependent, independent_persistent or independent_nonpersistent")
		}
		var err error
		if disk, ok := labelled[*types.VirtualDisk](r.hardware, d.label); ok {
			err = r.editDisk(d, disk, sizeMB<<10)
		} else {
			err = r.addDisk(d, sizeMB<<10)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *design) editDisk(d declared[diskSettings], disk *types.VirtualDisk, sizeKB int64) error {
	s, grows := d.settings, sizeKB > disk.CapacityInKB
	backing, flat := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
	switch {
	case sizeKB != 0 && sizeKB < disk.CapacityInKB:
		return d.errorf("it has %g GB in the template, and cannot shrink", float64(disk.CapacityInKB)/(1<<20))
	case grows && r.spec.Location.DiskMoveType == linkedClone:
		return d.errorf("a linked clone's disk cannot grow; remove size, or snapshot")
	case s.Mode != "" && !flat:
		return d.errorf("the mode of this kind of disk cannot be changed")
	case s.Thin != nil || s.EagerlyScrub != nil || s.Controller != "" || s.Datastore != "":
		r.notice("%s comes from the template, so only its size and mode are changed", d.label)
	}
	if grows {
		disk.CapacityInKB, disk.CapacityInBytes = sizeKB, sizeKB<<10
	}
	if s.Mode != "" {
		backing.DiskMode = s.Mode
	}
	if grows || s.Mode != "" {
		r.edit(disk)
	}
	return nil
}

func (r *design) addDisk(d declared[diskSettings], sizeKB int64) error {
	s := d.settings
	backing := &types.VirtualDiskFlatVer2BackingInfo{DiskMode: cmp.Or(s.Mode, "persistent"), ThinProvisioned: s.Thin, EagerlyScrub: s.EagerlyScrub}
	disk := &types.VirtualDisk{VirtualDevice: types.VirtualDevice{Backing: backing}, CapacityInKB: sizeKB, CapacityInBytes: sizeKB << 10}
	switch {
	case sizeKB == 0:
		return d.errorf("the template has no such disk, and a new one needs a size")
	case s.Thin != nil && *s.Thin && s.EagerlyScrub != nil && *s.EagerlyScrub:
		return d.errorf("a disk cannot have both thin_provision and eagerly_scrub")
	case !plug[types.BaseVirtualSCSIController](r, &disk.VirtualDevice, s.Controller, 0, scsiUnits):
		return d.errorf("there is no %s with room for it; add one under scsi", cmp.Or(s.Controller, "SCSI controller"))
	case s.Datastore != "":
		datastore, err := r.datastore(d.word(s.Datastore))
		if err != nil {
			return err
		}
		// Given only the datastore, the vCenter chooses a folder and a file name that are free.
		backing.FileName, backing.Datastore = "["+datastore.name()+"]", &datastore.ref
	}
	r.add(d.label, disk).FileOperation = types.VirtualDeviceConfigSpecFileOperationCreate
	return nil
}

func (r *design) changeDrives(context.Context) error {
	for _, d := range r.devices.drives {
		backing, err := r.driveBacking(d)
		if err != nil {
			return err
		}
		drive, exists := labelled[*types.VirtualCdrom](r.hardware, d.label)
		if !exists {
			drive = new(types.VirtualCdrom)
		}
		drive.Backing, drive.Connectable = backing, &types.VirtualDeviceConnectInfo{StartConnected: d.settings.ISOPath != "", AllowGuestControl: true}
		switch {
		case exists:
			r.edit(drive)
		case plug[*types.VirtualIDEController](r, &drive.VirtualDevice, d.settings.Controller, 0, ideUnits):
			r.add(d.label, drive)
		default:
			return d.errorf("there is no %s with room for it", cmp.Or(d.settings.Controller, "IDE controller"))
		}
	}
	return nil
}

func (r *design) driveBacking(d declared[driveSettings]) (types.BaseVirtualDeviceBackingInfo, error) {
	s := d.settings
	client := cmp.Or(s.DeviceType, "client_device") == "client_device" && s.ISOPath == ""
	name, _, bracketed := strings.Cut(s.ISOPath, "]")
	switch {
	case client && cmp.Or(s.Mode, "passthrough") == "passthrough":
		return new(types.VirtualCdromRemotePassthroughBackingInfo), nil
	case client && s.Mode == "atapi":
		return new(types.VirtualCdromRemoteAtapiBackingInfo), nil
	case s.DeviceType != "datastore_iso_file" || !bracketed || !strings.HasPrefix(name, "["):
		return nil, d.errorf(`give device_type: datastore_iso_file with iso_path: "[DATASTORE] PATH", or client_device with mode: passthrough or atapi`)
	}
	datastore, err := r.datastore(d.word(name[1:]))
	return &types.VirtualCdromIsoBackingInfo{VirtualDeviceFileBackingInfo: types.VirtualDeviceFileBackingInfo{FileName: s.ISOPath, Datastore: &datastore.ref}}, err
}
