package fakedigitalocean

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

func (f *Fake) getAccount(c call) {
	c.reply(http.StatusOK, object{"account": object{
		"uuid": "05e20000-0000-4000-8000-000000000001", "status": "active", "droplet_limit": 100, "team": object{"uuid": Team, "name": "Fleet"},
	}})
}

// Foreign describes a droplet that was there before Natron. The zero value runs in nyc1.
type Foreign struct {
	Name, Region string
	// Keys and UserData are what its machine is given.
	Keys     []string
	UserData []byte
	// Stopped leaves it off. Terminating leaves it on its way out until Vanish is called.
	Stopped, Terminating bool
	// Volume and ReservedIP are extras that it holds. GPU keeps it out of ordinary listings.
	Volume, ReservedIP, GPU bool
}

// AddServer returns the id of a new droplet. With Options.Boot, it is new until its machine is up.
func (f *Fake) AddServer(foreign Foreign) (id string) {
	f.Locked(func() {
		request := dropletRequest{Name: foreign.Name, Region: cmp.Or(foreign.Region, "nyc1"), Size: "s-1vcpu-1gb", Image: []byte("105"), UserData: string(foreign.UserData)}
		if foreign.GPU {
			request.Size = gpuSize
		}
		d, problem := f.newDroplet(request)
		if problem != "" {
			f.tb.Fatalf("adding the droplet %s: %s", foreign.Name, problem)
		}
		id, d.known, d.listed, d.keys = strconv.Itoa(d.id), true, true, foreign.Keys
		if foreign.Volume {
			v := &volume{Name: "data-" + id, Region: d.Region, GB: 10, id: f.newUUID(), droplet: d}
			f.volumes, d.volumes = append(f.volumes, v), append(d.volumes, v)
		}
		if foreign.ReservedIP {
			f.reserved = append(f.reserved, &reservedIP{f.Lease(fakecloud.PublicRange), d})
		}
		switch {
		case foreign.Terminating:
			d.status = "archive"
			f.begin(d, "destroy")
		case foreign.Stopped:
			d.status = "off"
		default:
			f.start(d, f.begin(d, "create"), 0)
		}
	})
	return id
}

func (f *Fake) withDroplet(id string, change func(*droplet)) {
	f.Locked(func() { change(fakecloud.Find(f.droplets, func(d *droplet) bool { return strconv.Itoa(d.id) == id })) })
}

// Vanish ends a droplet at once.
func (f *Fake) Vanish(id string) { f.withDroplet(id, f.remove) }

// PendEvent answers a droplet's next few deletes or actions with "pending event". No action shows why.
func (f *Fake) PendEvent(id string, refusals int) {
	f.withDroplet(id, func(d *droplet) { d.refusals = refusals })
}

// IgnoreShutdown makes a droplet stay on until its power is cut.
func (f *Fake) IgnoreShutdown(id string) {
	f.withDroplet(id, func(d *droplet) { d.ignoresShutdown = true })
}

// AddKey returns the id of a new SSH key of the account.
func (f *Fake) AddKey(name, authorizedKey string) (id string) {
	f.Locked(func() {
		added, problem := f.newKey(name, authorizedKey)
		if problem != "" {
			f.tb.Fatalf("adding the key %s: %s", name, problem)
		}
		id = strconv.Itoa(added.id)
	})
	return id
}

// AddSnapshot returns the id of a new private image that needs a disk of 25 GB.
func (f *Fake) AddSnapshot(name string, regions ...string) (id string) {
	f.Locked(func() {
		added := &image{id: f.newNumber(), distribution: "Ubuntu", name: name, diskGB: 25, regions: regions}
		f.images, id = append(f.images, added), strconv.Itoa(added.id)
	})
	return id
}

// AddFirewall returns the id of a new firewall that accepts some TCP ports, and covers the droplets with some tags.
func (f *Fake) AddFirewall(name, ports string, tags ...string) (id string) {
	f.Locked(func() {
		rule := object{"protocol": "tcp", "ports": ports, "sources": object{"addresses": []string{"0.0.0.0/0"}}}
		id = f.newUUID()
		f.firewalls = append(f.firewalls, &firewall{Name: name, Inbound: []object{rule}, Tags: tags, id: id, status: "succeeded"})
	})
	return id
}

// FirewallsOf returns the ids of the firewalls that a droplet has been added to.
func (f *Fake) FirewallsOf(id string) (ids []string) {
	f.withDroplet(id, func(d *droplet) {
		for _, w := range f.firewalls {
			if slices.Contains(w.Droplets, d.id) {
				ids = append(ids, w.id)
			}
		}
	})
	return ids
}
