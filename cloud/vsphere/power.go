package vsphere

import (
	"context"
	"errors"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// shutdownGrace is how long a system has to shut down before its power is cut.
const shutdownGrace = time.Minute

// Power returns ErrBusy until a start or a stop is complete. A reboot happens inside the guest, and the VM stays on.
func (d *driver) Power(ctx context.Context, server *pb.Resource, power pb.Power) error {
	if _, err := d.settle(ctx, server.GetId()); err != nil {
		return err
	}
	v, err := d.find(ctx, server.GetId())
	switch {
	case err != nil:
		return err
	case power == pb.Power_POWER_STOP:
		return translate.AskAgain(d.stop(ctx, v))
	case power == pb.Power_POWER_START && v.on():
		return nil
	case power == pb.Power_POWER_START:
		return d.powerOn(ctx, v)
	case !v.on():
		return errors.New("the VM is off, so it cannot reboot; start it")
	case !v.toolsRun():
		return errors.New("a reboot needs VMware Tools, which is not running in the VM; stop it and start it")
	}
	return d.send(ctx, "rebooting the VM", func(l *login) error {
		_, err := methods.RebootGuest(ctx, l, &types.RebootGuest{This: v.ref})
		return err
	})
}

// stop asks the system to shut down, and cuts the power if it cannot be asked or does not do so.
func (d *driver) stop(ctx context.Context, v vm) error {
	d.mu.Lock()
	asked, waiting := d.shutdowns[v.id()]
	if !v.on() {
		delete(d.shutdowns, v.id())
	}
	d.mu.Unlock()
	switch {
	case !v.on():
		return nil
	case waiting && time.Since(asked) >= shutdownGrace, !waiting && !v.toolsRun():
		return d.powerOff(ctx, v)
	case !waiting:
		err := d.send(ctx, "shutting the VM down", func(l *login) error {
			_, err := methods.ShutdownGuest(ctx, l, &types.ShutdownGuest{This: v.ref})
			return err
		})
		if err != nil {
			return err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.shutdowns[v.id()] = time.Now()
	}
	return translate.Busyf("waiting for the VM to shut down")
}

// change starts a task on a VM. Each caller looks before it acts, so a lost answer only asks for another call.
func (d *driver) change(ctx context.Context, v vm, what string, request func(*login) (reference, error)) error {
	return translate.AskAgain(d.start(ctx, v.id(), what, request))
}

func (d *driver) powerOn(ctx context.Context, v vm) error {
	return d.change(ctx, v, "starting the VM", func(l *login) (reference, error) {
		return taskOf(methods.PowerOnVM_Task(ctx, l, &types.PowerOnVM_Task{This: v.ref}))
	})
}

func (d *driver) powerOff(ctx context.Context, v vm) error {
	return d.change(ctx, v, "powering the VM off", func(l *login) (reference, error) {
		return taskOf(methods.PowerOffVM_Task(ctx, l, &types.PowerOffVM_Task{This: v.ref}))
	})
}

func (d *driver) reconfigure(ctx context.Context, v vm, what string, spec types.VirtualMachineConfigSpec) error {
	return d.change(ctx, v, what, func(l *login) (reference, error) {
		return taskOf(methods.ReconfigVM_Task(ctx, l, &types.ReconfigVM_Task{This: v.ref, Spec: spec}))
	})
}
