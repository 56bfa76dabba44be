package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	idProperty         = "config.instanceUuid"
	templateProperty   = "config.template"
	guestIDProperty    = "config.guestId"
	guestNameProperty  = "config.guestFullName"
	versionProperty    = "config.version"
	annotationProperty = "config.annotation"
	vmxProperty        = "config.files.vmPathName"
	cpusProperty       = "config.hardware.numCPU"
	coresProperty      = "config.hardware.numCoresPerSocket"
	memoryProperty     = "config.hardware.memoryMB"
	devicesProperty    = "config.hardware.device"
	powerProperty      = "runtime.powerState"
	connectionProperty = "runtime.connectionState"
	toolsProperty      = "guest.toolsRunningStatus"
	hostNameProperty   = "guest.hostName"
	adaptersProperty   = "guest.net"
	snapshotProperty   = "snapshot.currentSnapshot"
	vAppProperty       = "parentVApp"
)

// The keys of Natron's marks in a VM's advanced settings. They are stored, so they never change.
const (
	markPrefix = "natron."
	ownerKey   = markPrefix + "owner"
	// disksKey lists the disks that came with the clone, as KEY:UUID. Until the first start it is unprepared.
	disksKey   = markPrefix + "disks"
	unprepared = "all"
	// loginKey is the MAC address of the adapter to log in through.
	loginKey = markPrefix + "login"
)

// optionProperty names one advanced setting. The others are never read: they are many, and may hold secrets.
func optionProperty(key string) string { return fmt.Sprintf("config.extraConfig[%q]", key) }

func option(key, text string) types.BaseOptionValue { return &types.OptionValue{Key: key, Value: text} }

func listedProperties() []string {
	return []string{
		idProperty, templateProperty, guestIDProperty, guestNameProperty, versionProperty, annotationProperty, vmxProperty, cpusProperty, memoryProperty,
		powerProperty, connectionProperty, toolsProperty, hostNameProperty, adaptersProperty, vAppProperty, optionProperty(ownerKey), optionProperty(loginKey),
	}
}

// idOf returns the instance UUID of an owner's machine.
func idOf(owner cloud.Owner) string {
	digits := fmt.Sprintf("%016s%016s", owner.Installation, owner.CreateID)
	return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
}

// vm is a virtual machine or a template, with the folders above it.
type vm struct {
	object
	around inventory
}

// find returns a machine with its listed properties and some more. One that has been made a template is gone.
func (d *driver) find(ctx context.Context, id string, more ...string) (vm, error) {
	const what = "looking up the VM"
	var found *types.FindByUuidResponse
	err := d.read(ctx, what, func(ctx context.Context, l *login) (err error) {
		found, err = methods.FindByUuid(ctx, l, &types.FindByUuid{This: *l.content.SearchIndex, Uuid: id, VmSearch: true, InstanceUuid: new(true)})
		return err
	})
	gone := fmt.Errorf("%w: the vCenter has no VM %s", cloud.ErrGone, id)
	if err != nil || found.Returnval == nil {
		return vm{}, cmp.Or(err, gone)
	}
	around, err := d.retrieve(ctx, what, *found.Returnval, everythingAbove(), wantNames(), want("VirtualMachine", append(listedProperties(), more...)...))
	v := vm{around[found.Returnval.Value], around}
	if err == nil && (!v.exists() || v.template()) {
		err = gone
	}
	return v, err
}

// findOrClones is find for a machine that may still be being cloned. The tasks are read only if it
// is missing, and then it is looked for again, since its clone may have ended in between.
func (d *driver) findOrClones(ctx context.Context, id string, more ...string) (vm, clones, error) {
	v, err := d.find(ctx, id, more...)
	if !errors.Is(err, cloud.ErrGone) {
		return v, clones{}, err
	}
	c, err := d.clonesOf(ctx, id)
	if err != nil {
		return v, c, err
	}
	if underWay(c.running) {
		return v, c, progressOf(cloning, c.running)
	}
	v, err = d.find(ctx, id, more...)
	return v, c, err
}

// machines returns every VM and template that the user may see.
func (d *driver) machines(ctx context.Context) ([]vm, error) {
	around, err := d.retrieveAll(ctx, "listing the VMs", machinesBelow(), wantNames(), want("VirtualMachine", listedProperties()...))
	var found []vm
	for _, o := range around.all(object{}, "VirtualMachine") {
		// A VM has no configuration while it is being made.
		if v := (vm{o, around}); v.id() != "" {
			found = append(found, v)
		}
	}
	return found, err
}

func (v vm) id() string     { return property[string](v.object, idProperty) }
func (v vm) template() bool { return property[bool](v.object, templateProperty) }
func (v vm) zone() string   { return v.around.above(v.object, "Datacenter").name() }
func (v vm) cpus() int32    { return property[int32](v.object, cpusProperty) }
func (v vm) memoryMB() int64 {
	return int64(property[int32](v.object, memoryProperty))
}

