package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const maxNameLength = 80

// design is a clone with every name resolved. Resolve and Make each work it out, so that what is
// checked is what is asked for.
type design struct {
	*driver
	machine
	order cloud.Order
	all   inventory
	plan  *pb.Plan

	source             vm
	datacenter, folder object
	// hardware is the source's devices, with the changes so far.
	hardware []types.BaseVirtualDevice
	spec     types.VirtualMachineCloneSpec
}

func (d *driver) Resolve(ctx context.Context, order cloud.Order) (*pb.Plan, error) {
	r, err := d.design(ctx, order)
	if err != nil {
		return nil, err
	}
	return r.plan, r.checkNameIsFree(ctx)
}

func (d *driver) design(ctx context.Context, order cloud.Order) (r *design, err error) {
	if utf8.RuneCountInString(order.Name) > maxNameLength || strings.ContainsAny(order.Name, `%/\`) {
		return nil, fmt.Errorf(`a VM cannot be called %q: use up to %d characters, without %%, / or \`, order.Name, maxNameLength)
	}
	r = &design{driver: d, order: order, plan: &pb.Plan{HostKeySource: pb.HostKeySource_HOST_KEY_SOURCE_SEEDED, Details: map[string]string{}}}
	r.spec.Config = new(types.VirtualMachineConfigSpec)
	if r.machine, err = readMachine(order.Settings); err != nil {
		return nil, err
	}
	if r.all, err = d.inventory(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{
		r.findSource, r.chooseCompute, r.chooseFolder, r.chooseDatastore, r.chooseDiskMove, r.configure,
		r.changeControllers, r.changeDisks, r.changeDrives, r.changeAdapters, r.customize,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	r.describe()
	return r, nil
}

func (r *design) notice(format string, args ...any) {
	r.plan.Notices = append(r.plan.Notices, fmt.Sprintf(format, args...))
}

// named returns what a setting names within an object, or no object if the setting is absent.
func (r *design) named(setting, what string, outer object, kinds ...string) (object, error) {
	word := r.word(setting)
	if word.Text == "" {
		return object{}, nil
	}
	if outer.exists() {
		what += " in " + outer.name()
	}
	return r.all.pick(word, what, r.all.all(outer, kinds...))
}

func (r *design) findSource(ctx context.Context) (err error) {
	if r.datacenter, err = r.named("datacenter", "datacenter", object{}, "Datacenter"); err != nil {
		return err
	}
	home, err := r.named("clonefrom_datacenter", "datacenter", object{}, "Datacenter")
	if err != nil {
		return err
	}
	if !home.exists() {
		home = r.datacenter
	}
	source, err := r.named("clonefrom", "template or VM", home, "VirtualMachine")
	if err != nil {
		return err
	}
	found, err := r.retrieve(ctx, "reading the template", source.ref, nil,
		want("VirtualMachine", append(listedProperties(), "name", "parent", "resourcePool", coresProperty, devicesProperty, snapshotProperty)...))
	if err != nil {
		return err
	}
	r.source = vm{found[source.ref.Value], r.all}
	r.hardware = r.source.devices()
	if strings.HasPrefix(property[string](r.source.object, guestIDProperty), "win") {
		return r.origin.Errorf("clonefrom", "%s runs Windows, which Natron does not support", source.name())
	}
	return nil
}

// chooseCompute narrows down from cluster to host and pool, so that the three cannot disagree.
func (r *design) chooseCompute(context.Context) error {
	outer := r.datacenter
	cluster, err := r.named("cluster", "cluster", outer, "ClusterComputeResource")
	if cluster.exists() {
		outer = cluster
	}
	host, hostErr := r.named("host", "host", outer, "HostSystem")
	if host.exists() {
		outer, r.spec.Location.Host = r.all.parent(host), &host.ref
	}
	pool, poolErr := r.named("resourcepool", "resource pool", outer, "ResourcePool")
	switch err := cmp.Or(err, hostErr, poolErr); {
	case err != nil:
		return err
	case pool.exists():
	case cluster.exists() || host.exists():
		pool = r.childOf(outer, "ResourcePool")
	default:
		pool = r.all[property[reference](r.source.object, "resourcePool").Value]
	}
	if !pool.exists() || !r.all.within(pool, r.datacenter) {
		return r.origin.Errorf("clonefrom", "set cluster, resourcepool or host, to say where the clone of %s runs", r.source.name())
	}
	r.spec.Location.Pool, r.datacenter = &pool.ref, r.all.above(pool, "Datacenter")
	return nil
}

func (r *design) childOf(parent object, kind string) object {
	for _, o := range r.all.all(parent, kind) {
		if r.all.parent(o).ref.Value == parent.ref.Value {
			return o
		}
	}
	return object{}
}

// chooseFolder does as Salt does: the folder, else the top one of a named datacenter, else the template's.
func (r *design) chooseFolder(context.Context) (err error) {
	top := r.all[property[reference](r.datacenter, "vmFolder").Value]
	if r.Folder != "" {
		r.folder, err = r.all.pick(r.word("folder"), "VM folder in "+r.datacenter.name(), r.all.all(top, "Folder"))
	} else if r.folder = r.all.parent(r.source.object); r.Datacenter != "" || r.folder.ref.Type != "Folder" || !r.all.within(r.folder, top) {
		r.folder = top
	}
	return err
}

func (r *design) chooseDatastore(context.Context) error {
	if r.Datastore == "" {
		if !r.all.within(r.source.object, r.datacenter) {
			return r.origin.Errorf("clonefrom", "%s is in another datacenter, so set datastore to one in %s", r.source.name(), r.datacenter.name())
		}
		return nil
	}
	datastore, err := r.datastore(r.word("datastore"))
	r.spec.Location.Datastore = &datastore.ref
	return err
}

// datastore returns the one that is named, or the emptiest of a datastore cluster.
func (r *design) datastore(word translate.Word) (object, error) {
	named, err := r.all.pick(word, "datastore in "+r.datacenter.name(), r.all.all(r.datacenter, "Datastore", "StoragePod"))
	if err != nil {
		return named, err
	}
	usable := slices.DeleteFunc(r.all.all(named, "Datastore"), func(o object) bool {
		return !property[bool](o, accessibleProperty) || cmp.Or(property[string](o, maintenanceProperty), "normal") != "normal"
	})
	if len(usable) == 0 {
		return named, value.Errorf(word.Pos, "the datastore %s is inaccessible or in maintenance; choose another", word.Text)
	}
	return slices.MaxFunc(usable, func(a, b object) int {
		return cmp.Compare(property[int64](a, freeSpaceProperty), property[int64](b, freeSpaceProperty))
	}), nil
}

const linkedClone = "createNewChildDiskBacking"

func (r *design) chooseDiskMove(context.Context) error {
	if r.Snapshot == nil {
		return nil
	}
	moves := []string{linkedClone, "moveChildMostDiskBacking", "moveAllDiskBackingsAndAllowSharing", "moveAllDiskBackingsAndDisallowSharing"}
	move, current := r.Snapshot.DiskMoveType, property[reference](r.source.object, snapshotProperty)
	switch r.spec.Location.DiskMoveType = move; {
	case !slices.Contains(moves, move):
		return r.origin.Errorf("snapshot", "disk_move_type must be one of %s", strings.Join(moves, ", "))
	case move == linkedClone && current.Value == "":
		return r.origin.Errorf("snapshot", "%s has no snapshot to link to; take one, or remove this setting", r.source.name())
	case move == linkedClone:
		r.spec.Snapshot = &current
	}
	return nil
}

func (r *design) configure(context.Context) error {
	config := r.spec.Config
	config.NumCPUs, config.MemoryMB = cmp.Or(int32(r.CPUs), r.source.cpus()), cmp.Or(r.memoryMB, r.source.memoryMB())
	if cores := cmp.Or(int32(r.CoresPerSocket), property[int32](r.source.object, coresProperty), 1); config.NumCPUs%cores != 0 {
		return value.Errorf(cmp.Or(r.word("cores_per_socket").Pos, r.word("num_cpus").Pos),
			"%d CPUs do not fill sockets of %d cores; change num_cpus or cores_per_socket", config.NumCPUs, cores)
	}
	if r.CoresPerSocket != 0 {
		config.NumCoresPerSocket = new(int32(r.CoresPerSocket))
	}
	if has := versionOf(r.source); r.HardwareVersion != 0 && r.HardwareVersion < has {
		return r.origin.Errorf("hardware_version", "%s has hardware version %d, which cannot be lowered", r.source.name(), has)
	}
	config.CpuHotAddEnabled, config.CpuHotRemoveEnabled, config.MemoryHotAddEnabled = r.CPUHotAdd, r.CPUHotRemove, r.MemoryHotAdd
	config.NestedHVEnabled, config.VPMCEnabled, config.Annotation = r.NestedHV, r.VPMC, r.Annotation
	for _, key := range slices.Sorted(maps.Keys(r.ExtraConfig)) {
		config.ExtraConfig = append(config.ExtraConfig, option(key, r.ExtraConfig[key]))
	}
	return nil
}

func (r *design) describe() {
	plan := r.plan
	plan.Zone, plan.Size, plan.Arch = r.datacenter.name(), sizeOf(r.spec.Config.NumCPUs, r.spec.Config.MemoryMB), r.source.arch()
	plan.Image, plan.ImageName, plan.LoginUsers = r.source.id(), r.source.name(), []string{"root"}
	if r.usesCloudInit() {
		plan.UserDataLimit, plan.LoginUsers = userDataLimit, append(usualUsers(property[string](r.source.object, guestIDProperty)), "root")
	}
	var sizes []string
	for _, disk := range devicesOf[*types.VirtualDisk](r.hardware) {
		sizes = append(sizes, fmt.Sprintf("%.5g GB", float64(disk.CapacityInKB)/(1<<20)))
	}
	plan.Resources = []*pb.Resource{{
		Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: translate.ServerRole, Zone: plan.GetZone(),
		Description: fmt.Sprintf("VM with its disks (%s)", strings.Join(sizes, ", ")),
	}}
	if r.trust.anything || r.endpoint.Scheme != "https" {
		r.notice("the vCenter's identity is not checked, so its password could go to an impostor; use https, with ca_file or ssl_thumbprint")
	}
}

// checkNameIsFree lets this installation's own VM pass, which is what a rerun finds.
func (r *design) checkNameIsFree(ctx context.Context) error {
	for _, o := range r.all.all(r.folder, "VirtualMachine") {
		if o.name() != r.order.Name || r.all.parent(o).ref.Value != r.folder.ref.Value {
			continue
		}
		found, err := r.retrieve(ctx, "looking up the VM", o.ref, nil, want("VirtualMachine", idProperty, optionProperty(ownerKey)))
		if errors.Is(err, cloud.ErrGone) {
			continue
		} else if err != nil {
			return err
		}
		if v := (vm{object: found[o.ref.Value]}); v.id() != "" && v.marks().Installation != r.order.Owner.Installation {
			return fmt.Errorf("%s exists, and is not this installation's; choose another name or folder", r.all.path(o))
		}
	}
	return nil
}
