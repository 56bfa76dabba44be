package vsphere_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/vsphere"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakevsphere"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestMain(m *testing.M) { os.Exit(testhost.Main(m)) }

const (
	small       = "clonefrom: ubuntu\ncluster: DC0_C0\n"
	fullProfile = small + `
datacenter: DC0
host: DC0_C0_H1
datastore: LocalDS_1
num_cpus: 4
cores_per_socket: 2
memory: 1.5GB
hardware_version: 13
cpu_hot_add: True
annotation: made by a test
extra_config: {disk.EnableUUID: TRUE, guestinfo.role: web}
domain: example.com
dns_servers: [192.0.2.53]
devices:
  scsi:
    SCSI controller 1: {type: lsilogic_sas, bus_sharing: no}
  disk:
    Hard disk 1: {size: 12}
    Hard disk 2: {size: 1.5, thin_provision: True}
    Hard disk 3: {size: 2, controller: SCSI controller 1, datastore: LocalDS_0, mode: independent_persistent}
  cd:
    CD/DVD drive 2: {device_type: datastore_iso_file, iso_path: "[LocalDS_0] tools.iso"}
  network:
    Network adapter 1: {name: DC0_DVPG0, switch_type: distributed, ip: 192.0.2.10, subnet_mask: 255.255.255.0, gateway: [192.0.2.1]}
    Network adapter 2: {name: VM Network, adapter_type: e1000e, mac: "00:50:56:00:00:0A"}
`
	running = pb.InstanceState_INSTANCE_STATE_RUNNING
)

func start(t *testing.T) (*fakevsphere.Fake, *drivertest.Account) {
	t.Parallel()
	fake := fakevsphere.Start(t, nil)
	return fake, drivertest.Open(t, vsphere.Kind(), fake.Provider(), drivertest.Environment(t))
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// once returns a hook that gives the first call of a method a fault.
func once(method string, fault fakecloud.Fault) func(string) fakecloud.Fault {
	var done atomic.Bool
	return func(called string) fakecloud.Fault {
		if called == method && !done.Swap(true) {
			return fault
		}
		return fakecloud.NoFault
	}
}

func TestPassesTheDriverSuite(t *testing.T) {
	t.Parallel()
	for name, profile := range map[string]string{
		"small":              small,
		"full":               fullProfile,
		"without cloud-init": fullProfile + "cloud_init: False\nssh_host_key_check: first-use",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := fakevsphere.Start(t, nil)
			drivertest.Suite{Kind: vsphere.Kind(), Provider: fake.Provider(), Profile: profile, Env: drivertest.Environment(t)}.Run(t)
			equal(t, "VMs left", fake.Count(), 0)
		})
	}
}

func TestTheCloneHasWhatTheProfileDeclares(t *testing.T) {
	fake, account := start(t)
	account.Create("web1", fullProfile)
	_, vm := fake.VM("web1")
	config, devices := vm.Config, object.VirtualDeviceList(vm.Config.Hardware.Device)
	equal(t, "hardware", fmt.Sprint(config.Hardware.NumCPU, *config.Hardware.NumCoresPerSocket, config.Hardware.MemoryMB, *config.CpuHotAddEnabled), "4 2 1536 true")
	equal(t, "version and note", config.Version+" "+config.Annotation, "vmx-13 made by a test")
	equal(t, "extra_config", object.OptionValueList(config.ExtraConfig).StringMap()["disk.EnableUUID"], "TRUE")
	equal(t, "host", *vm.Runtime.Host, testenv.Must(fake.Finder().HostSystem(t.Context(), "/DC0/host/DC0_C0/DC0_C0_H1")).Reference())
	var described []string
	for _, device := range devices {
		switch d := device.(type) {
		case *types.VirtualDisk:
			backing := d.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
			described = append(described, fmt.Sprintf("%d MB %.11s %s thin=%v on %s:%d", d.CapacityInKB>>10, backing.FileName, backing.DiskMode,
				*backing.ThinProvisioned, devices.Type(devices.FindByKey(d.ControllerKey)), *d.UnitNumber))
		case types.BaseVirtualEthernetCard, *types.VirtualCdrom:
			described = append(described, fmt.Sprintf("%T %T", d, device.GetVirtualDevice().Backing))
		}
	}
	testenv.WantText(t, strings.Join(described, "\n"),
		"12288 MB [LocalDS_1] persistent thin=false on pvscsi:0", "1536 MB [LocalDS_1] persistent thin=true on pvscsi:1",
		"2048 MB [LocalDS_0] independent_persistent thin=false on lsilogic-sas:0", "VirtualCdromIsoBackingInfo",
		"VirtualVmxnet3 *types.VirtualEthernetCardDistributedVirtualPortBackingInfo", "VirtualE1000e *types.VirtualEthernetCardNetworkBackingInfo")

	seed, _ := fake.Guest("web1")
	first := devices.FindByKey(4000).(types.BaseVirtualEthernetCard).GetVirtualEthernetCard().MacAddress
	const dns = `"nameservers":{"addresses":["192.0.2.53"],"search":["example.com"]}`
	testenv.WantText(t, string(seed.Metadata), `"instance-id":"`+config.InstanceUuid, `"local-hostname":"web1.example.com"`, drivertest.Line(account.LoginKey), `"redact":["userdata"]`,
		`{"macaddress":"`+first+`"},"set-name":"eth0","dhcp4":false,"addresses":["192.0.2.10/24"],"routes":[{"to":"0.0.0.0/0","via":"192.0.2.1"}],`+dns,
		`{"macaddress":"00:50:56:00:00:0a"},"set-name":"eth1","dhcp4":true,`+dns)
}

