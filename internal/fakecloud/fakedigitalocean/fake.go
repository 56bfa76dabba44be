// Package fakedigitalocean is a stateful fake of the parts of DigitalOcean's API that Natron uses.
//
// There are no recordings of that API, so its behaviour follows the OpenAPI specification and public
// reports. Where the specification is at hand, a request that breaks it fails the test.
package fakedigitalocean

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

// The one team. ScopedToken may handle droplets and keys, but not the account, firewalls or volumes.
const (
	Token       = "dop_v1_fake0000000000000000000000000001"
	ScopedToken = "dop_v1_fake0000000000000000000000000002"
	Team        = "7ea30000-0000-4000-8000-000000000001"
)

type object = fakecloud.Object

// Fake is a running fake. Its catalogue is in catalogue.go.
type Fake struct {
	*fakecloud.Cloud

	tb        testing.TB
	routes    *http.ServeMux
	serial    int
	images    []*image
	droplets  []*droplet
	keys      []*key
	volumes   []*volume
	firewalls []*firewall
	reserved  []*reservedIP
}

// Start runs a fake until the test ends.
func Start(tb testing.TB, options fakecloud.Options) *Fake {
	f := &Fake{tb: tb, routes: http.NewServeMux(), serial: 1000, images: stockImages()}
	if _, err := specification(); err != nil {
		tb.Fatalf("loading DigitalOcean's specification: %v", err)
	}
	for pattern, handle := range map[string]func(call){
		"GET /v2/account":                  f.getAccount,
		"GET /v2/regions":                  f.listRegions,
		"GET /v2/sizes":                    f.listSizes,
		"GET /v2/images":                   f.listImages,
		"GET /v2/images/{id}":              on(&f.images, (*image).called, f.getImage),
		"GET /v2/vpcs":                     f.listVPCs,
		"GET /v2/reserved_ips":             f.listReservedIPs,
		"GET /v2/account/keys":             f.listKeys,
		"POST /v2/account/keys":            f.createKey,
		"GET /v2/account/keys/{id}":        on(&f.keys, (*key).called, f.getKey),
		"DELETE /v2/account/keys/{id}":     on(&f.keys, (*key).called, f.deleteKey),
		"GET /v2/droplets":                 f.listDroplets,
		"POST /v2/droplets":                f.createDroplet,
		"GET /v2/droplets/{id}":            on(&f.droplets, (*droplet).called, f.getDroplet),
		"DELETE /v2/droplets/{id}":         on(&f.droplets, (*droplet).called, f.deleteDroplet),
		"GET /v2/droplets/{id}/actions":    on(&f.droplets, (*droplet).called, f.listActions),
		"POST /v2/droplets/{id}/actions":   on(&f.droplets, (*droplet).called, f.act),
		"GET /v2/volumes":                  f.listVolumes,
		"POST /v2/volumes":                 f.createVolume,
		"GET /v2/volumes/{id}":             on(&f.volumes, (*volume).called, f.getVolume),
		"DELETE /v2/volumes/{id}":          on(&f.volumes, (*volume).called, f.deleteVolume),
		"GET /v2/firewalls":                f.listFirewalls,
		"POST /v2/firewalls":               f.createFirewall,
		"GET /v2/firewalls/{id}":           on(&f.firewalls, (*firewall).called, f.getFirewall),
		"DELETE /v2/firewalls/{id}":        on(&f.firewalls, (*firewall).called, f.deleteFirewall),
		"POST /v2/firewalls/{id}/droplets": on(&f.firewalls, (*firewall).called, f.addToFirewall),
	} {
		f.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handle(call{w, r, r.URL.Query(), f.Cloud}) })
	}
	f.Cloud = fakecloud.Start(tb, options, provider{f})
	return f
}

// Provider returns the YAML settings of a provider that uses the fake, on one line.
func (f *Fake) Provider() string {
	return fmt.Sprintf("{driver: digitalocean, api_root: %q, personal_access_token: %s, api_rate_limit: 10000}", f.URL+"/v2", Token)
}

// provider keeps the methods that only fakecloud calls out of Fake's own.
type provider struct{ *Fake }

