package vsphere

import (
	"context"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	pb "github.com/natron-fleet/natron/proto"
)

const (
	standardNetwork    = "Network"
	distributedNetwork = "DistributedVirtualPortgroup"
	// A VM's ten adapters have these units on its PCI controller.
	firstAdapterUnit, adapterUnitLimit = 7, 17
	// adapterDetail and a unit name the entry of Plan.Details with that adapter's label. The vCenter
	// gives a new adapter a label and a key of its own choice, but leaves the unit.
	adapterDetail = "adapter_"
)

func (r *design) changeAdapters(ctx context.Context) error {
	for _, d := range r.devices.networks {
		if err := r.changeAdapter(ctx, d); err != nil {
			return err
		}
	}
	var labels []string
	for _, adapter := range devicesOf[types.BaseVirtualEthernetCard](r.hardware) {
		base := adapter.GetVirtualEthernetCard()
		labels, r.plan.Details[detailOf(base)] = append(labels, labelOf(base)), labelOf(base)
	}
	switch {
	case len(labels) == 0:
		return r.origin.Errorf("clonefrom", "%s has no network adapter; add one under devices", r.source.name())
	case r.LoginAdapter != "" && !slices.Contains(labels, r.LoginAdapter):
		return r.origin.Errorf("ssh_adapter", "ssh_adapter must be one of %s", strings.Join(labels, ", "))
	}
	return nil
}

func unitOf(adapter *types.VirtualEthernetCard) int {
	if adapter.UnitNumber == nil {
		return 0
	}
	return int(*adapter.UnitNumber)
}

func detailOf(adapter *types.VirtualEthernetCard) string {
	return adapterDetail + strconv.Itoa(unitOf(adapter))
}

func (r *design) changeAdapter(ctx context.Context, d declared[adapterSettings]) error {
	adapter, err := newAdapter(d)
	if err != nil {
		return err
	}
	old, exists := labelled[types.BaseVirtualEthernetCard](r.hardware, d.label)
	base := adapter.GetVirtualEthernetCard()
	switch {
	case exists && (d.settings.AdapterType == "" || reflect.TypeOf(old) == reflect.TypeOf(adapter)):
		base = old.GetVirtualEthernetCard()
		r.edit(old.(types.BaseVirtualDevice))
	case exists: // An adapter's type cannot change, so a new one takes its place.
		was := old.GetVirtualEthernetCard()
		base.Backing, base.ControllerKey, base.UnitNumber = was.Backing, was.ControllerKey, was.UnitNumber
		r.hardware = slices.DeleteFunc(r.hardware, func(device types.BaseVirtualDevice) bool { return device.GetVirtualDevice().Key == was.Key })
		r.request(types.VirtualDeviceConfigSpecOperationRemove, old.(types.BaseVirtualDevice))
		r.add(d.label, adapter.(types.BaseVirtualDevice))
	case d.settings.Network == "":
		return d.errorf("the template has no such adapter, and a new one needs the name of its network")
	case plug[*types.VirtualPCIController](r, &base.VirtualDevice, "", firstAdapterUnit, adapterUnitLimit):
		r.add(d.label, adapter.(types.BaseVirtualDevice))
	default:
		return d.errorf("a VM takes only %d network adapters", adapterUnitLimit-firstAdapterUnit)
	}
	base.Connectable = &types.VirtualDeviceConnectInfo{StartConnected: true, AllowGuestControl: true}
	base.AddressType, base.MacAddress = "generated", ""
	if d.settings.MAC != "" {
		mac, err := net.ParseMAC(d.settings.MAC)
		if err != nil || len(mac) != 6 {
			return d.errorf("mac must be an address such as 00:50:56:00:00:01")
		}
		base.AddressType, base.MacAddress = "manual", mac.String()
	}
	if d.settings.Network != "" {
		base.ExternalId, base.SubnetId = "", "" // they belong to the template's network
		base.Backing, err = r.networkBacking(ctx, d)
	}
	return err
}

