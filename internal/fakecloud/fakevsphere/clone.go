package fakevsphere

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/task"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// tick is how often the fake's own work looks at the state of things.
const tick = 5 * time.Millisecond

// Clones says how the clones that are under way, and those to come, behave.
type Clones struct {
	// Hold keeps them running, at Percent.
	Hold    bool
	Percent int32
	// Fault makes them end in failure.
	Fault types.BaseMethodFault
	// Anonymous leaves the request's operation id off the task, as the simulator itself does.
	Anonymous bool
}

type cloning struct {
	Clones
	requests []types.CloneVM_Task
	// names are taken from the start of a clone, as in a vCenter.
	names map[string]bool
}

// SetClones takes effect at once.
func (f *Fake) SetClones(clones Clones) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cloning.Clones = clones
}

// CloneRequests returns the clones that have been asked for, in order.
func (f *Fake) CloneRequests() []types.CloneVM_Task {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.cloning.requests
}

// cloner takes the place of the template as the receiver of CloneVM_Task.
type cloner struct {
	// The simulator takes only objects that embed one of its kinds.
	mo.View
	fake *Fake
}

func clonerRef() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "Cloner", Value: "cloner"}
}

func (c *cloner) CloneVMTask(ctx *simulator.Context, request *types.CloneVM_Task) soap.HasFault {
	f := c.fake
	f.mu.Lock()
	f.cloning.requests = append(f.cloning.requests, *request)
	name, anonymous := request.Folder.Value+"/"+request.Name, f.cloning.Anonymous
	taken := f.cloning.names[name]
	f.cloning.names[name] = true
	// A task locks its entity, so each gets one of its own.
	entity := types.ManagedObjectReference{Type: "VirtualMachine", Value: fmt.Sprint("clone-", len(f.cloning.requests))}
	f.mu.Unlock()
	f.working.Add(1)
	clone := simulator.CreateTask(entity, "clone", func(t *simulator.Task) (types.AnyType, types.BaseMethodFault) {
		defer f.working.Done()
		if taken {
			return nil, &types.DuplicateName{Name: request.Name, Object: request.Folder}
		}
		defer func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			delete(f.cloning.names, name)
		}()
		if fault := f.hold(t); fault != nil {
			return nil, fault
		}
		made, err := f.clone(*request)
		if failed, ok := errors.AsType[task.Error](err); ok {
			return nil, failed.Fault()
		} else if err != nil {
			return nil, &types.SystemError{Reason: err.Error()}
		}
		return made, nil
	})
	if clone.Info.Cancelable = true; !anonymous {
		clone.Info.ActivationId = ctx.Header.ID
	}
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: clone.Run(ctx)}}
}

func (f *Fake) hold(t *simulator.Task) types.BaseMethodFault {
	for ; ; time.Sleep(tick) {
		f.mu.Lock()
		clones := f.cloning.Clones
		f.mu.Unlock()
		cancelled := f.ending.Err() != nil
		f.locked(t.Self, func() { t.Info.Progress, cancelled = clones.Percent, cancelled || t.Info.Cancelled })
		switch {
		case cancelled:
			return new(types.RequestCanceled)
		case !clones.Hold:
			return clones.Fault
		}
	}
}

// clone configures the copy in a second step, since the simulator's clone drops most of the
// configuration and hides the errors of the rest. The UUID and the marks come last, with that step.
func (f *Fake) clone(request types.CloneVM_Task) (made types.ManagedObjectReference, err error) {
	spec, config := request.Spec, *cmp.Or(request.Spec.Config, new(types.VirtualMachineConfigSpec))
	spec.Config, spec.Customization = nil, nil
	folder := object.NewFolder(f.Admin.Client, request.Folder)
	cloned, err := object.NewVirtualMachine(f.Admin.Client, request.This).Clone(f.ending, folder, request.Name, spec)
	if err != nil {
		return made, err
	}
	info, err := cloned.WaitForResult(f.ending)
	if err != nil {
		return made, err
	}
	vm := object.NewVirtualMachine(f.Admin.Client, info.Result.(types.ManagedObjectReference))
	devices, err := vm.Device(f.ending)
	if err != nil {
		return made, err
	}
	for _, change := range config.DeviceChange {
		// An edit names the template's file, and means the copy's.
		if disk, ok := change.GetVirtualDeviceConfigSpec().Device.(*types.VirtualDisk); ok && disk.Key > 0 {
			own := devices.FindByKey(disk.Key).GetVirtualDevice().Backing.(*types.VirtualDiskFlatVer2BackingInfo)
			own.DiskMode, disk.Backing = disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo).DiskMode, own
		}
	}
	configured, err := vm.Reconfigure(f.ending, config)
	if err != nil {
		return made, err
	}
	return vm.Reference(), configured.Wait(f.ending)
}
