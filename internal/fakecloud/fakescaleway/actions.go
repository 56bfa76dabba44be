package fakescaleway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

func (s *server) allowedActions() []string {
	switch s.state {
	case "running":
		return []string{"poweroff", "terminate", "reboot", "stop_in_place", "backup"}
	case "stopped":
		return []string{"poweron", "backup"}
	case "stopped in place":
		return []string{"poweron", "poweroff", "terminate", "reboot", "backup"}
	}
	return []string{"stop_in_place", "backup"}
}

func (c call) wrongState(s *server) {
	c.reply(http.StatusBadRequest, object{"type": "invalid_request_error", "message": "not possible while the server is " + s.state})
}

func (f *Fake) act(c call, s *server) {
	var request struct {
		Action string `json:"action"`
	}
	if !c.read(&request) {
		return
	}
	if !slices.Contains(s.allowedActions(), request.Action) || s.detail == "terminating" || (s.protected && request.Action == "terminate") {
		c.wrongState(s)
		return
	}
	switch request.Action {
	case "poweron":
		f.start(s, "allocating node")
	case "reboot":
		f.stop(s, "rebooting", 1, func() { f.start(s, "rebooting") })
	case "stop_in_place":
		f.stop(s, "stopping in place", 1, func() { s.state, s.detail = "stopped in place", "stopped in place" })
	case "poweroff":
		f.stop(s, "stopping", 2, func() { f.halt(s) })
	case "terminate":
		f.stop(s, "terminating", 2, func() { f.remove(s, true) })
	}
	c.reply(http.StatusAccepted, object{"task": object{"id": f.newID(), "status": "pending", "zone": s.zone, "started_at": timestamp()}})
}

// begin enters a passing state. It returns a test of whether no other action has come since.
func (s *server) begin(state, detail string) (current func() bool) {
	s.state, s.detail = state, detail
	s.epoch++
	epoch := s.epoch
	return func() bool { return s.epoch == epoch }
}

func (f *Fake) stop(s *server, detail string, steps int, then func()) {
	current := s.begin("stopping", detail)
	s.machine.Stop()
	f.Later(steps, func() {
		if current() {
			then()
		}
	})
}

func (f *Fake) halt(s *server) {
	if s.dynamicIP != nil {
		f.Release(s.dynamicIP.address)
	}
	s.state, s.detail, s.dynamicIP = "stopped", "", nil
}

func (f *Fake) start(s *server, detail string) {
	current := s.begin("starting", detail)
	switch fate := f.FateOf(s.name); {
	case fate == fakecloud.StaysStarting:
	case fate == fakecloud.FallsBack || s.size.outOfStock:
		f.Later(2, func() {
			if current() {
				f.halt(s)
			}
		})
	default:
		s.machine.Start(f.specOf(s), 2, func(address string) {
			if current() {
				f.run(s, address)
			}
		})
	}
}

func (f *Fake) specOf(s *server) fakecloud.Spec {
	spec := fakecloud.Spec{
		Name: s.name, Arch: strings.Replace(s.size.arch, x86, "amd64", 1), Keys: slices.Clone(f.keys), UserData: s.userData,
		Dead: !s.volumes["0"].bootable || f.FateOf(s.name) == fakecloud.NeverAnswers || (len(s.nics) == 0 && !s.group.admitsSSH()),
	}
	for _, tag := range s.tags {
		if key, ok := strings.CutPrefix(tag, "AUTHORIZED_KEY="); ok {
			spec.Keys = append(spec.Keys, strings.ReplaceAll(key, "_", " "))
		}
	}
	return spec
}

// run gives a guest's address, if there is one, to the public IPv4 address and the private ones.
func (f *Fake) run(s *server, guest string) {
	s.state, s.detail = "running", "booting kernel"
	if flexible := fakecloud.Find(s.ips, func(i *ip) bool { return !i.v6 }); flexible != nil {
		flexible.address = cmp.Or(guest, flexible.address)
	} else if s.wantsIP && s.dynamicIP == nil {
		s.dynamicIP = &ip{place: place{id: f.newID()}, address: cmp.Or(guest, f.Lease(fakecloud.PublicRange)), dynamic: true}
	}
	for _, n := range s.nics {
		n.address = cmp.Or(guest, n.address)
	}
}

func (f *Fake) deleteServer(c call, s *server) {
	if s.state != "stopped" || s.protected {
		c.wrongState(s)
		return
	}
	f.remove(s, false)
	c.reply(http.StatusNoContent, nil)
}

// remove leaves addresses and block volumes behind, and the latter stay in use for a while.
func (f *Fake) remove(s *server, withLocalVolumes bool) {
	f.halt(s)
	s.machine.Close()
	fakecloud.Remove(&f.servers, s)
	for _, address := range s.ips {
		address.server = nil
	}
	for _, n := range s.nics {
		f.Release(n.address)
	}
	for _, v := range s.volumes {
		switch {
		case v.storage == sbs:
			f.Later(2, func() { v.server, v.status = nil, "available" })
		case withLocalVolumes:
			fakecloud.Remove(&f.volumes, v)
		default:
			v.server = nil
		}
	}
}
