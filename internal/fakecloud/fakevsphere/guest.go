package fakevsphere

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

// Seed is what cloud-init found in guestinfo at a VM's first start.
type Seed struct{ Metadata, UserData []byte }

// guest is the inside of a VM. It does not redact, as an old cloud-init does not.
type guest struct {
	mu      sync.Mutex
	name    string
	seed    *Seed
	machine fakecloud.Guest
	address string
}

// Guest returns what a VM was given at its first start, and the machine that a BootFunc made of it.
func (f *Fake) Guest(name string) (Seed, fakecloud.Guest) {
	f.tb.Helper()
	vm, _ := f.VM(name)
	f.guestsMu.Lock()
	g := f.guests[vm.Reference()]
	f.guestsMu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	return *g.seed, g.machine
}

// SetAdapters replaces what VMware Tools reports of a VM that has finished booting.
func (f *Fake) SetAdapters(name string, adapters ...types.GuestNicInfo) {
	vm, _ := f.VM(name)
	f.withVM(vm.Reference(), func(vm *simulator.VirtualMachine) { vm.Guest.Net = adapters })
}

func (f *Fake) locked(ref types.ManagedObjectReference, do func()) {
	registry := f.model.Map()
	registry.WithLock(&simulator.Context{Map: registry}, ref, do)
}

// withVM reports whether the VM exists.
func (f *Fake) withVM(ref types.ManagedObjectReference, do func(*simulator.VirtualMachine)) bool {
	vm, exists := f.model.Map().Get(ref).(*simulator.VirtualMachine)
	if exists {
		f.locked(ref, func() { do(vm) })
	}
	return exists
}

// follow keeps a VM's guest in step with its power, from now on.
func (f *Fake) follow(ref types.ManagedObjectReference) {
	f.guestsMu.Lock()
	defer f.guestsMu.Unlock()
	if f.guests[ref] != nil {
		return
	}
	g := &guest{address: fmt.Sprint(fakecloud.PrivateRange, 10+len(f.guests)%240)}
	f.guests[ref] = g
	f.working.Go(func() {
		for running := false; f.ending.Err() == nil; time.Sleep(tick) {
			on := false
			exists := f.withVM(ref, func(vm *simulator.VirtualMachine) {
				if on = vm.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn; on {
					g.read(vm)
				}
			})
			if on != running {
				if err := g.power(on, f.boot); err != nil {
					f.tb.Errorf("booting %s: %v", g.name, err)
				}
				f.withVM(ref, func(vm *simulator.VirtualMachine) { g.report(vm, on) })
			}
			if running = on; !exists {
				return
			}
		}
	})
}

func (g *guest) read(vm *simulator.VirtualMachine) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.seed != nil {
		return
	}
	options := object.OptionValueList(vm.Config.ExtraConfig).StringMap()
	decode := func(key string) []byte {
		if options[key+".encoding"] != "base64" {
			return []byte(options[key])
		}
		content, _ := base64.StdEncoding.DecodeString(options[key])
		return content
	}
	g.name, g.seed = vm.Name, &Seed{decode("guestinfo.metadata"), decode("guestinfo.userdata")}
}

func (g *guest) power(on bool, boot fakecloud.BootFunc) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case boot == nil:
	case g.machine == nil && on:
		var metadata struct {
			Key string `json:"public-keys-data"`
		}
		_ = json.Unmarshal(g.seed.Metadata, &metadata) // there is none without cloud-init
		g.machine, g.address, err = boot(fakecloud.Spec{Name: g.name, Arch: "amd64", Keys: []string{metadata.Key}, UserData: g.seed.UserData})
	case g.machine == nil:
	case on:
		err = g.machine.Boot()
	default:
		g.machine.Stop()
	}
	return err
}

// report does as VMware Tools does, which also lists link-local addresses and the guest's own bridges.
func (g *guest) report(vm *simulator.VirtualMachine, on bool) {
	vm.Guest.ToolsRunningStatus, vm.Guest.Net = string(types.VirtualMachineToolsRunningStatusGuestToolsNotRunning), nil
	if !on {
		return
	}
	vm.Guest.ToolsRunningStatus = string(types.VirtualMachineToolsRunningStatusGuestToolsRunning)
	vm.Guest.Net = []types.GuestNicInfo{{DeviceConfigId: -1, MacAddress: "02:42:00:00:00:01", IpAddress: []string{fakecloud.PublicRange + "1"}}}
	devices := object.VirtualDeviceList(slices.Clone(vm.Config.Hardware.Device)).SelectByType((*types.VirtualEthernetCard)(nil))
	for _, device := range devices {
		adapter := device.(types.BaseVirtualEthernetCard).GetVirtualEthernetCard()
		addresses := []string{"fe80::1"}
		if *adapter.UnitNumber == 7 { // the first
			addresses = append(addresses, g.address)
		}
		vm.Guest.Net = append(vm.Guest.Net, types.GuestNicInfo{DeviceConfigId: adapter.Key, MacAddress: adapter.MacAddress, IpAddress: addresses, Connected: true})
	}
}

func (f *Fake) closeGuests() {
	for _, g := range f.guests {
		if g.machine != nil {
			g.machine.Close()
		}
	}
}
