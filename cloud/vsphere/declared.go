package vsphere

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

// declaredDevices is the setting `devices`. A label that the template has changes that device, and any other adds one.
type declaredDevices struct {
	controllers []declared[controllerSettings]
	disks       []declared[diskSettings]
	drives      []declared[driveSettings]
	networks    []declared[adapterSettings]
}

type declared[S any] struct {
	label    string
	pos      value.Pos
	settings S
}

func (d declared[S]) errorf(format string, args ...any) error {
	return value.Errorf(d.pos, "%s: "+format, append([]any{d.label}, args...)...)
}

func (d declared[S]) word(text string) translate.Word { return translate.Word{Text: text, Pos: d.pos} }

type controllerSettings struct {
	Type       string `salt:"type"`
	BusSharing string `salt:"bus_sharing"`
}

type diskSettings struct {
	Size         string `salt:"size"`
	Mode         string `salt:"mode"`
	Thin         *bool  `salt:"thin_provision"`
	EagerlyScrub *bool  `salt:"eagerly_scrub"`
	Controller   string `salt:"controller"`
	Datastore    string `salt:"datastore"`
}

type driveSettings struct {
	DeviceType string `salt:"device_type"`
	Mode       string `salt:"mode"`
	ISOPath    string `salt:"iso_path"`
	Controller string `salt:"controller"`
}

type adapterSettings struct {
	Network     string   `salt:"name"`
	SwitchType  string   `salt:"switch_type"`
	AdapterType string   `salt:"adapter_type"`
	MAC         string   `salt:"mac"`
	IP          string   `salt:"ip"`
	SubnetMask  string   `salt:"subnet_mask"`
	Gateways    []string `salt:"gateway"`
	Domain      string   `salt:"domain"`
}

func readDevices(devices *value.Map) (d declaredDevices, err error) {
	for kind := range devices.All() {
		switch kind.KeyText() {
		case "scsi":
			d.controllers, err = readDeclared[controllerSettings](kind)
		case "disk":
			d.disks, err = readDeclared[diskSettings](kind)
		case "cd":
			d.drives, err = readDeclared[driveSettings](kind)
		case "network":
			d.networks, err = readDeclared[adapterSettings](kind)
		default:
			err = value.Errorf(kind.Pos, "%s is not supported in devices, which takes disk, network, scsi and cd", kind.KeyText())
		}
		if err != nil {
			return d, err
		}
	}
	for _, adapter := range d.networks {
		if err := checkAdapter(adapter); err != nil {
			return d, err
		}
	}
	return d, nil
}

// readDeclared refuses unknown names, and sorts by label with disk 2 before disk 10.
func readDeclared[S any](kind value.Entry) (all []declared[S], err error) {
	labelled, ok := kind.Value.(*value.Map)
	if !ok && kind.Value != (value.None{}) {
		return nil, value.Errorf(kind.Pos, "%s must be a mapping from each device's label to its settings", kind.KeyText())
	}
	for entry := range labelled.All() {
		d := declared[S]{label: entry.KeyText(), pos: entry.Pos}
		settings, ok := entry.Value.(*value.Map)
		if !ok {
			return nil, d.errorf("its settings must be a mapping, not %s", entry.Value.TypeName())
		}
		if _, err := translate.DecodeClosed(settings, d.pos, d.label, &d.settings); err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b declared[S]) int {
		return cmp.Or(cmp.Compare(len(a.label), len(b.label)), cmp.Compare(a.label, b.label))
	})
	return all, nil
}

// address reads an ip with a prefix length, or with a subnet_mask that is a mask or a length. It is not valid for DHCP.
func (s adapterSettings) address() netip.Prefix {
	text, length := s.IP, s.SubnetMask
	if mask, err := netip.ParseAddr(length); err == nil {
		if ones, bits := net.IPMask(mask.AsSlice()).Size(); bits != 0 {
			length = strconv.Itoa(ones)
		}
	}
	if length != "" {
		text += "/" + length
	}
	address, _ := netip.ParsePrefix(text)
	return address
}

func checkAdapter(d declared[adapterSettings]) error {
	switch s := d.settings; {
	case s.IP == "" && (s.SubnetMask != "" || len(s.Gateways) > 0):
		return d.errorf("subnet_mask and gateway need an ip; for DHCP, remove them")
	case s.IP != "" && !s.address().IsValid():
		return d.errorf("ip must be an address such as 192.0.2.10/24, or one with a subnet_mask such as 255.255.255.0")
	}
	return checkAddresses(d.settings.Gateways, d.pos, "gateway")
}

func checkAddresses(texts []string, at value.Pos, name string) error {
	for _, text := range texts {
		if _, err := netip.ParseAddr(text); err != nil {
			return value.Errorf(at, "%s must be a list of IP addresses, and %q is none", name, text)
		}
	}
	return nil
}
