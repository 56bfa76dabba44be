// Package fakescaleway is a stateful fake of the parts of Scaleway's API that Natron uses.
//
// Shapes and state changes follow Scaleway's own recordings, against which the tests replay it.
// No recording shows a refusal, a snapshot or a private network: those follow the SDK's source.
package fakescaleway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

// The one account. Its first project has the organization's id, as at Scaleway.
const (
	Token     = "5ec2e700-fa4e-4000-8000-00000000f00d"
	AccessKey = "SCWFAKEFAKEFAKEFAKE0"
	Project   = "0a9a0000-0000-4000-8000-000000000001"
)

type object = fakecloud.Object

// Fake is a running fake. Its catalogue is in catalogue.go.
type Fake struct {
	*fakecloud.Cloud

	routes    *http.ServeMux
	serial    int
	images    []*image
	snapshots []*volume
	servers   []*server
	volumes   []*volume
	ips       []*ip
	groups    []*group
	networks  []*place
	keys      []string
}

// place is what every resource has.
type place struct {
	id, name, zone, project string
	tags                    []string
}

// Start runs a fake until the test ends.
func Start(tb testing.TB, options fakecloud.Options) *Fake {
	f := &Fake{routes: http.NewServeMux()}
	f.stockImages()
	f.defaultGroup("fr-par-1", Project)
	f.route()
	f.Cloud = fakecloud.Start(tb, options, provider{f})
	return f
}

// Provider returns the YAML settings of a provider that uses the fake, on one line.
func (f *Fake) Provider() string {
	return fmt.Sprintf("{driver: scaleway, api_root: %q, token: %s, api_rate_limit: 10000}", f.URL, Token)
}

func (f *Fake) route() {
	const instance, block = "/instance/v1/zones/{zone}", "/block/v1/zones/{zone}"
	for pattern, handle := range map[string]func(call){
		"GET " + instance + "/products/servers":               f.listSizes,
		"GET " + instance + "/products/servers/availability":  f.listStock,
		"GET /marketplace/v2/images":                          f.listLabels,
		"GET /marketplace/v2/local-images":                    f.listLocalImages,
		"GET " + instance + "/images":                         f.listImages,
		"GET " + instance + "/images/{id}":                    f.getImage,
		"GET " + instance + "/snapshots":                      f.listLocalSnapshots,
		"GET " + block + "/snapshots":                         f.listBlockSnapshots,
		"GET " + instance + "/servers":                        f.listServers,
		"POST " + instance + "/servers":                       f.createServer,
		"GET " + instance + "/servers/{id}":                   f.onServer(f.getServer),
		"DELETE " + instance + "/servers/{id}":                f.onServer(f.deleteServer),
		"POST " + instance + "/servers/{id}/action":           f.onServer(f.act),
		"POST " + instance + "/servers/{id}/private_nics":     f.onServer(f.createNIC),
		"PATCH " + instance + "/servers/{id}/user_data/{key}": f.onServer(f.setUserData),
		"GET " + instance + "/volumes":                        f.listVolumes(local),
		"GET " + instance + "/volumes/{id}":                   f.onVolume(local, f.getVolume),
		"PATCH " + instance + "/volumes/{id}":                 f.onVolume(local, f.updateVolume),
		"DELETE " + instance + "/volumes/{id}":                f.onVolume(local, f.deleteVolume),
		"GET " + block + "/volumes":                           f.listVolumes(sbs),
		"POST " + block + "/volumes":                          f.createBlockVolume,
		"GET " + block + "/volumes/{id}":                      f.onVolume(sbs, f.getVolume),
		"PATCH " + block + "/volumes/{id}":                    f.onVolume(sbs, f.updateVolume),
		"DELETE " + block + "/volumes/{id}":                   f.onVolume(sbs, f.deleteVolume),
		"GET " + instance + "/ips":                            f.listIPs,
		"POST " + instance + "/ips":                           f.createIP,
		"GET " + instance + "/ips/{id}":                       f.onIP(f.getIP),
		"DELETE " + instance + "/ips/{id}":                    f.onIP(f.deleteIP),
		"GET " + instance + "/security_groups":                f.listGroups,
		"POST " + instance + "/security_groups":               f.createGroup,
		"GET " + instance + "/security_groups/{id}":           f.onGroup(f.getGroup),
		"DELETE " + instance + "/security_groups/{id}":        f.onGroup(f.deleteGroup),
		"GET " + instance + "/security_groups/{id}/rules":     f.onGroup(f.listRules),
		"PUT " + instance + "/security_groups/{id}/rules":     f.onGroup(f.setRules),
		"GET /vpc/v2/regions/{region}/private-networks":       f.listNetworks,
		"GET /ipam/v1/regions/{region}/ips":                   f.listPrivateIPs,
		"GET /iam/v1alpha1/api-keys/{id}":                     f.getAPIKey,
		"GET /iam/v1alpha1/ssh-keys":                          f.listKeys,
	} {
		f.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handle(call{w, r, r.URL.Query(), f.Cloud}) })
	}
}

