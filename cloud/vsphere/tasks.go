package vsphere

import (
	"context"
	"errors"
	"strings"

	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
)

const (
	cloning    = "cloning the VM"
	destroying = "deleting the VM"
)

// task is work that a vCenter has been asked for.
type task struct {
	ref  reference
	what string
}

// start asks for a task on a machine's behalf, and returns ErrBusy if that worked.
func (d *driver) start(ctx context.Context, id, what string, request func(*login) (reference, error)) error {
	t := task{what: what}
	err := d.send(ctx, what, func(l *login) (err error) {
		t.ref, err = request(l)
		return err
	})
	if err != nil {
		return err
	}
	d.remember(id, t)
	return cloud.Progress{What: what}
}

func (d *driver) remember(id string, t task) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tasks[id] = t
}

// settle reports on the task last started for a machine: ErrBusy while it runs, and then, once, the
// task and how it ended. With no such task it returns nothing.
func (d *driver) settle(ctx context.Context, id string) (ended task, err error) {
	d.mu.Lock()
	t := d.tasks[id]
	d.mu.Unlock()
	if t.what == "" {
		return task{}, nil
	}
	found, err := d.retrieve(ctx, t.what, t.ref, nil, want("Task", "info"))
	// A vCenter forgets a task some minutes after its end, and all of them when it restarts.
	if err != nil && !errors.Is(err, cloud.ErrGone) {
		return task{}, err
	}
	info := property[types.TaskInfo](found[t.ref.Value], "info")
	if underWay(info) {
		return task{}, progressOf(t.what, info)
	}
	d.remember(id, task{})
	return t, d.failureOf(t.what, info)
}

func underWay(info types.TaskInfo) bool {
	return info.State == types.TaskInfoStateQueued || info.State == types.TaskInfoStateRunning
}

func progressOf(what string, info types.TaskInfo) error {
	return cloud.Progress{What: what, Percent: int(info.Progress)}
}

func (d *driver) failureOf(what string, info types.TaskInfo) error {
	if info.Error == nil {
		return nil
	}
	return d.refused(what, soap.WrapVimFault(info.Error.Fault), info.Error.LocalizedMessage)
}

// forClone labels a request with the machine's id, which the vCenter shows as the task's activation id.
func forClone(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, types.ID{}, "natron-"+id)
}

// clones is what the vCenter's recent tasks say about one machine. A task outlives the worker that started it.
type clones struct {
	// running and failed are the machine's own, or have no state.
	running, failed types.TaskInfo
	// busy is whether any clone is under way, whoever asked for it.
	busy bool
}

func (d *driver) clonesOf(ctx context.Context, id string) (c clones, err error) {
	current, err := d.login(ctx)
	if err != nil {
		return c, err
	}
	recent, err := d.retrieve(ctx, "listing the tasks", *current.content.TaskManager, []link{{"TaskManager", "recentTask"}},
		want("TaskManager", "maxCollector"), want("Task", "info"))
	for _, o := range recent {
		info := property[types.TaskInfo](o, "info")
		if info.DescriptionId != "VirtualMachine.clone" {
			continue
		}
		c.busy = c.busy || underWay(info)
		switch own := strings.Contains(info.ActivationId, id); {
		case own && underWay(info):
			c.running = info
		case own && info.Error != nil && !info.QueueTime.Before(c.failed.QueueTime):
			c.failed = info
		}
	}
	return c, err
}

// taskAnswer is what every method that starts a task returns, each under a name of its own.
type taskAnswer = struct {
	Returnval reference `xml:"returnval" json:"returnval"`
}

func taskOf[A ~taskAnswer](answer *A, err error) (reference, error) {
	if err != nil {
		return reference{}, err
	}
	return taskAnswer(*answer).Returnval, nil
}