func TestWithoutCloudInitTheVCenterSetsTheAddresses(t *testing.T) {
	fake, account := start(t)
	order, _ := account.Create("web1", fullProfile+"cloud_init: False\ndeploy: False")
	spec := fake.CloneRequests()[0].Spec.Customization
	static, identity := spec.NicSettingMap[0].Adapter, spec.Identity.(*types.CustomizationLinuxPrep)
	equal(t, "first adapter", fmt.Sprint(static.Ip.(*types.CustomizationFixedIp).IpAddress, " ", static.SubnetMask, static.Gateway), "192.0.2.10 255.255.255.0[192.0.2.1]")
	equal(t, "second adapter", fmt.Sprintf("%T", spec.NicSettingMap[1].Adapter.Ip), "*types.CustomizationDhcpIpGenerator")
	equal(t, "name", identity.HostName.(*types.CustomizationFixedName).Name+"."+identity.Domain, "web1.example.com")
	equal(t, "user data limit", order.Plan.GetUserDataLimit(), 0)

	account.Create("web2", small+"customization_spec: vcsim-linux-static\ndeploy: False")
	equal(t, "the stored spec's adapters", len(fake.CloneRequests()[1].Spec.Customization.NicSettingMap), 1)
}

func TestUserDataReachesTheGuestAndIsThenRemoved(t *testing.T) {
	fake, account := start(t)
	order := account.Order("web1", small)
	order.UserData = []byte("#cloud-config\nssh_keys: {}\n")
	order = account.MakeAll(order)
	testenv.Eventually(t, "the first start", func() bool { return account.Boot(t.Context(), order) != nil && fake.Calls("PowerOnVM_Task") > 0 })
	if listed := fmt.Sprint(testenv.Must(account.List(t.Context(), cloud.Full))); strings.Contains(listed, "guestinfo") || strings.Contains(listed, "I2Nsb3VkLWNvbmZpZw") {
		t.Errorf("the listing shows guestinfo: %s", listed)
	}
	account.Start(order)
	seed, _ := fake.Guest("web1")
	equal(t, "what the guest read", string(seed.UserData), string(order.UserData))
	_, vm := fake.VM("web1")
	equal(t, "what is left", object.OptionValueList(vm.Config.ExtraConfig).StringMap()["guestinfo.userdata"], "")
}

func TestOnlyUsableAddressesOfTheLoginAdapterArePublic(t *testing.T) {
	fake, account := start(t)
	order, _ := account.Create("web1", small+"ssh_adapter: back\ndevices: {network: {back: {name: VM Network, mac: '00:50:56:00:00:0a'}}}")
	bridge := types.GuestNicInfo{DeviceConfigId: -1, IpAddress: []string{"203.0.113.1"}}
	front := types.GuestNicInfo{DeviceConfigId: 4000, MacAddress: "00:50:56:00:00:01", IpAddress: []string{"198.51.100.7"}}
	for reported, want := range map[string]string{
		"169.254.3.4 fe80::1":      "[] [198.51.100.7]",
		"fe80::1 2001:db8::5":      "[2001:db8::5] [198.51.100.7 2001:db8::5]",
		"127.0.0.1 junk 192.0.2.9": "[192.0.2.9] [198.51.100.7 192.0.2.9]",
	} {
		fake.SetAdapters("web1", bridge, types.GuestNicInfo{DeviceConfigId: 4001, MacAddress: "00:50:56:00:00:0A", IpAddress: strings.Fields(reported)}, front)
		instance := testenv.Must(account.Inspect(t.Context(), order.Server()))
		equal(t, reported, fmt.Sprint(instance.GetPublicIps(), instance.GetPrivateIps()), want)
	}
}

