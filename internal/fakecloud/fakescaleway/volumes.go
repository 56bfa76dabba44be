package fakescaleway

import (
	"net/http"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

// storage says which API holds a volume. The other one answers 404 for it.
type storage string

const (
	sbs   storage = "sbs_volume"
	local storage = "l_ssd"
)

func (s storage) attachedStatus() string {
	if s == sbs {
		return "in_use"
	}
	return "available"
}

type volume struct {
	place
	storage  storage
	size     int64
	status   string
	server   *server
	bootable bool
}

func summaryOf(s *server) object {
	if s == nil {
		return nil
	}
	return object{"id": s.id, "name": s.name}
}

func (v *volume) object() object {
	if v.storage == local {
		return v.fields(object{"name": v.name, "volume_type": local, "size": v.size, "state": v.status, "server": summaryOf(v.server)})
	}
	references := []object{}
	if v.server != nil {
		references = append(references, object{"product_resource_type": "instance_server", "product_resource_id": v.server.id, "type": "exclusive", "status": "attached"})
	}
	return object{
		"id": v.id, "name": v.name, "zone": v.zone, "project_id": v.project, "tags": fakecloud.List(v.tags),
		"type": "sbs_5k", "size": v.size, "status": v.status, "references": references,
	}
}

// inServer says next to nothing of a block volume, not even its size.
func (v *volume) inServer() object {
	described := object{"id": v.id, "zone": v.zone, "volume_type": sbs, "state": "available"}
	if v.storage == local {
		described = v.object()
	}
	described["boot"] = false
	return described
}

func (f *Fake) onVolume(kind storage, handle func(call, *volume)) func(call) {
	resource := map[storage]string{sbs: "volume", local: "instance_volume"}[kind]
	return on(&f.volumes, resource, func(c call, v *volume) bool { return v.storage == kind && c.names(v.place) }, handle)
}

func (f *Fake) listVolumes(kind storage) func(call) {
	return func(c call) {
		list(c, "volumes", f.volumes, func(v *volume) bool { return v.storage == kind && c.selects(v.place) }, (*volume).object)
	}
}

func (f *Fake) getVolume(c call, v *volume) {
	if v.storage == local {
		c.reply(http.StatusOK, object{"volume": v.object()})
	} else {
		c.reply(http.StatusOK, v.object())
	}
}

func (f *Fake) createBlockVolume(c call) {
	var request struct {
		Name    string   `json:"name"`
		Project string   `json:"project_id"`
		Tags    []string `json:"tags"`
		Empty   struct {
			Size int64 `json:"size"`
		} `json:"from_empty"`
	}
	if !c.read(&request) || !c.hasProject(request.Project) {
		return
	}
	if request.Empty.Size < gb {
		c.invalid("from_empty.size", "a volume has at least 1 GB")
		return
	}
	v := &volume{place: f.newPlace(request.Name, c.zone(), request.Project, request.Tags), storage: sbs, size: request.Empty.Size, status: "creating"}
	f.volumes = append(f.volumes, v)
	f.Later(1, func() {
		if v.server == nil {
			v.status = "available"
		}
	})
	f.getVolume(c, v)
}

func (f *Fake) updateVolume(c call, v *volume) {
	request := struct {
		Tags []string `json:"tags"`
	}{fakecloud.List(v.tags)}
	if c.read(&request) {
		v.tags = request.Tags
		f.getVolume(c, v)
	}
}

func (f *Fake) deleteVolume(c call, v *volume) {
	switch {
	case v.server != nil:
		c.inUse()
	case v.status != "available":
		c.reply(http.StatusConflict, object{"type": "transient_state", "resource": "volume", "resource_id": v.id, "current_state": v.status})
	default:
		fakecloud.Remove(&f.volumes, v)
		c.reply(http.StatusNoContent, nil)
	}
}
