package fakedigitalocean

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

type region struct {
	slug, name string
	closed     bool
}

func regions() []region {
	return []region{{"ams2", "Amsterdam 2", true}, {"ams3", "Amsterdam 3", false}, {"fra1", "Frankfurt 1", false}, {"nyc3", "New York 3", false}, {"nyc1", "New York 1", false}}
}

func everywhere() []string { return []string{"ams3", "fra1", "nyc1", "nyc3"} }

func regionObject(slug string) object {
	r := regions()[slices.IndexFunc(regions(), func(r region) bool { return r.slug == slug })]
	return object{"slug": r.slug, "name": r.name, "available": !r.closed, "features": []string{"ipv6", "storage"}, "sizes": []string{}}
}

func (f *Fake) listRegions(c call) {
	list(c, "regions", regions(), nil, func(r region) object { return regionObject(r.slug) })
}

type size struct {
	slug             string
	cpus, mb, diskGB int
	price            float64
	regions          []string
}

const gpuSize = "gpu-4000adax1-20gb"

func sizes() []size {
	return []size{
		{"s-1vcpu-3gb", 1, 3072, 60, 0.02, nil},
		{gpuSize, 8, 32768, 500, 0.8, []string{"nyc1"}},
		{"s-2vcpu-4gb", 2, 4096, 80, 0.04, everywhere()},
		{"s-1vcpu-2gb", 1, 2048, 50, 0.02, everywhere()},
		{"s-1vcpu-1gb", 1, 1024, 25, 0.01, everywhere()},
		{"s-1vcpu-512mb-10gb", 1, 512, 10, 0.005, []string{"ams3", "nyc1"}},
	}
}

func (s size) object() object {
	return object{
		"slug": s.slug, "vcpus": s.cpus, "memory": s.mb, "disk": s.diskGB, "transfer": 1, "description": "Basic",
		"price_hourly": s.price, "price_monthly": s.price * 672, "regions": fakecloud.List(s.regions), "available": len(s.regions) > 0,
	}
}

func (f *Fake) listSizes(c call) { list(c, "sizes", sizes(), nil, size.object) }

type image struct {
	id                       int
	slug, distribution, name string
	diskGB                   int
	regions                  []string
	// superseded is an earlier build, which works but is not listed.
	superseded bool
}

// SupersededImage is the id of an image that works but is not listed.
const SupersededImage = "100"

func stockImages() []*image {
	return []*image{
		{100, "", "Ubuntu", "24.04 (LTS) x64", 7, everywhere(), true},
		{101, "almalinux-9-x64", "AlmaLinux", "AlmaLinux 9", 10, everywhere(), false},
		{102, "debian-12-x64", "Debian", "12 x64", 7, everywhere(), false},
		{103, "debian-13-x64", "Debian", "13 x64", 7, everywhere(), false},
		{104, "ubuntu-22-04-x64", "Ubuntu", "22.04 (LTS) x64", 7, everywhere(), false},
		{105, "ubuntu-24-04-x64", "Ubuntu", "24.04 (LTS) x64", 7, everywhere(), false},
	}
}

func (i *image) called(id string) bool { return id == strconv.Itoa(i.id) || (id != "" && id == i.slug) }

func (i *image) object() object {
	described := object{
		"id": i.id, "slug": i.slug, "name": i.name, "distribution": i.distribution, "type": "base", "public": true,
		"regions": i.regions, "min_disk_size": i.diskGB, "status": "available",
	}
	if i.slug == "" {
		described["slug"], described["type"], described["public"] = nil, "snapshot", i.superseded
	}
	return described
}

func (f *Fake) listImages(c call) {
	list(c, "images", f.images, func(i *image) bool { return !i.superseded }, (*image).object)
}

func (f *Fake) getImage(c call, i *image) { c.reply(http.StatusOK, object{"image": i.object()}) }

// VPC returns the id of a region's VPC, whose name is default-REGION.
func VPC(region string) string {
	return "0000000" + strconv.Itoa(slices.Index(everywhere(), region)) + "-0000-4000-8000-000000000000"
}

func (f *Fake) listVPCs(c call) {
	list(c, "vpcs", everywhere(), nil, func(region string) object {
		return object{"id": VPC(region), "name": "default-" + region, "region": region, "default": true}
	})
}