func TestListingPagesAndLeavesOutTemplates(t *testing.T) {
	fake, account := start(t)
	fake.Await(fake.AddVM("old").Rename(t.Context(), "a%2fb"))
	account.Create("web1", small)
	list := func() string {
		var listed []string
		for _, instance := range testenv.Must(account.List(t.Context(), cloud.Full)) {
			path, _ := value.MapFromProto(instance.GetDetails()).Get("path")
			listed = append(listed, instance.GetZone()+" "+value.Text(path))
		}
		return strings.Join(slices.Sorted(slices.Values(listed)), ", ")
	}
	const want = "DC0 /DC0/vm/a/b, DC0 /DC0/vm/web1"
	before := fake.Calls("RetrievePropertiesEx")
	equal(t, "the listing", list(), want)
	equal(t, "requests for it", fake.Calls("RetrievePropertiesEx")-before, 1)
	fake.SetPageSize(2)
	fake.SetHook(once("ContinueRetrievePropertiesEx", fakecloud.LostReply))
	equal(t, "the listing in pages, of which one is lost", list(), want)
	images := testenv.Must(account.Driver.(cloud.Vendor).Catalogue(t.Context(), pb.Catalogue_CATALOGUE_IMAGES))
	equal(t, "images", fmt.Sprint(images.Len(), images.Entries()[0].KeyText()), "1ubuntu")
}

func attachDisk(t *testing.T, fake *fakevsphere.Fake, name, file string) {
	attachDiskTo(t, fake, name, file, "scsi", "")
}

func attachDiskTo(t *testing.T, fake *fakevsphere.Fake, name, file, controller, uuid string) {
	vm, _ := fake.VM(name)
	devices := testenv.Must(vm.Device(t.Context()))
	disk := devices.CreateDisk(testenv.Must(devices.FindDiskController(controller)), types.ManagedObjectReference{}, "")
	backing := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
	disk.CapacityInKB, backing.FileName, backing.Uuid = 1024, file, uuid
	if err := vm.AddDevice(t.Context(), disk); err != nil {
		t.Fatal(err)
	}
}

// disksAtDestroy returns how many disks a VM has when its destruction is asked for, which is what a vCenter deletes.
func disksAtDestroy(fake *fakevsphere.Fake, name string) *atomic.Int32 {
	disks := new(atomic.Int32)
	fake.SetHook(func(method string) fakecloud.Fault {
		if method == "Destroy_Task" {
			_, vm := fake.VM(name)
			disks.Store(int32(len(object.VirtualDeviceList(vm.Config.Hardware.Device).SelectByType((*types.VirtualDisk)(nil)))))
		}
		return fakecloud.NoFault
	})
	return disks
}

func TestDestroyDetachesDisksThatNatronDidNotMake(t *testing.T) {
	fake, account := start(t)
	order, _ := account.Create("web1", fullProfile)
	attachDisk(t, fake, "web1", "[LocalDS_0] data.vmdk")
	attached := testenv.Must(account.Inspect(t.Context(), order.Server())).GetAttached()
	if len(attached) != 1 || attached[0].GetId() != "[LocalDS_0] data.vmdk" {
		t.Errorf("attached: %v", attached)
	}
	vm, _ := fake.VM("web1")
	fake.Await(vm.CreateSnapshot(t.Context(), "before", "", false, false))
	drivertest.Says(t, account.Delete(t.Context(), order.Server()), "data.vmdk", "delete the snapshots first")
	fake.Await(vm.RemoveAllSnapshot(t.Context(), nil))

	disks := disksAtDestroy(fake, "web1")
	account.Destroy(order.Server())
	equal(t, "disks deleted", disks.Load(), 3)
	if _, err := testenv.Must(fake.Finder().Datastore(t.Context(), "/DC0/datastore/LocalDS_0")).Stat(t.Context(), "data.vmdk"); err != nil {
		t.Error(err)
	}
}

