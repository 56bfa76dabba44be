// Package vsphere is the driver for virtual machines in a vCenter, which Salt calls vmware.
//
// A machine is a clone whose instance UUID is made of its owner's two ids, so that it can be found
// whatever became of the request. Marks count only on the VM with that UUID: a copy that someone
// makes of it inherits them, and is not Natron's. No disk is deleted but those that came with the
// clone. User data is in guestinfo from just before the first start until the guest has an address.
//
// vCenter does each change as a task. A method starts one and returns ErrBusy, and a later call
// reports how it ended.
package vsphere

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/value"
)

// Kind describes the driver. Drivers opened from one Kind share one login for each account.
func Kind() cloud.Kind {
	shared := &sessions{byAccount: map[account]*session{}}
	return cloud.Kind{
		Name:     "vmware",
		Settings: slices.Concat(value.Names(providerSettings{}), value.Names(machineSettings{}), refusedNames()),
		// A request that lost its answer may still be on its way to becoming a task.
		ListingLag: 15 * time.Second,
		Open: func(provider *value.Map, env cloud.Environment) (cloud.Driver, error) {
			s, err := shared.open(provider, env)
			if err != nil {
				return nil, err
			}
			return &driver{session: s, tasks: map[string]task{}, shutdowns: map[string]time.Time{}}, nil
		},
	}
}

type reference = types.ManagedObjectReference

type driver struct {
	*session

	mu sync.Mutex
	// tasks has, by machine id, the task that this driver started and has not seen end.
	tasks map[string]task
	// shutdowns has, by machine id, when this driver asked the guest to shut down.
	shutdowns map[string]time.Time
}

var _ cloud.Vendor = (*driver)(nil)

// Account returns the vCenter's own UUID.
func (d *driver) Account(ctx context.Context) (string, error) {
	current, err := d.login(ctx)
	if err != nil {
		return "", err
	}
	return current.content.About.InstanceUuid, nil
}

// inventory returns the names and places of everything in the vCenter, as of a few seconds ago.
func (d *driver) inventory(ctx context.Context) (inventory, error) {
	return d.inventories.Get(ctx, "", func() (inventory, error) {
		return d.retrieveAll(ctx, "reading the inventory", everythingBelow(), wantNames(),
			want("Datacenter", "vmFolder"), want("Datastore", freeSpaceProperty, accessibleProperty, maintenanceProperty))
	})
}

// APIURL implements cloud.Remote.
func (d *driver) APIURL(context.Context) (string, error) { return d.endpoint.String(), nil }
