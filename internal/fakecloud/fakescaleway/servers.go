package fakescaleway

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

type server struct {
	place
	size          size
	image         *image
	state, detail string
	// epoch counts actions, so that what an interrupted one had scheduled is dropped.
	epoch     int
	volumes   map[string]*volume
	group     *group
	ips       []*ip
	wantsIP   bool
	dynamicIP *ip
	nics      []*nic
	userData  []byte
	protected bool
	listed    bool
	machine   *fakecloud.Machine
}

type volumeTemplate struct {
	ID       string  `json:"id"`
	Name     string  `json:"name"`
	Size     int64   `json:"size"`
	Type     storage `json:"volume_type"`
	Snapshot string  `json:"base_snapshot"`
}

type serverRequest struct {
	Name      string                    `json:"name"`
	Project   string                    `json:"project"`
	Size      string                    `json:"commercial_type"`
	Image     string                    `json:"image"`
	Volumes   map[string]volumeTemplate `json:"volumes"`
	DynamicIP *bool                     `json:"dynamic_ip_required"`
	IP        string                    `json:"public_ip"`
	IPs       []string                  `json:"public_ips"`
	Group     string                    `json:"security_group"`
	Tags      []string                  `json:"tags"`
}

// refusal is why a create fails.
type refusal func(call)

func invalid(argument, help string) refusal { return func(c call) { c.invalid(argument, help) } }
func missing(resource, id string) refusal   { return func(c call) { c.notFound(resource, id) } }

func (f *Fake) createServer(c call) {
	var request serverRequest
	if !c.read(&request) || !c.hasProject(request.Project) {
		return
	}
	if f.FateOf(request.Name) == fakecloud.OverQuota {
		c.reply(http.StatusForbidden, object{
			"type": "quotas_exceeded", "message": "quota(s) exceeded for this resource",
			"details": []object{{"resource": "instances_" + request.Size, "quota": 10, "current": 10}},
		})
		return
	}
	s, refuse := f.newServer(c.zone(), request)
	if refuse != nil {
		refuse(c)
		return
	}
	f.Later(2, func() { s.listed = true })
	c.reply(http.StatusCreated, object{"server": s.object()})
}