func TestDestroyOfAnothersVMTakesOnlyItsFirstDisk(t *testing.T) {
	fake, account := start(t)
	fake.AddVM("old")
	attachDisk(t, fake, "old", "[LocalDS_0] data.vmdk")
	disks := disksAtDestroy(fake, "old")
	account.Destroy(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Id: testenv.Must(account.List(t.Context(), cloud.Full))[0].GetId()})
	equal(t, "disks deleted", disks.Load(), 1)
}

func TestDestroyOfAnothersVMWithSeveralControllersTakesNoDisk(t *testing.T) {
	fake, account := start(t)
	fake.AddVM("old")
	attachDiskTo(t, fake, "old", "[LocalDS_0] data.vmdk", "ide", "")
	disks := disksAtDestroy(fake, "old")
	account.Destroy(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Id: testenv.Must(account.List(t.Context(), cloud.Full))[0].GetId()})
	equal(t, "disks deleted, and VMs left", fmt.Sprint(disks.Load(), fake.Count()), "0 0")
}

func TestASiblingsDiskWithTheSameUUIDIsNotTheMachinesOwn(t *testing.T) {
	fake, account := start(t)
	order, _ := account.Create("web1", small)
	uuidOf := func(disk int) string {
		_, vm := fake.VM("web1")
		disks := object.VirtualDeviceList(vm.Config.Hardware.Device).SelectByType((*types.VirtualDisk)(nil))
		return disks[disk].GetVirtualDevice().Backing.(*types.VirtualDiskFlatVer2BackingInfo).Uuid
	}
	foreign := func() int { return len(testenv.Must(account.Inspect(t.Context(), order.Server())).GetAttached()) }
	attachDiskTo(t, fake, "web1", "[LocalDS_0] sibling.vmdk", "scsi", uuidOf(0))
	equal(t, "the sibling's UUID", uuidOf(1), uuidOf(0))
	equal(t, "foreign disks", foreign(), 1)

	vm, _ := fake.VM("web1")
	older := &types.OptionValue{Key: "natron.disks", Value: uuidOf(0)}
	fake.Await(vm.Reconfigure(t.Context(), types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{older}}))
	equal(t, "foreign disks under a mark that fits both", foreign(), 2)
}

func TestACopyOrATemplateMadeOfAMachineIsNotNatrons(t *testing.T) {
	fake, account := start(t)
	order, _ := account.Create("web1", small)
	original, properties := fake.VM("web1")
	fake.Await(fake.AddVM("copy").Reconfigure(t.Context(), types.VirtualMachineConfigSpec{ExtraConfig: properties.Config.ExtraConfig}))
	equal(t, "owned", len(testenv.Must(account.Owned(t.Context(), cloud.Owner{Installation: account.Installation}, ""))), 1)

	account.Switch(order.Server(), pb.Power_POWER_STOP)
	if err := original.MarkAsTemplate(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := account.Delete(t.Context(), order.Server()); !errors.Is(err, cloud.ErrGone) || fake.Count() != 2 {
		t.Errorf("Delete: %v, with %d VMs left", err, fake.Count())
	}
}

func TestAStopAsksTheGuestFirst(t *testing.T) {
	fake, account := start(t)
	order, _ := account.Create("web1", small)
	account.Switch(order.Server(), pb.Power_POWER_STOP)
	equal(t, "shutdowns and power cuts", fmt.Sprint(fake.Calls("ShutdownGuest"), fake.Calls("PowerOffVM_Task")), "1 0")
	drivertest.Says(t, account.Driver.(cloud.Vendor).Power(t.Context(), order.Server(), pb.Power_POWER_REBOOT), "is off")

	fake.Refuse("PowerOnVM_Task", &types.NoPermission{PrivilegeId: "VirtualMachine.Interact.PowerOn"})
	drivertest.Says(t, account.Driver.(cloud.Vendor).Power(t.Context(), order.Server(), pb.Power_POWER_START), fakevsphere.User, "VirtualMachine.Interact.PowerOn")
	fake.Refuse("PowerOnVM_Task", nil)
	account.Switch(order.Server(), pb.Power_POWER_START)
	account.Await(order.Server(), running)
}
