package ec2

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// disk is an item of volumes or of block_device_mappings, which differ only in their spelling.
type disk struct {
	Device      string  `salt:"device,DeviceName"`
	Size        string  `salt:"size,Ebs.VolumeSize"`
	Type        string  `salt:"type,Ebs.VolumeType"`
	IOPS        int32   `salt:"iops,Ebs.Iops"`
	Throughput  int32   `salt:"throughput,Ebs.Throughput"`
	Snapshot    string  `salt:"snapshot,Ebs.SnapshotId"`
	Encrypted   *bool   `salt:"encrypted,Ebs.Encrypted"`
	KMSKey      string  `salt:"kmskeyid,Ebs.KmsKeyId"`
	Tags        tags    `salt:"tags,tag"`
	Name        string  `salt:"name"`
	Keep        *bool   `salt:"keep"`
	Delete      *bool   `salt:"delete_on_termination,Ebs.DeleteOnTermination"`
	VirtualName string  `salt:"VirtualName"`
	NoDevice    *string `salt:"NoDevice"`
	Existing    string  `salt:"volume_id"`
}

// declaredDisk is a disk with where it was written.
type declaredDisk struct {
	disk
	gb  int32
	pos value.Pos
}

func (d disk) isVolume() bool { return d.VirtualName == "" && d.NoDevice == nil }

var (
	devicePattern = regexp.MustCompile(`^(/dev/)?(sd|xvd|hd)[a-z]{1,2}[0-9]{0,2}$`)
	// slotPattern finds what tells devices apart: /dev/sda1 and /dev/xvda are the same.
	slotPattern = regexp.MustCompile(`^(?:/dev/)?(?:sd|xvd|hd)([a-z]+)`)
)

func slotOf(device string) string {
	if match := slotPattern.FindStringSubmatch(device); match != nil {
		return match[1]
	}
	return device
}

// roleOf names a volume after its device, which is all that links it to the plan after a launch.
func roleOf(device, rootDevice string) string {
	if slotOf(device) == slotOf(rootDevice) {
		return translate.RootRole
	}
	return "volume-" + slotOf(device)
}

// declaredDisks returns what the settings say, with a device for each.
func (m machine) declaredDisks(rootDevice string) (disks []declaredDisk, err error) {
	roots := m.settings.Root.Items()
	for i, item := range slices.Concat(roots, m.settings.Mappings.Items(), m.settings.Volumes.Items()) {
		declared, err := readDisk(item)
		if err != nil {
			return nil, err
		}
		// EC2 takes the root's device only as the image spells it.
		if i < len(roots) || slotOf(declared.Device) == slotOf(rootDevice) {
			declared.Device = rootDevice
		}
		if declared.Device != "" && onDevice(disks, declared.Device) != nil {
			return nil, value.Errorf(item.Pos, "the device %s is declared twice", declared.Device)
		}
		disks = append(disks, declared)
	}
	for i := range disks {
		for letter := 'f'; disks[i].Device == ""; letter++ {
			if letter > 'z' {
				return nil, value.Errorf(disks[i].pos, "no device up to /dev/sdz is free for this volume; give it a device")
			}
			if device := "/dev/sd" + string(letter); onDevice(disks, device) == nil {
				disks[i].Device = device
			}
		}
	}
	return disks, nil
}

func onDevice(disks []declaredDisk, device string) *declaredDisk {
	if i := slices.IndexFunc(disks, func(d declaredDisk) bool { return slotOf(d.Device) == slotOf(device) }); i >= 0 {
		return &disks[i]
	}
	return nil
}

func readDisk(item value.Entry) (d declaredDisk, err error) {
	var isSize bool
	if d.Size, isSize = item.Text(); !isSize {
		if err := decodeItem(withDottedEBS(item), "a volume", &d.disk); err != nil {
			return d, err
		}
	}
	gb, sized := translate.ParseGB(d.Size)
	d.gb, d.pos, d.Type = int32(gb), item.Pos, strings.ToLower(d.Type)
	switch {
	case d.Existing != "":
		return d, value.Errorf(d.pos, "volume_id is not supported; attach the volume from the created event, or give a snapshot of it")
	case d.Size != "" && !sized:
		return d, value.Errorf(d.pos, "a volume's size must be in whole gigabytes, such as 20 or 20GB")
	case d.Device != "" && !devicePattern.MatchString(d.Device):
		return d, value.Errorf(d.pos, "%q is not a device such as /dev/sdf", d.Device)
	case d.Type != "" && !slices.Contains(types.VolumeType("").Values(), types.VolumeType(d.Type)):
		return d, value.Errorf(d.pos, "EC2 has no volume type %q; it has %v", d.Type, types.VolumeType("").Values())
	case strings.HasPrefix(d.Type, "io") && d.IOPS == 0:
		return d, value.Errorf(d.pos, "a volume of type %s needs iops", d.Type)
	}
	return d, d.Tags.check(d.pos)
}

