package fakescaleway

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

const (
	gb    = int64(1e9)
	x86   = "x86_64"
	arm64 = "arm64"
)

type size struct {
	name, arch          string
	cpus, ram, localGB  int64
	price               float64
	retired, outOfStock bool
}

// sizesIn has ARM in only three zones, and the retired size in one.
func sizesIn(zone string) []size {
	sizes := []size{
		{name: "BASIC2-A2C-4G", arch: arm64, cpus: 2, ram: 4, price: 0.025},
		{name: "BASIC2-A4C-8G", arch: arm64, cpus: 4, ram: 8, price: 0.05},
		{name: "DEV1-M", arch: x86, cpus: 3, ram: 4, localGB: 40, price: 0.02},
		{name: "DEV1-S", arch: x86, cpus: 2, ram: 2, localGB: 20, price: 0.01},
		{name: "GP1-XL", arch: x86, cpus: 48, ram: 256, localGB: 600, price: 1.5, outOfStock: true},
		{name: "PLAY2-NANO", arch: x86, cpus: 2, ram: 4, price: 0.03},
		{name: "PRO2-S", arch: x86, cpus: 8, ram: 32, price: 0.2},
		{name: "VC1S", arch: x86, cpus: 2, ram: 2, localGB: 50, price: 0.005, retired: true},
	}
	return slices.DeleteFunc(sizes, func(s size) bool {
		return (s.retired && zone != "fr-par-1") || (s.arch == arm64 && !slices.Contains([]string{"fr-par-1", "fr-par-2", "nl-ams-1"}, zone))
	})
}

func (f *Fake) listSizes(c call) {
	listBySize(c, func(s size) object {
		return object{
			"alt_names": []string{}, "arch": s.arch, "ncpus": s.cpus, "ram": s.ram << 30, "gpu": 0, "hourly_price": s.price,
			"volumes_constraint": object{"min_size": 0, "max_size": s.localGB * gb}, "end_of_service": s.retired,
		}
	})
}

func (f *Fake) listStock(c call) {
	listBySize(c, func(s size) object {
		if s.outOfStock {
			return object{"availability": "shortage"}
		}
		return object{"availability": "available"}
	})
}

func listBySize(c call, describe func(size) object) {
	all := fakecloud.Objects(sizesIn(c.zone()), nil, func(s size) object { return object{s.name: describe(s)} })
	page, _, _ := fakecloud.Page(c.cloud, c.r, all)
	byName := object{}
	for _, entry := range page {
		maps.Copy(byName, entry)
	}
	c.w.Header().Set("X-Total-Count", strconv.Itoa(len(all)))
	c.reply(http.StatusOK, object{"servers": byName})
}

type label struct {
	label, name string
	x86Only     bool
}

func labels() []label {
	return []label{
		{label: "almalinux_9", name: "AlmaLinux 9", x86Only: true},
		{label: "debian_bookworm", name: "Debian Bookworm"},
		{label: "debian_trixie", name: "Debian Trixie"},
		{label: "ubuntu_focal", name: "Ubuntu 20.04 Focal Fossa", x86Only: true},
		{label: "ubuntu_jammy", name: "Ubuntu 22.04 Jammy Jellyfish"},
		{label: "ubuntu_noble", name: "Ubuntu 24.04 Noble Numbat"},
	}
}

type image struct {
	place
	// label is empty on a private image.
	label, arch string
	storage     storage
}

func (f *Fake) stockImages() {
	const publisher = "5ca1e000-0000-4000-8000-000000000002"
	for _, zone := range strings.Fields("fr-par-1 fr-par-2 fr-par-3 nl-ams-1 nl-ams-2 nl-ams-3 pl-waw-1 pl-waw-2 pl-waw-3 it-mil-1") {
		for _, l := range labels() {
			for _, build := range []image{{arch: arm64, storage: sbs}, {arch: x86, storage: sbs}, {arch: x86, storage: local}} {
				if build.arch == x86 || !l.x86Only {
					build.place, build.label = f.newPlace(l.name, zone, publisher, nil), l.label
					f.images = append(f.images, &build)
				}
			}
		}
	}
}

func (i *image) object() object {
	root := object{"id": i.id, "name": "", "volume_type": "sbs_snapshot", "size": 0}
	if i.storage == local {
		root["volume_type"], root["size"] = local, 10*gb
	}
	return i.fields(object{"name": i.name, "arch": i.arch, "public": i.label != "", "state": "available", "root_volume": root, "extra_volumes": object{}})
}

func (f *Fake) listLabels(c call) {
	list(c, "images", labels(), nil, func(l label) object {
		return object{"id": fakecloud.Find(f.images, func(i *image) bool { return i.label == l.label }).id + "0", "name": l.name, "label": l.label, "valid_until": nil}
	})
}

// listLocalImages puts ARM first, and names sizes that the zone does not sell.
func (f *Fake) listLocalImages(c call) {
	wanted := c.query("image_label")
	if !slices.ContainsFunc(labels(), func(l label) bool { return l.label == wanted }) {
		c.notFound("MarketplaceImage", wanted)
		return
	}
	kindOf := func(i *image) string {
		return map[storage]string{sbs: "instance_sbs", local: "instance_local"}[i.storage]
	}
	list(c, "local_images", f.images,
		func(i *image) bool {
			return i.label == wanted && i.zone == c.query("zone") && slices.Contains([]string{"", "unknown_type", kindOf(i)}, c.query("type"))
		},
		func(i *image) object {
			var compatible []string
			for _, s := range sizesIn("fr-par-1") {
				if s.arch == i.arch && (i.storage == sbs || s.localGB > 0) {
					compatible = append(compatible, s.name)
				}
			}
			return object{"id": i.id, "arch": i.arch, "zone": i.zone, "label": i.label, "type": kindOf(i), "compatible_commercial_types": compatible}
		})
}

func (f *Fake) listImages(c call) {
	list(c, "images", f.images, func(i *image) bool { return c.selects(i.place) }, (*image).object)
}

func (f *Fake) getImage(c call) {
	if found := fakecloud.Find(f.images, func(i *image) bool { return c.names(i.place) }); found != nil {
		c.reply(http.StatusOK, object{"image": found.object()})
	} else {
		c.notFound("instance_image", c.r.PathValue("id"))
	}
}

func (f *Fake) listLocalSnapshots(c call) { f.listSnapshots(c, local) }
func (f *Fake) listBlockSnapshots(c call) { f.listSnapshots(c, sbs) }

func (f *Fake) listSnapshots(c call, kind storage) {
	list(c, "snapshots", f.snapshots, func(v *volume) bool { return v.storage == kind && c.selects(v.place) }, (*volume).object)
}