// provider keeps the methods that only fakecloud calls out of Fake's own.
type provider struct{ *Fake }

func (p provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	open := strings.HasPrefix(r.URL.Path, "/marketplace/") || strings.Contains(r.URL.Path, "/products/")
	if !open && r.Header.Get("X-Auth-Token") != Token {
		fakecloud.Reply(w, http.StatusUnauthorized, object{
			"type": "denied_authentication", "message": "authentication is denied", "method": "api_key", "reason": "not_found",
		})
		return
	}
	p.routes.ServeHTTP(w, r)
}

// Refuse sends no body and no Retry-After, as the real gateway may not.
func (provider) Refuse(w http.ResponseWriter, status int) { w.WriteHeader(status) }

func (p provider) Items() (items []fakecloud.Item) {
	add := func(kind fakecloud.Kind, at place, state string, machine *fakecloud.Machine) {
		items = append(items, fakecloud.Item{Kind: kind, ID: at.id, Name: at.name, Zone: at.zone, State: state, Tags: slices.Clone(at.tags), Machine: machine})
	}
	for _, s := range p.servers {
		add(fakecloud.Server, s.place, s.state, s.machine)
	}
	for _, v := range p.volumes {
		add(fakecloud.Volume, v.place, v.status, nil)
	}
	for _, i := range p.ips {
		add(fakecloud.Address, i.place, i.state(), nil)
	}
	for _, g := range p.groups {
		if !g.isDefault {
			add(fakecloud.Firewall, g.place, "available", nil)
		}
	}
	return items
}

func (f *Fake) newID() string {
	f.serial++
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", f.serial, f.serial)
}

func (f *Fake) newPlace(name, zone, project string, tags []string) place {
	return place{f.newID(), name, zone, project, tags}
}

// fields returns what the Instance API says of every resource, with some more.
func (p place) fields(more object) object {
	more["id"], more["zone"], more["tags"] = p.id, p.zone, fakecloud.List(p.tags)
	more["project"], more["organization"] = p.project, Project
	return more
}

func timestamp() string { return fakecloud.Now().Format(time.RFC3339Nano) }

// call is one request with its answer.
type call struct {
	w     http.ResponseWriter
	r     *http.Request
	asked url.Values
	cloud *fakecloud.Cloud
}

func (c call) zone() string            { return c.r.PathValue("zone") }
func (c call) query(key string) string { return c.asked.Get(key) }

func (c call) reply(status int, body object) { fakecloud.Reply(c.w, status, body) }

// read decodes the body, or refuses the request.
func (c call) read(into any) bool {
	err := json.NewDecoder(c.r.Body).Decode(into)
	if err != nil {
		c.invalid("body", err.Error())
	}
	return err == nil
}

func (c call) invalid(argument, help string) {
	c.reply(http.StatusBadRequest, object{
		"type": "invalid_arguments", "message": "invalid argument(s)",
		"details": []object{{"argument_name": argument, "reason": "constraint", "help_message": help}},
	})
}

func (c call) notFound(resource, id string) {
	c.reply(http.StatusNotFound, object{"type": "not_found", "message": "resource is not found", "resource": resource, "resource_id": id})
}

func (c call) inUse() {
	c.reply(http.StatusPreconditionFailed, object{"type": "precondition_failed", "message": "precondition is not respected", "precondition": "resource_still_in_use"})
}

// hasProject refuses a create that names none.
func (c call) hasProject(project string) bool {
	if project == "" {
		c.invalid("project", "a project or an organization is required")
	}
	return project != ""
}

// names reports whether the path is that of a resource.
func (c call) names(p place) bool { return p.id == c.r.PathValue("id") && p.zone == c.zone() }

// selects applies a listing's filters. A name matches in part. The Block API takes any of several
// tags, each in a parameter of its own, and the Instance API wants all of one list.
func (c call) selects(p place) bool {
	tags, project := c.asked["tags"], cmp.Or(c.query("project"), c.query("project_id"), p.project)
	tagged := len(tags) == 0 || slices.ContainsFunc(tags, func(list string) bool {
		return !slices.ContainsFunc(strings.Split(list, ","), func(tag string) bool { return !slices.Contains(p.tags, tag) })
	})
	return p.zone == c.zone() && p.project == project && tagged && strings.Contains(p.name, c.query("name"))
}

// list answers with one page. The Instance API gives the total in a header, and the others in the body.
func list[T any](c call, key string, all []T, keep func(T) bool, describe func(T) object) {
	items := fakecloud.Only(all, keep)
	page, _, _ := fakecloud.Page(c.cloud, c.r, items)
	body := object{key: fakecloud.Objects(page, nil, describe)}
	if strings.HasPrefix(c.r.URL.Path, "/instance/") {
		c.w.Header().Set("X-Total-Count", strconv.Itoa(len(items)))
	} else {
		body["total_count"] = len(items)
	}
	c.reply(http.StatusOK, body)
}
