package fakescaleway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

type ip struct {
	place
	// address is, for IPv6, the start of a /64.
	address     string
	v6, dynamic bool
	server      *server
}

func (i *ip) state() string {
	if i.server == nil {
		return "detached"
	}
	return "attached"
}

func (i *ip) object() object {
	described := i.fields(object{"type": "routed_ipv4", "address": i.address, "prefix": nil, "state": i.state(), "server": summaryOf(i.server)})
	if i.v6 {
		described["type"], described["address"], described["prefix"] = "routed_ipv6", nil, i.address+"/64"
	}
	return described
}

func (i *ip) inServer() object {
	described := object{"id": i.id, "address": i.address, "family": "inet", "netmask": "32", "dynamic": i.dynamic, "state": "attached", "tags": fakecloud.List(i.tags)}
	if i.v6 {
		described["address"], described["family"], described["netmask"] = i.address+"1", "inet6", "64"
	}
	return described
}

func (f *Fake) newIP(at place, v6 bool) *ip {
	address := &ip{place: at, v6: v6, address: fmt.Sprintf("2001:db8:%x::", f.serial%0x10000)}
	if !v6 {
		address.address = f.Lease(fakecloud.PublicRange)
	}
	f.ips = append(f.ips, address)
	return address
}

func (f *Fake) createIP(c call) {
	var request struct {
		Project string   `json:"project"`
		Type    string   `json:"type"`
		Tags    []string `json:"tags"`
	}
	if c.read(&request) && c.hasProject(request.Project) {
		address := f.newIP(f.newPlace("", c.zone(), request.Project, request.Tags), request.Type == "routed_ipv6")
		c.reply(http.StatusCreated, object{"ip": address.object()})
	}
}

func (f *Fake) onIP(handle func(call, *ip)) func(call) {
	return on(&f.ips, "instance_ip", func(c call, i *ip) bool { return c.names(i.place) || c.r.PathValue("id") == i.address }, handle)
}

func (f *Fake) getIP(c call, i *ip) { c.reply(http.StatusOK, object{"ip": i.object()}) }

func (f *Fake) listIPs(c call) {
	list(c, "ips", f.ips, func(i *ip) bool {
		return c.selects(i.place) && (c.query("type") == "" || c.query("type") == i.object()["type"])
	}, (*ip).object)
}

// deleteIP does not mind that the address is in use.
func (f *Fake) deleteIP(c call, i *ip) {
	if i.server != nil {
		fakecloud.Remove(&i.server.ips, i)
	}
	fakecloud.Remove(&f.ips, i)
	f.Release(i.address)
	c.reply(http.StatusNoContent, nil)
}

type nic struct {
	id, network, address string
	server               *server
}

func (n *nic) object() object {
	return object{"id": n.id, "server_id": n.server.id, "private_network_id": n.network, "state": "available"}
}

func (f *Fake) listNetworks(c call) {
	list(c, "private_networks", f.networks,
		func(n *place) bool { return n.zone == c.r.PathValue("region") },
		func(n *place) object {
			return object{"id": n.id, "name": n.name, "region": n.zone, "project_id": n.project}
		})
}

func (f *Fake) createNIC(c call, s *server) {
	var request struct {
		Network string `json:"private_network_id"`
	}
	switch {
	case !c.read(&request):
	case !slices.ContainsFunc(f.networks, func(n *place) bool { return n.id == request.Network && strings.HasPrefix(s.zone, n.zone) }):
		c.notFound("private_network", request.Network)
	case slices.ContainsFunc(s.nics, func(n *nic) bool { return n.network == request.Network }):
		c.invalid("private_network_id", "the server is in this network already")
	default:
		made := &nic{f.newID(), request.Network, f.Lease(fakecloud.PrivateRange), s}
		s.nics = append(s.nics, made)
		c.reply(http.StatusCreated, object{"private_nic": made.object()})
	}
}

func (f *Fake) listPrivateIPs(c call) {
	var nics []*nic
	for _, s := range f.servers {
		if strings.HasPrefix(s.zone, c.r.PathValue("region")) {
			nics = append(nics, s.nics...)
		}
	}
	list(c, "ips", nics,
		func(n *nic) bool { return c.query("resource_id") == "" || c.query("resource_id") == n.id },
		func(n *nic) object {
			return object{"id": n.id + "0", "address": n.address + "/24", "resource": object{"type": "instance_private_nic", "id": n.id}}
		})
}
