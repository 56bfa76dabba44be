package fakedigitalocean

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

type dropletRequest struct {
	Name     string            `json:"name"`
	Region   string            `json:"region"`
	Size     string            `json:"size"`
	Image    json.RawMessage   `json:"image"`
	Keys     []json.RawMessage `json:"ssh_keys"`
	Tags     []string          `json:"tags"`
	UserData string            `json:"user_data"`
	IPv6     bool              `json:"ipv6"`
	Public   *bool             `json:"public_networking"`
	VPC      string            `json:"vpc_uuid"`
	Volumes  []struct {
		ID string `json:"id"`
	} `json:"volumes"`
}

type droplet struct {
	dropletRequest
	id      int
	size    size
	image   *image
	keys    []string
	volumes []*volume
	status  string
	created time.Time
	actions []*action
	machine *fakecloud.Machine

	public, private string
	// A new droplet first answers 404, then lacks its tags and is missing from listings.
	known, listed bool
	// ignoresShutdown and refusals are set by tests.
	ignoresShutdown bool
	refusals        int
}

func (d *droplet) called(id string) bool { return d.known && id == strconv.Itoa(d.id) }

// idOf reads an id that may be a number or text.
func idOf(raw json.RawMessage) string { return strings.Trim(string(raw), `"`) }

var tagPattern = regexp.MustCompile(`^[a-zA-Z0-9_:-]{1,255}$`)

func validTags(tags []string) bool {
	return !slices.ContainsFunc(tags, func(tag string) bool { return !tagPattern.MatchString(tag) })
}

func (f *Fake) createDroplet(c call) {
	var request dropletRequest
	if !c.read(&request) {
		return
	}
	d, problem := f.newDroplet(request)
	if problem != "" {
		c.unprocessable(problem)
		return
	}
	f.Later(1, func() { d.known = true })
	f.Later(3, func() { d.listed = true })
	create := f.begin(d, "create")
	switch f.FateOf(d.Name) {
	case fakecloud.StaysStarting:
		create.stuck = true
	case fakecloud.FallsBack:
		d.created = d.created.Add(-10 * time.Minute) // as if it had been trying for that long
		f.Later(3, func() { create.status = "errored" })
	default:
		f.start(d, create, 3)
	}
	c.reply(http.StatusAccepted, object{"droplet": f.describe(d), "links": object{"actions": []object{{"id": create.id, "rel": "create"}}}})
}

// newDroplet changes nothing if it names a problem.
func (f *Fake) newDroplet(request dropletRequest) (d *droplet, problem string) {
	d = &droplet{dropletRequest: request, id: f.newNumber(), status: "new", created: fakecloud.Now(), image: find(f.images, (*image).called, idOf(request.Image))}
	if i := slices.IndexFunc(sizes(), func(s size) bool { return s.slug == request.Size }); i >= 0 {
		d.size = sizes()[i]
	}
	switch {
	case f.FateOf(d.Name) == fakecloud.OverQuota:
		return nil, "creating this/these droplet(s) will exceed your droplet limit"
	case !slices.Contains(d.size.regions, d.Region):
		return nil, "Size is not available in this region."
	case d.image == nil || !slices.Contains(d.image.regions, d.Region) || d.image.diskGB > d.size.diskGB:
		return nil, "You specified an invalid image for Droplet creation."
	case !validTags(d.Tags) || len(d.UserData) > 64<<10 || (d.VPC != "" && d.VPC != VPC(d.Region)):
		return nil, "The tags, the user data or the VPC are not valid."
	}
	for _, id := range request.Keys {
		k := find(f.keys, (*key).called, idOf(id))
		if k == nil {
			return nil, idOf(id) + " are invalid key identifiers for Droplet creation."
		}
		d.keys = append(d.keys, k.text)
	}
	for _, wanted := range request.Volumes {
		v := find(f.volumes, (*volume).called, wanted.ID)
		if v == nil || v.droplet != nil || v.Region != d.Region {
			return nil, "The volume cannot be attached."
		}
		d.volumes = append(d.volumes, v)
	}
	for _, v := range d.volumes {
		v.droplet = d
	}
	d.machine, f.droplets = f.NewMachine(), append(f.droplets, d)
	return d, ""
}

// describe puts the private address first. Only a create locks the droplet.
func (f *Fake) describe(d *droplet) object {
	v4, v6, volumes, tags := []object{}, []object{}, []string{}, []string{}
	if d.private != "" {
		v4 = append(v4, object{"ip_address": d.private, "type": "private"})
	}
	if d.public != "" {
		v4 = append(v4, object{"ip_address": d.public, "type": "public"})
	}
	if d.public != "" && d.IPv6 {
		v6 = append(v6, object{"ip_address": fmt.Sprintf("2001:db8::%x", d.id%0x10000), "netmask": 64, "type": "public"})
	}
	for _, ip := range f.reserved {
		if ip.droplet == d {
			v4 = append(v4, object{"ip_address": ip.address, "type": "public"})
		}
	}
	for _, v := range d.volumes {
		volumes = append(volumes, v.id)
	}
	if d.listed {
		tags = append(tags, d.Tags...)
	}
	return object{
		"id": d.id, "name": d.Name, "status": d.status, "locked": d.status == "new" && d.pending() != nil, "created_at": d.created.Format(time.RFC3339),
		"memory": d.size.mb, "vcpus": d.size.cpus, "disk": d.size.diskGB, "size": d.size.object(), "size_slug": d.size.slug,
		"image": d.image.object(), "region": regionObject(d.Region), "networks": object{"v4": v4, "v6": v6}, "tags": tags,
		"volume_ids": volumes, "vpc_uuid": cmp.Or(d.VPC, VPC(d.Region)), "features": []string{}, "backup_ids": []int{}, "snapshot_ids": []int{},
		"next_backup_window": nil,
	}
}

func (f *Fake) getDroplet(c call, d *droplet) {
	c.reply(http.StatusOK, object{"droplet": f.describe(d)})
}

func (f *Fake) listDroplets(c call) {
	tag, name := c.query("tag_name"), c.query("name")
	if tag != "" && (name != "" || c.query("type") != "") {
		c.unprocessable("tag_name cannot be combined with another filter.")
		return
	}
	list(c, "droplets", f.droplets, func(d *droplet) bool {
		return d.listed && (d.size.slug == gpuSize) == (c.query("type") == "gpus") &&
			(tag == "" || slices.Contains(d.Tags, tag)) && (name == "" || strings.EqualFold(name, d.Name))
	}, f.describe)
}