func (p provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := call{w, r, r.URL.Query(), p.Cloud}
	outOfScope := r.URL.Path == "/v2/account" || strings.HasPrefix(r.URL.Path, "/v2/firewalls") || strings.HasPrefix(r.URL.Path, "/v2/volumes")
	switch token, broken := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), Validate(r); {
	case broken != nil:
		p.tb.Errorf("%s %s breaks DigitalOcean's specification: %v", r.Method, r.URL, broken)
		c.refuse(http.StatusBadRequest, "The request breaks the specification.")
	case token != Token && token != ScopedToken:
		c.refuse(http.StatusUnauthorized, "Unable to authenticate you.")
	case token == ScopedToken && outOfScope:
		c.refuse(http.StatusForbidden, "You are not authorized to perform this operation.")
	default:
		p.routes.ServeHTTP(w, r)
	}
}

func (provider) Refuse(w http.ResponseWriter, status int) {
	call{w: w}.refuse(status, http.StatusText(status))
}

func (p provider) Items() (items []fakecloud.Item) {
	for _, d := range p.droplets {
		items = append(items, fakecloud.Item{
			Kind: fakecloud.Server, ID: strconv.Itoa(d.id), Name: d.Name, Zone: d.Region, State: d.status, Tags: slices.Clone(d.Tags), Machine: d.machine,
		})
	}
	for _, v := range p.volumes {
		items = append(items, fakecloud.Item{Kind: fakecloud.Volume, ID: v.id, Name: v.Name, Zone: v.Region, Tags: slices.Clone(v.Tags)})
	}
	for _, ip := range p.reserved {
		items = append(items, fakecloud.Item{Kind: fakecloud.Address, ID: ip.address})
	}
	for _, w := range p.firewalls {
		items = append(items, fakecloud.Item{Kind: fakecloud.Firewall, ID: w.id, Name: w.Name})
	}
	for _, k := range p.keys {
		items = append(items, fakecloud.Item{Kind: fakecloud.Key, ID: strconv.Itoa(k.id), Name: k.name})
	}
	return items
}

func (f *Fake) newNumber() int {
	f.serial++
	return f.serial
}

func (f *Fake) newUUID() string { return fmt.Sprintf("%08x-0000-4000-8000-%012[1]x", f.newNumber()) }

// call is one request with its answer.
type call struct {
	w     http.ResponseWriter
	r     *http.Request
	asked url.Values
	cloud *fakecloud.Cloud
}

func (c call) query(key string) string       { return c.asked.Get(key) }
func (c call) reply(status int, body object) { fakecloud.Reply(c.w, status, body) }

func (c call) refuse(status int, message string) {
	c.reply(status, object{"id": strings.ReplaceAll(strings.ToLower(http.StatusText(status)), " ", "_"), "message": message})
}

func (c call) unprocessable(message string) { c.refuse(http.StatusUnprocessableEntity, message) }

// read decodes the body, or refuses the request.
func (c call) read(into any) bool {
	err := json.NewDecoder(c.r.Body).Decode(into)
	if err != nil {
		c.refuse(http.StatusBadRequest, err.Error())
	}
	return err == nil
}

// list answers with one page. The last has no links at all.
func list[T any](c call, key string, all []T, keep func(T) bool, describe func(T) object) {
	items := fakecloud.Only(all, keep)
	page, number, more := fakecloud.Page(c.cloud, c.r, items)
	body := object{key: fakecloud.Objects(page, nil, describe), "meta": object{"total": len(items)}}
	if more {
		query := c.r.URL.Query()
		query.Set("page", strconv.Itoa(number+1))
		body["links"] = object{"pages": object{"next": c.cloud.URL + c.r.URL.Path + "?" + query.Encode()}}
	}
	c.reply(http.StatusOK, body)
}

func find[T any](all []*T, called func(*T, string) bool, id string) *T {
	return fakecloud.Find(all, func(item *T) bool { return called(item, id) })
}

// on finds the resource that a path names.
func on[T any](all *[]*T, called func(*T, string) bool, handle func(call, *T)) func(call) {
	return func(c call) {
		if found := find(*all, called, c.r.PathValue("id")); found != nil {
			handle(c, found)
		} else {
			c.refuse(http.StatusNotFound, "The resource you requested could not be found.")
		}
	}
}