func (v vm) power() types.VirtualMachinePowerState {
	return property[types.VirtualMachinePowerState](v.object, powerProperty)
}

func (v vm) on() bool  { return v.power() == types.VirtualMachinePowerStatePoweredOn }
func (v vm) off() bool { return v.power() == types.VirtualMachinePowerStatePoweredOff }

func (v vm) toolsRun() bool {
	return property[string](v.object, toolsProperty) == string(types.VirtualMachineToolsRunningStatusGuestToolsRunning)
}

func (v vm) option(key string) string {
	text, _ := property[types.OptionValue](v.object, optionProperty(key)).Value.(string)
	return text
}

func (v vm) marks() translate.Marks {
	if marks := translate.MarksInName(v.option(ownerKey)); strings.EqualFold(v.id(), idOf(marks.Owner)) {
		return marks
	}
	return translate.Marks{}
}

// devices are in the order of their keys.
func (v vm) devices() []types.BaseVirtualDevice {
	return slices.SortedFunc(slices.Values(property[types.ArrayOfVirtualDevice](v.object, devicesProperty).VirtualDevice),
		func(a, b types.BaseVirtualDevice) int {
			return cmp.Compare(a.GetVirtualDevice().Key, b.GetVirtualDevice().Key)
		})
}

func (v vm) arch() string {
	if strings.HasPrefix(property[string](v.object, guestIDProperty), "arm") {
		return "arm64"
	}
	return "x86_64"
}

func sizeOf(cpus int32, memoryMB int64) string { return fmt.Sprintf("%d vCPU, %d MB", cpus, memoryMB) }

// addresses returns what VMware Tools reports: on the adapter to log in through, and on all. Without
// a mark, the first adapter that has an address is the one.
func (v vm) addresses() (login, all []string) {
	if !v.on() {
		return nil, nil
	}
	adapters := slices.SortedStableFunc(slices.Values(property[types.ArrayOfGuestNicInfo](v.object, adaptersProperty).GuestNicInfo),
		func(a, b types.GuestNicInfo) int { return cmp.Compare(a.DeviceConfigId, b.DeviceConfigId) })
	marked := func(adapter types.GuestNicInfo) bool {
		return strings.EqualFold(adapter.MacAddress, v.option(loginKey))
	}
	anyWillDo := !slices.ContainsFunc(adapters, marked)
	for _, adapter := range adapters {
		// A bridge or tunnel that the guest made, such as docker0, is no device of the VM.
		if adapter.DeviceConfigId <= 0 {
			continue
		}
		usable := slices.DeleteFunc(slices.Clone(adapter.IpAddress), func(text string) bool {
			address, err := netip.ParseAddr(text)
			return err != nil || !address.IsGlobalUnicast()
		})
		if all = append(all, usable...); len(login) == 0 && (anyWillDo || marked(adapter)) {
			login = usable
		}
	}
	return login, all
}

func (v vm) state() (pb.InstanceState, string) {
	switch connection := property[types.VirtualMachineConnectionState](v.object, connectionProperty); {
	case connection == types.VirtualMachineConnectionStateDisconnected:
		return pb.InstanceState_INSTANCE_STATE_CHANGING, string(connection)
	case connection != types.VirtualMachineConnectionStateConnected:
		return pb.InstanceState_INSTANCE_STATE_BROKEN, string(connection)
	case v.on():
		return pb.InstanceState_INSTANCE_STATE_RUNNING, string(v.power())
	}
	return pb.InstanceState_INSTANCE_STATE_STOPPED, string(v.power())
}

func (v vm) instance() *pb.Instance {
	marks := v.marks()
	instance := &pb.Instance{
		Id: v.id(), Name: v.name(), Zone: v.zone(), Image: property[string](v.object, guestNameProperty), Size: sizeOf(v.cpus(), v.memoryMB()),
		Arch: v.arch(), Installation: marks.Installation, CreateId: marks.CreateID, Details: value.MapToProto(v.details()),
	}
	instance.State, instance.StateText = v.state()
	instance.PublicIps, instance.PrivateIps = v.addresses()
	return instance
}

func (v vm) details() *value.Map {
	details := value.NewMap()
	details.Set("path", value.String(v.around.path(v.object)))
	details.Set("moid", value.String(v.ref.Value))
	details.Set("num_cpus", value.Int(v.cpus()))
	details.Set("memory", value.Int(v.memoryMB()))
	for _, text := range [][2]string{
		{"guest_id", guestIDProperty}, {"guest_fullname", guestNameProperty}, {"hardware_version", versionProperty}, {"annotation", annotationProperty},
		{"vmx", vmxProperty}, {"hostname", hostNameProperty}, {"tools_status", toolsProperty},
	} {
		details.Set(text[0], value.String(property[string](v.object, text[1])))
	}
	return details
}