// newServer changes nothing if it refuses.
func (f *Fake) newServer(zone string, request serverRequest) (*server, refusal) {
	s := &server{place: f.newPlace(request.Name, zone, request.Project, request.Tags), state: "stopped", wantsIP: *cmp.Or(request.DynamicIP, new(true))}
	for _, step := range []func(*server, serverRequest) refusal{f.pickSize, f.pickImage, f.pickNetwork, f.pickVolumes} {
		if refuse := step(s, request); refuse != nil {
			return nil, refuse
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(s.volumes)) {
		v := s.volumes[slot]
		if v.server, v.status = s, v.storage.attachedStatus(); !slices.Contains(f.volumes, v) {
			f.volumes = append(f.volumes, v)
		}
	}
	for _, address := range s.ips {
		address.server = s
	}
	s.group = cmp.Or(s.group, f.defaultGroup(zone, s.project))
	s.machine, f.servers = f.NewMachine(), append(f.servers, s)
	return s, nil
}

func (f *Fake) pickSize(s *server, request serverRequest) refusal {
	sizes := sizesIn(s.zone)
	i := slices.IndexFunc(sizes, func(offered size) bool { return offered.name == request.Size && !offered.retired })
	if i < 0 {
		return invalid("commercial_type", "this type is not available in this zone")
	}
	s.size = sizes[i]
	return nil
}

func (f *Fake) pickImage(s *server, request serverRequest) refusal {
	if root := request.Volumes["0"]; request.Image == "" && (root.ID != "" || root.Snapshot != "") {
		return nil
	}
	if s.image = fakecloud.Find(f.images, func(i *image) bool { return i.id == request.Image && i.zone == s.zone }); s.image == nil {
		return missing("instance_image", request.Image)
	}
	if s.image.arch != s.size.arch {
		return invalid("image", "the image is for another architecture")
	}
	return nil
}

func (f *Fake) pickNetwork(s *server, request serverRequest) refusal {
	if request.IP != "" {
		request.IPs = append(request.IPs, request.IP)
	}
	for _, id := range request.IPs {
		address := fakecloud.Find(f.ips, func(i *ip) bool { return i.id == id && i.zone == s.zone })
		if address == nil {
			return missing("instance_ip", id)
		} else if address.server != nil {
			return invalid("public_ips", "the address is attached to another server")
		}
		s.ips = append(s.ips, address)
	}
	if s.group = fakecloud.Find(f.groups, func(g *group) bool { return g.id == request.Group && g.zone == s.zone }); s.group == nil && request.Group != "" {
		return missing("instance_security_group", request.Group)
	}
	return nil
}

func (f *Fake) pickVolumes(s *server, request serverRequest) refusal {
	templates := map[string]volumeTemplate{"0": {}}
	maps.Copy(templates, request.Volumes)
	s.volumes = map[string]*volume{}
	room := s.size.localGB * gb
	for _, slot := range slices.Sorted(maps.Keys(templates)) {
		v, refuse := f.pickVolume(s, slot, templates[slot])
		if refuse != nil {
			return refuse
		}
		if s.volumes[slot] = v; v.storage == local {
			room -= v.size
		}
	}
	if room < 0 {
		return invalid("volumes", "the local volumes are larger than the type allows")
	}
	return nil
}

// pickVolume goes by which fields are there. A name asks for an empty disk, even in the root's slot.
func (f *Fake) pickVolume(s *server, slot string, t volumeTemplate) (*volume, refusal) {
	if t.ID != "" {
		v := fakecloud.Find(f.volumes, func(v *volume) bool { return v.id == t.ID && v.zone == s.zone && v.storage == cmp.Or(t.Type, local) })
		if v == nil {
			return nil, missing("instance_volume", t.ID)
		} else if v.server != nil {
			return nil, invalid("volumes."+slot, "the volume is attached to another server")
		}
		return v, nil
	}
	v := &volume{place: f.newPlace(t.Name, s.zone, s.project, nil), storage: t.Type, size: t.Size}
	switch {
	case t.Snapshot != "":
		snapshot := fakecloud.Find(f.snapshots, func(o *volume) bool { return o.id == t.Snapshot && o.zone == s.zone && o.storage == t.Type })
		if snapshot == nil {
			return nil, missing("instance_snapshot", t.Snapshot)
		}
		v.size, v.bootable = cmp.Or(v.size, snapshot.size), true
	case slot == "0" && t.Name == "":
		if v.storage = cmp.Or(v.storage, s.image.storage); v.storage != s.image.storage {
			return nil, invalid("volumes.0.volume_type", "the image needs another type of root volume")
		}
		usual := map[storage]int64{sbs: 10 * gb, local: max(s.size.localGB, 1) * gb}[v.storage]
		v.name, v.size, v.bootable = s.image.name+"_"+string(v.storage)+"_0", cmp.Or(v.size, usual), true
	case t.Name == "" || t.Size == 0 || (t.Type != local && (t.Type != sbs || slot != "0")):
		return nil, invalid("volumes."+slot, "an empty volume needs a name, a size and the type l_ssd")
	}
	return v, nil
}

func (s *server) object() object {
	volumes := object{}
	for slot, v := range s.volumes {
		volumes[slot] = v.inServer()
	}
	addresses := fakecloud.Objects(s.addresses(), nil, (*ip).inServer)
	described := s.fields(object{
		"name": s.name, "hostname": s.name, "arch": s.size.arch, "commercial_type": s.size.name, "boot_type": "local",
		"state": s.state, "state_detail": s.detail, "allowed_actions": s.allowedActions(), "protected": s.protected,
		"image": nil, "volumes": volumes, "security_group": object{"id": s.group.id, "name": s.group.name},
		"public_ip": nil, "public_ips": addresses, "dynamic_ip_required": s.wantsIP, "private_ip": nil,
		"private_nics": fakecloud.Objects(s.nics, nil, (*nic).object), "modification_date": timestamp(),
	})
	if s.image != nil {
		described["image"] = s.image.object()
	}
	if len(addresses) > 0 {
		described["public_ip"] = addresses[0]
	}
	return described
}

// addresses has the dynamic one last, so a flexible IPv6 address comes before it.
func (s *server) addresses() []*ip {
	if s.dynamicIP == nil {
		return s.ips
	}
	return append(slices.Clone(s.ips), s.dynamicIP)
}

func (f *Fake) onServer(handle func(call, *server)) func(call) {
	return on(&f.servers, "instance_server", func(c call, s *server) bool { return c.names(s.place) }, handle)
}

// on finds the resource that a path names.
func on[T any](all *[]*T, resource string, named func(call, *T) bool, handle func(call, *T)) func(call) {
	return func(c call) {
		if found := fakecloud.Find(*all, func(item *T) bool { return named(c, item) }); found != nil {
			handle(c, found)
		} else {
			c.notFound(resource, c.r.PathValue("id"))
		}
	}
}

func (f *Fake) getServer(c call, s *server) { c.reply(http.StatusOK, object{"server": s.object()}) }

func (f *Fake) listServers(c call) {
	servers := slices.Clone(f.servers)
	if c.query("order") != "creation_date_asc" {
		slices.Reverse(servers)
	}
	list(c, "servers", servers, func(s *server) bool { return s.listed && c.selects(s.place) }, (*server).object)
}

func (f *Fake) setUserData(c call, s *server) {
	if c.r.PathValue("key") == "cloud-init" {
		s.userData, _ = io.ReadAll(c.r.Body) // it reads from memory
	}
	c.reply(http.StatusNoContent, nil)
}