// withDottedEBS rewrites `Ebs: {VolumeSize: 8}` as `Ebs.VolumeSize: 8`. Salt takes both.
func withDottedEBS(item value.Entry) value.Entry {
	fields, _ := item.Value.(*value.Map)
	nested, _ := fields.Get("Ebs")
	if ebs, ok := nested.(*value.Map); ok {
		fields = fields.Clone()
		fields.Delete("Ebs")
		for field := range ebs.All() {
			fields.SetEntry(value.Entry{Key: value.String("Ebs." + field.KeyText()), Value: field.Value, Pos: field.Pos})
		}
		item.Value = fields
	}
	return item
}

// planDisks plans every volume that the launch will make: the image's own, and the declared ones.
func (r *resolution) planDisks() error {
	root := aws.ToString(r.image.RootDeviceName)
	disks, err := r.declaredDisks(root)
	if err != nil {
		return err
	}
	inImage := map[string]int32{slotOf(root): 0}
	if onDevice(disks, root) == nil {
		disks = slices.Insert(disks, 0, declaredDisk{disk: disk{Device: root}})
	}
	for _, mapping := range r.image.BlockDeviceMappings {
		if device := aws.ToString(mapping.DeviceName); mapping.Ebs != nil {
			if inImage[slotOf(device)] = aws.ToInt32(mapping.Ebs.VolumeSize); onDevice(disks, device) == nil {
				disks = append(disks, declaredDisk{disk: disk{Device: device}})
			}
		}
	}
	for _, d := range only(disks, declaredDisk.isVolume) {
		least, known := inImage[slotOf(d.Device)]
		switch {
		case d.gb == 0 && d.Snapshot == "" && !known:
			return value.Errorf(d.pos, "the volume %s needs a size or a snapshot; the image's root device is %s", d.Device, root)
		case d.gb != 0 && d.gb < least:
			return value.Errorf(d.pos, "the image needs at least %d GB on %s", least, d.Device)
		}
		if d.gb == 0 && d.Snapshot == "" {
			d.gb = least
		}
		r.planVolume(d, roleOf(d.Device, root))
	}
	if len(r.settings.Volumes.Items()) > 0 && r.settings.DeleteVolumes == nil &&
		slices.ContainsFunc(disks, func(d declaredDisk) bool { return d.Device != root && d.Keep == nil && d.Delete == nil }) {
		r.notice("the volumes are deleted with the machine, which Salt did not do; `del_all_vols_on_destroy: False` keeps them")
	}
	return nil
}

func (r *resolution) planVolume(d declaredDisk, role string) {
	deletes := r.settings.DeleteVolumes
	if role == translate.RootRole {
		deletes = r.settings.DeleteRoot
	}
	description := describeVolume(role, d.Device)
	if d.gb > 0 {
		description = fmt.Sprintf("%d GB %s", d.gb, description)
		r.plan.Details[gbDetail+role] = strconv.Itoa(int(d.gb))
	}
	r.plan.Details[deviceDetail+role] = d.Device
	r.add(&pb.Resource{
		Kind: pb.ResourceKind_RESOURCE_KIND_VOLUME, Role: role, Description: description, WithServer: true,
		Keep: *cmp.Or(d.Keep, new(!*cmp.Or(d.Delete, deletes, new(true)))),
	})
}

func describeVolume(role, device string) string {
	if role == translate.RootRole {
		return "root volume"
	}
	return "volume on " + device
}

// plannedVolume joins a volume of the plan with what the settings say of it.
type plannedVolume struct {
	declaredDisk
	planned *pb.Resource
}

// plannedDisks returns the plan's volumes, and the mappings that make none.
func (m machine) plannedDisks(plan *pb.Plan) (volumes []plannedVolume, others []declaredDisk, err error) {
	disks, err := m.declaredDisks(plan.GetDetails()[deviceDetail+translate.RootRole])
	for _, planned := range plan.GetResources() {
		if device := plan.GetDetails()[deviceDetail+planned.GetRole()]; device != "" {
			volumes = append(volumes, plannedVolume{*cmp.Or(onDevice(disks, device), &declaredDisk{disk: disk{Device: device}}), planned})
		}
	}
	return volumes, only(disks, func(d declaredDisk) bool { return !d.isVolume() }), err
}

// mappings says of every volume whether it goes with the instance, since EC2's default varies.
func (m machine) mappings(plan *pb.Plan) (mappings []types.BlockDeviceMapping, err error) {
	volumes, others, err := m.plannedDisks(plan)
	for _, v := range volumes {
		gb, _ := strconv.ParseInt(plan.GetDetails()[gbDetail+v.planned.GetRole()], 10, 32) // without one, the snapshot decides
		mappings = append(mappings, types.BlockDeviceMapping{DeviceName: &v.Device, Ebs: &types.EbsBlockDevice{
			DeleteOnTermination: new(!v.planned.GetKeep()), VolumeSize: optional(int32(gb)), VolumeType: types.VolumeType(v.Type),
			Iops: optional(v.IOPS), Throughput: optional(v.Throughput), SnapshotId: optional(v.Snapshot), Encrypted: v.Encrypted, KmsKeyId: optional(v.KMSKey),
		}})
	}
	for _, d := range others {
		mapping := types.BlockDeviceMapping{DeviceName: &d.Device, VirtualName: optional(d.VirtualName)}
		if d.NoDevice != nil {
			mapping.NoDevice = new("")
		}
		mappings = append(mappings, mapping)
	}
	return mappings, err
}
