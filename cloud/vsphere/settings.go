package vsphere

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

type machineSettings struct {
	CloneFrom        string `salt:"clonefrom"`
	SourceDatacenter string `salt:"clonefrom_datacenter"`
	Datacenter       string `salt:"datacenter"`
	Cluster          string `salt:"cluster"`
	ResourcePool     string `salt:"resourcepool"`
	Host             string `salt:"host"`
	Folder           string `salt:"folder"`
	Datastore        string `salt:"datastore"`
	Snapshot         *struct {
		DiskMoveType string `salt:"disk_move_type"`
	} `salt:"snapshot"`

	CPUs            uint16            `salt:"num_cpus"`
	CoresPerSocket  uint16            `salt:"cores_per_socket"`
	Memory          string            `salt:"memory"`
	HardwareVersion int               `salt:"hardware_version"`
	CPUHotAdd       *bool             `salt:"cpu_hot_add"`
	CPUHotRemove    *bool             `salt:"cpu_hot_remove"`
	MemoryHotAdd    *bool             `salt:"mem_hot_add"`
	NestedHV        *bool             `salt:"nested_hv"`
	VPMC            *bool             `salt:"vpmc"`
	Devices         *value.Map        `salt:"devices"`
	ExtraConfig     map[string]string `salt:"extra_config"`
	Annotation      string            `salt:"annotation"`

	CloudInit         *bool    `salt:"cloud_init"`
	Customization     bool     `salt:"customization"`
	CustomizationSpec string   `salt:"customization_spec"`
	Domain            string   `salt:"domain"`
	DNSServers        []string `salt:"dns_servers"`
	LoginAdapter      string   `salt:"ssh_adapter"`

	PowerOn      bool `salt:"power_on"`
	Template     bool `salt:"template"`
	InstantClone bool `salt:"instant_clone"`
	// Salt reads image only where there is no clonefrom, and the others only for Windows.
	Meaningless value.Value `salt:"image,plain_text,win_organization_name,win_user_fullname,win_run_once"`

	// These belong to the lifecycle, but decide whether a machine without cloud-init can be logged in to.
	Deploy       bool   `salt:"deploy"`
	HostKeyCheck string `salt:"ssh_host_key_check"`
}

// refusedNames are settings of other clouds, without which a machine would not be what was meant.
func refusedNames() []string { return append(translate.ProfileNames(), "size") }

// machine is a machine's settings, read and checked as far as they can be without the vCenter.
type machine struct {
	machineSettings
	origin   translate.Origin
	memoryMB int64
	devices  declaredDevices
}

func readMachine(settings *value.Map) (m machine, err error) {
	m.machineSettings = machineSettings{Customization: true, PowerOn: true, Deploy: true}
	if m.origin, err = translate.Decode(settings, &m.machineSettings); err != nil {
		return m, err
	}
	for _, name := range refusedNames() {
		if given, ok := settings.Get(name); ok && value.Truthy(given) {
			return m, value.Errorf(settings.Pos(name), "%s is not supported on vSphere, where num_cpus, memory and devices describe a machine; remove it", name)
		}
	}
	if m.devices, err = readDevices(m.Devices); err != nil {
		return m, err
	}
	err = cmp.Or(m.checkSupported(), m.readMemory(), m.checkExtraConfig(), checkAddresses(m.DNSServers, m.word("dns_servers").Pos, "dns_servers"))
	return m, err
}

func (m machine) word(name string) translate.Word {
	entry := m.origin.Entry(name)
	text, _ := entry.Text()
	return translate.Word{Text: text, Pos: entry.Pos}
}

func (m machine) usesSpec() bool { return m.Customization && m.CustomizationSpec != "" }

// usesCloudInit is false beside a customization spec, since both would set up the network.
func (m machine) usesCloudInit() bool { return !m.usesSpec() && (m.CloudInit == nil || *m.CloudInit) }

// setsUpNetwork reports whether the guest is told its addresses, by whichever means.
func (m machine) setsUpNetwork() bool {
	return m.Customization && !m.usesSpec() && len(m.devices.networks)+len(m.DNSServers) > 0
}

func (m machine) checkSupported() error {
	switch refuse := m.origin.Errorf; {
	case m.CloneFrom == "":
		return refuse("image", "set clonefrom to a template; a VM with empty disks has no system to run a minion")
	case m.Template:
		return refuse("template", "template: True is not supported, since Natron makes only machines that run; remove it")
	case !m.PowerOn:
		return refuse("power_on", "power_on: False is not supported; use deploy: False, and then `natron cloud -a stop`")
	case m.InstantClone:
		return refuse("instant_clone", "instant_clone is not supported; for a quick clone, use snapshot with disk_move_type: createNewChildDiskBacking")
	case m.usesSpec() && m.CloudInit != nil && *m.CloudInit:
		return refuse("cloud_init", "cloud_init and customization_spec would both set up the guest; remove one")
	case !m.usesCloudInit() && m.Deploy && m.HostKeyCheck != "first-use":
		return value.Errorf(cmp.Or(m.word("cloud_init").Pos, m.word("customization_spec").Pos),
			"without cloud-init the VM cannot be given a host key; set ssh_host_key_check: first-use, and a key_filename or password that the template admits")
	}
	return nil
}

var sizePattern = regexp.MustCompile(`(?i)^\s*(\d{1,9}(?:\.\d+)?)\s*(?:([MGT])i?B?)?\s*$`)

// megabytes reads a size such as 512MB or 1.5 GB. A bare number counts in units of so many megabytes.
func megabytes(text string, unit float64) (int64, bool) {
	match := sizePattern.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	number, _ := strconv.ParseFloat(match[1], 64)
	if match[2] != "" {
		unit = float64(int64(1) << (10 * strings.Index("MGT", strings.ToUpper(match[2]))))
	}
	size := int64(number * unit)
	return size, size > 0 && size <= 64<<20 // 64 TB is more than any VM's memory or disk
}

func (m *machine) readMemory() error {
	if m.Memory == "" {
		return nil
	}
	var ok bool
	if m.memoryMB, ok = megabytes(m.Memory, 1); !ok || m.memoryMB%4 != 0 {
		return m.origin.Errorf("memory", "memory must be a size such as 512MB or 4GB, and a multiple of 4 MB")
	}
	return nil
}

func (m machine) checkExtraConfig() error {
	for _, key := range slices.Sorted(maps.Keys(m.ExtraConfig)) {
		switch lower := strings.ToLower(key); {
		case strings.HasPrefix(lower, markPrefix):
			return m.origin.Errorf("extra_config", "keys that start with %q are Natron's own; rename %s", markPrefix, key)
		case m.usesCloudInit() && (strings.HasPrefix(lower, userDataKey) || strings.HasPrefix(lower, metadataKey)):
			return m.origin.Errorf("extra_config", "Natron writes %s itself; give user data as userdata or userdata_file, and addresses under devices", key)
		}
	}
	return nil
}
