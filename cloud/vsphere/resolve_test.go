package vsphere_test

import (
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestBadSettingsAreRefusedBeforeTheClone(t *testing.T) {
	fake, account := start(t)
	fake.AddVM("web-1")
	account.Refuses(small, "/DC0/vm/web-1 exists")
	account.Refuses("image: centos64Guest", "profile:1", "set clonefrom")
	account.Refuses("clonefrom: ubunto", "profile:1", "try ubuntu")
	account.Refuses("clonefrom: ubuntu", "set cluster, resourcepool or host")
	account.Refuses("clonefrom: ubuntu\nresourcepool: Resources", "profile:2", "/DC0/host/DC0_C0/Resources", "/DC1/host/DC1_C0/Resources")
	account.Refuses("clonefrom: ubuntu\ndatacenter: DC1", "no template or VM in DC1")
	account.Refuses("clonefrom: ubuntu\nclonefrom_datacenter: DC0\ndatacenter: DC1\ncluster: DC1_C0", "set datastore to one in DC1")
	for setting, words := range map[string]string{
		"host: DC1_C0_H0":                       "no host in DC0_C0",
		"folder: host":                          "no VM folder",
		"datastore: LocalDS_7":                  "try LocalDS_0",
		"template: True":                        "template: True is not supported",
		"power_on: False":                       "power_on: False is not supported",
		"instant_clone: True":                   "instant_clone is not supported",
		"volumes: [{size: 1}]":                  "volumes is not supported",
		"size: large":                           "size is not supported",
		"memory: 4 bananas":                     "512MB",
		"memory: 1001":                          "multiple of 4",
		"num_cpus: -1":                          "num_cpus",
		"cores_per_socket: 2":                   "do not fill sockets",
		"hardware_version: 8":                   "cannot be lowered",
		"dns_servers: [ns1]":                    "ns1",
		"ssh_adapter: eth0":                     "Network adapter 1",
		"cloud_init: False":                     "first-use",
		"customization_spec: vcsim-linux":       "first-use",
		"customization_spec: no\ndeploy: False": "no customization spec",
		"extra_config: {guestinfo.userdata: x}": "userdata_file",
		"extra_config: {natron.owner: x}":       "Natron's own",
		"snapshot: {disk_move_type: quick}":     "must be one of",
		"snapshot: {disk_move_type: createNewChildDiskBacking}":                "has no snapshot",
		"devices: {ide: {IDE 2: {}}}":                                          "ide is not supported",
		"devices: {disk: [big]}":                                               "must be a mapping",
		"devices: {disk: {Hard disk 1: {size: 5}}}":                            "cannot shrink",
		"devices: {disk: {Hard disk 2: {}}}":                                   "needs a size",
		"devices: {disk: {Hard disk 2: {size: 1, thin: True}}}":                "thin_provision",
		"devices: {disk: {Hard disk 2: {size: 1, mode: odd}}}":                 "mode must be",
		"devices: {disk: {Hard disk 2: {size: 1, controller: SCSI 9}}}":        "no SCSI 9",
		"devices: {scsi: {SCSI controller 1: {}}}":                             "needs a type",
		"devices: {cd: {CD: {device_type: datastore_iso_file}}}":               "iso_path",
		"devices: {network: {new: {}}}":                                        "name of its network",
		"devices: {network: {new: {name: DC0_DVPG0, switch_type: standard}}}":  "no standard network",
		"devices: {network: {new: {name: VM Network, adapter_type: virtio}}}":  "adapter_type",
		"devices: {network: {new: {name: VM Network, mac: none}}}":             "mac must be",
		"devices: {network: {Network adapter 1: {ip: 192.0.2.1}}}":             "subnet_mask",
		"devices: {network: {Network adapter 1: {gateway: 192.0.2.1}}}":        "need an ip",
		"devices: {network: {a: {ip: 192.0.2.1, subnet_mask: 255.0.255.255}}}": "subnet_mask",
	} {
		account.Refuses(small+setting, "profile:3", words)
	}
	_, err := account.Resolve(t.Context(), account.Order("a/b", small))
	drivertest.Says(t, err, "cannot be called")
	equal(t, "clones", fake.Calls("CloneVM_Task"), 0)
}

func TestSettingsWithoutEffectGetANotice(t *testing.T) {
	_, account := start(t)
	plan := testenv.Must(account.Plan(small + `
image: centos64Guest
customization: False
devices:
  scsi: {SCSI controller 0: {type: lsilogic}}
  disk: {Hard disk 1: {thin_provision: True}}
  network: {Network adapter 1: {ip: "2001:db8::5", subnet_mask: 64}}
`))
	testenv.WantText(t, strings.Join(plan.GetNotices(), "\n"), "SCSI controller 0 keeps", "Hard disk 1 comes from the template", "ip and dns_servers are not used")
	equal(t, "users", strings.Join(plan.GetLoginUsers(), " "), "ubuntu root")
}

func TestPlacementFollowsPathsSnapshotsAndDatastoreClusters(t *testing.T) {
	fake, account := start(t)
	ctx, finder := t.Context(), fake.Finder()
	var wanted *object.Folder
	for _, name := range []string{"test", "prod"} {
		wanted = testenv.Must(testenv.Must(testenv.Must(finder.Folder(ctx, "/DC0/vm")).CreateFolder(ctx, name)).CreateFolder(ctx, "web"))
	}
	emptier := testenv.Must(finder.Datastore(ctx, "/DC0/datastore/LocalDS_1")).Reference()
	pod := testenv.Must(testenv.Must(finder.Folder(ctx, "/DC0/datastore")).CreateStoragePod(ctx, "pod"))
	fake.Await(pod.MoveInto(ctx, []types.ManagedObjectReference{testenv.Must(finder.Datastore(ctx, "/DC0/datastore/LocalDS_0")).Reference(), emptier}))
	fake.Await(fake.AddVM("base").CreateSnapshot(ctx, "clean", "", false, false))

	account.Refuses(small+"folder: web", "/DC0/vm/test/web", "/DC0/vm/prod/web")
	account.MakeAll(account.Order("web1", `{clonefrom: base, folder: prod/web, datastore: pod, snapshot: {disk_move_type: createNewChildDiskBacking},
		devices: {network: {Network adapter 1: {adapter_type: e1000}}}}`))
	request := fake.CloneRequests()[0]
	_, base := fake.VM("base")
	equal(t, "folder", request.Folder, wanted.Reference())
	equal(t, "datastore", *request.Spec.Location.Datastore, emptier)
	equal(t, "pool", *request.Spec.Location.Pool, *base.ResourcePool)
	equal(t, "snapshot", *request.Spec.Snapshot, *base.Snapshot.CurrentSnapshot)
	_, clone := fake.VM("web1")
	adapters := object.VirtualDeviceList(clone.Config.Hardware.Device).SelectByType((*types.VirtualEthernetCard)(nil))
	if _, replaced := adapters[0].(*types.VirtualE1000); !replaced || len(adapters) != 1 {
		t.Errorf("the adapters are %#v", adapters)
	}
}