func newAdapter(d declared[adapterSettings]) (types.BaseVirtualEthernetCard, error) {
	switch strings.ToLower(d.settings.AdapterType) {
	case "", "vmxnet3":
		return new(types.VirtualVmxnet3), nil
	case "vmxnet2":
		return new(types.VirtualVmxnet2), nil
	case "vmxnet":
		return new(types.VirtualVmxnet), nil
	case "e1000":
		return new(types.VirtualE1000), nil
	case "e1000e":
		return new(types.VirtualE1000e), nil
	}
	return nil, d.errorf("adapter_type must be vmxnet3, vmxnet2, vmxnet, e1000e or e1000")
}

func (r *design) networkBacking(ctx context.Context, d declared[adapterSettings]) (types.BaseVirtualDeviceBackingInfo, error) {
	kinds, what := []string{standardNetwork, distributedNetwork}, "network"
	switch switchType := strings.ToLower(d.settings.SwitchType); switchType {
	case "":
	case "standard":
		kinds, what = kinds[:1], "standard network"
	case "distributed":
		kinds, what = kinds[1:], "distributed network"
	default:
		return nil, d.errorf("switch_type must be standard or distributed")
	}
	network, err := r.all.pick(d.word(d.settings.Network), what+" in "+r.datacenter.name(), r.all.all(r.datacenter, kinds...))
	if err != nil {
		return nil, err
	}
	if network.ref.Type == standardNetwork {
		return &types.VirtualEthernetCardNetworkBackingInfo{
			VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: network.name()}, Network: &network.ref,
		}, nil
	}
	const switchProperty = "config.distributedVirtualSwitch"
	found, err := r.retrieve(ctx, "looking up the port group", network.ref, nil, want(distributedNetwork, "key", switchProperty))
	if err != nil {
		return nil, err
	}
	group := found[network.ref.Value]
	owner := property[reference](group, switchProperty)
	if found, err = r.retrieve(ctx, "looking up the port group's switch", owner, nil, want(owner.Type, "uuid")); err != nil {
		return nil, err
	}
	return &types.VirtualEthernetCardDistributedVirtualPortBackingInfo{Port: types.DistributedVirtualSwitchPortConnection{
		PortgroupKey: property[string](group, "key"), SwitchUuid: property[string](found[owner.Value], "uuid"),
	}}, nil
}

// card is one of a VM's adapters, under the label that the settings know it by.
type card struct {
	label, mac string
	unit       int
}

// cardsOf returns the adapters among some devices, in the order in which the guest meets them.
func cardsOf(devices []types.BaseVirtualDevice, plan *pb.Plan) (cards []card) {
	for _, adapter := range devicesOf[types.BaseVirtualEthernetCard](devices) {
		base := adapter.GetVirtualEthernetCard()
		cards = append(cards, card{plan.GetDetails()[detailOf(base)], strings.ToLower(base.MacAddress), unitOf(base)})
	}
	slices.SortFunc(cards, func(a, b card) int { return a.unit - b.unit })
	return cards
}

// settingsOf returns what the settings say about an adapter, which may be nothing.
func (m machine) settingsOf(c card) (adapterSettings, bool) {
	i := slices.IndexFunc(m.devices.networks, func(d declared[adapterSettings]) bool { return d.label == c.label })
	if i < 0 {
		return adapterSettings{}, false
	}
	return m.devices.networks[i].settings, true
}

// loginMAC returns the address of the adapter that ssh_adapter names, or else of the first.
func (m machine) loginMAC(cards []card) (string, error) {
	for _, c := range cards {
		if m.LoginAdapter == "" || c.label == m.LoginAdapter {
			return c.mac, nil
		}
	}
	return "", fmt.Errorf("the clone lacks the network adapter %s; destroy it and create it again", m.LoginAdapter)
}
