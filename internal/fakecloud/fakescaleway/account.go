package fakescaleway

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

func (f *Fake) getAPIKey(c call) {
	if c.r.PathValue("id") != AccessKey {
		c.notFound("api_key", c.r.PathValue("id"))
		return
	}
	c.reply(http.StatusOK, object{"access_key": AccessKey, "secret_key": nil, "default_project_id": Project})
}

func (f *Fake) listKeys(c call) {
	list(c, "ssh_keys", f.keys, nil, func(key string) object {
		return object{"id": key, "public_key": key, "project_id": Project, "organization_id": Project}
	})
}

// Foreign describes a DEV1-M server that was there before Natron. The zero value runs in fr-par-1.
type Foreign struct {
	Name, Zone, Project string
	// Keys and UserData are what its machine is given.
	Keys     []string
	UserData []byte
	// Stopped leaves it off. Terminating leaves it on its way out until Vanish is called.
	Stopped, Terminating, Protected bool
	// LocalRoot puts the system on a local volume. The rest are extras that the server holds.
	LocalRoot, LocalVolume, BlockVolume, FlexibleIP bool
}

// AddServer returns the id of a new server. With Options.Boot, it is starting until its machine is up.
func (f *Fake) AddServer(foreign Foreign) (id string) {
	f.Locked(func() {
		zone, project, root := cmp.Or(foreign.Zone, "fr-par-1"), cmp.Or(foreign.Project, Project), sbs
		if foreign.LocalRoot {
			root = local
		}
		image := fakecloud.Find(f.images, func(i *image) bool { return i.zone == zone && i.arch == x86 && i.storage == root })
		request := serverRequest{Name: foreign.Name, Project: project, Size: "DEV1-M", Image: image.id, Volumes: map[string]volumeTemplate{"0": {Size: 20 * gb}}}
		for _, key := range foreign.Keys {
			request.Tags = append(request.Tags, "AUTHORIZED_KEY="+strings.ReplaceAll(strings.TrimSpace(key), " ", "_"))
		}
		if foreign.LocalVolume {
			request.Volumes["1"] = volumeTemplate{Name: "local-data", Size: 10 * gb, Type: local}
		}
		if foreign.BlockVolume {
			v := &volume{place: f.newPlace("block-data", zone, project, nil), storage: sbs, size: 10 * gb}
			f.volumes, request.Volumes[strconv.Itoa(len(request.Volumes))] = append(f.volumes, v), volumeTemplate{ID: v.id, Type: sbs}
		}
		if foreign.FlexibleIP {
			request.IP = f.newIP(f.newPlace("", zone, project, nil), false).id
		}
		s, _ := f.newServer(zone, request)
		id, s.listed, s.protected, s.userData = s.id, true, foreign.Protected, foreign.UserData
		switch {
		case foreign.Terminating:
			f.run(s, "")
			s.begin("stopping", "terminating")
		case !foreign.Stopped:
			current := s.begin("starting", "allocating node")
			s.machine.Start(f.specOf(s), 0, func(address string) {
				if current() {
					f.run(s, address)
				}
			})
		}
	})
	return id
}

// Vanish ends a server at once, as the end of a terminate does.
func (f *Fake) Vanish(id string) {
	f.Locked(func() {
		s := fakecloud.Find(f.servers, func(s *server) bool { return s.id == id })
		s.begin("stopping", "terminating")
		f.remove(s, true)
	})
}

// AddKey gives the project an SSH key, which reaches every server that starts afterwards.
func (f *Fake) AddKey(authorizedKey string) {
	f.Locked(func() { f.keys = append(f.keys, authorizedKey) })
}

// AddImage returns the id of a new private image with a block root volume, for x86_64 or arm64.
func (f *Fake) AddImage(zone, name, arch string) (id string) {
	f.Locked(func() {
		added := &image{place: f.newPlace(name, zone, Project, nil), arch: arch, storage: sbs}
		f.images, id = append(f.images, added), added.id
	})
	return id
}

// AddSnapshot returns the id of a new block snapshot of 15 GB that boots.
func (f *Fake) AddSnapshot(zone, name string) (id string) {
	f.Locked(func() {
		added := &volume{place: f.newPlace(name, zone, Project, nil), storage: sbs, size: 15 * gb, status: "available"}
		f.snapshots, id = append(f.snapshots, added), added.id
	})
	return id
}

// AddGroup returns the id of a new security group that drops what its rules do not accept.
func (f *Fake) AddGroup(zone, name string, rules ...Rule) (id string) {
	f.Locked(func() {
		added := f.newGroup(zone, groupRequest{Name: name, Project: Project, Stateful: true, Inbound: "drop"})
		added.rules, id = rules, added.id
	})
	return id
}

// CloseDefaultGroup makes a zone's default security group drop all inbound traffic.
func (f *Fake) CloseDefaultGroup(zone string) {
	f.Locked(func() { f.defaultGroup(zone, Project).policy.Inbound = "drop" })
}

// AddNetwork returns the id of a new private network.
func (f *Fake) AddNetwork(region, name string) (id string) {
	f.Locked(func() {
		added := f.newPlace(name, region, Project, nil)
		f.networks, id = append(f.networks, &added), added.id
	})
	return id
}
