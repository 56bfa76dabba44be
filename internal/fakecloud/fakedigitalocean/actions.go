package fakedigitalocean

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

const inProgress = "in-progress"

type action struct {
	id           int
	kind, status string
	started      time.Time
	// stuck is a create that never ends, and so lets a delete through.
	stuck bool
}

func (a *action) object() object {
	return object{"id": a.id, "type": a.kind, "status": a.status, "started_at": a.started.Format(time.RFC3339), "resource_type": "droplet"}
}

func (d *droplet) pending() *action {
	return fakecloud.Find(d.actions, func(a *action) bool { return a.status == inProgress })
}

func (f *Fake) begin(d *droplet, kind string) *action {
	begun := &action{id: f.newNumber(), kind: kind, status: inProgress, started: fakecloud.Now()}
	d.actions = slices.Insert(d.actions, 0, begun)
	return begun
}

func (f *Fake) listActions(c call, d *droplet) {
	list(c, "actions", d.actions, nil, (*action).object)
}

// free refuses a request while the droplet has an event under way.
func (c call) free(d *droplet) bool {
	if d.pending() == nil && d.refusals == 0 {
		return true
	}
	d.refusals = max(d.refusals-1, 0)
	c.unprocessable("Droplet already has a pending event.")
	return false
}

func (f *Fake) act(c call, d *droplet) {
	var request struct {
		Type string `json:"type"`
	}
	if !c.read(&request) || !c.free(d) {
		return
	}
	if (request.Type == "power_on") != (d.status == "off") {
		c.unprocessable("Droplet is already in that state.")
		return
	}
	begun := f.begin(d, request.Type)
	switch {
	case request.Type == "shutdown" && d.ignoresShutdown:
		begun.started = begun.started.Add(-5 * time.Minute) // as if it had been tried for that long
		f.Later(2, func() { begun.status = "completed" })
	case request.Type == "shutdown" || request.Type == "power_off":
		d.machine.Stop()
		f.Later(2, func() { begun.status, d.status = "completed", "off" })
	default:
		d.machine.Stop()
		f.start(d, begun, 2)
	}
	c.reply(http.StatusCreated, object{"action": begun.object()})
}

// start ends an action once the machine is up. A new droplet is active a step before it has addresses.
func (f *Fake) start(d *droplet, cause *action, steps int) {
	spec := fakecloud.Spec{Name: d.Name, Arch: "amd64", Keys: d.keys, UserData: []byte(d.UserData), Dead: f.FateOf(d.Name) == fakecloud.NeverAnswers}
	d.machine.Start(spec, steps, func(guest string) {
		if cause.status, d.status = "completed", "active"; d.private != "" {
			return
		}
		f.Later(min(steps, 1), func() {
			if d.private = cmp.Or(guest, f.Lease(fakecloud.PrivateRange)); *cmp.Or(d.Public, new(true)) {
				d.public = cmp.Or(guest, f.Lease(fakecloud.PublicRange))
			}
		})
	})
}

func (f *Fake) deleteDroplet(c call, d *droplet) {
	if pending := d.pending(); pending != nil && pending.stuck {
		pending.status = "errored"
	}
	if c.free(d) {
		f.begin(d, "destroy")
		d.machine.Close()
		f.Later(2, func() { f.remove(d) })
		c.reply(http.StatusNoContent, nil)
	}
}

// remove leaves volumes and reserved addresses behind, and the volumes stay attached for a while.
func (f *Fake) remove(d *droplet) {
	d.machine.Close()
	fakecloud.Remove(&f.droplets, d)
	f.Release(d.public)
	f.Release(d.private)
	for _, w := range f.firewalls {
		fakecloud.Remove(&w.Droplets, d.id)
	}
	for _, ip := range f.reserved {
		if ip.droplet == d {
			ip.droplet = nil
		}
	}
	for _, v := range d.volumes {
		f.Later(2, func() { v.droplet = nil })
	}
}
