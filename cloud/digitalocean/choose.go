package digitalocean

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud/translate"
)

// usualRegion is where a droplet goes if nothing says otherwise and the size is sold there.
const usualRegion = "nyc3"

// findRegions reads nyc1 or New York 1. A city without a number leaves all of its regions, newest first.
func (r *resolution) findRegions(ctx context.Context) error {
	all, err := r.driver.regions(ctx)
	if err != nil {
		return err
	}
	location := r.settings.Location
	open := only(all, func(region godo.Region) bool { return region.Available })
	r.regions = only(open, func(region godo.Region) bool {
		return location == "" || slices.ContainsFunc([]string{region.Slug, region.Name}, func(name string) bool {
			return translate.SameName(location, name) || translate.SameName(location, strings.TrimRight(name, "0123456789"))
		})
	})
	if len(r.regions) == 0 {
		var names []string
		for _, region := range open {
			names = append(names, region.Slug, region.Name)
		}
		return r.origin.Errorf("location", "DigitalOcean has no open location %q; %s", location, translate.Try(translate.NearestNames(location, names)))
	}
	slices.SortFunc(r.regions, func(a, b godo.Region) int { return cmp.Compare(b.Slug, a.Slug) })
	if i := slices.IndexFunc(r.regions, func(region godo.Region) bool { return region.Slug == usualRegion }); i > 0 {
		r.regions[0], r.regions[i] = r.regions[i], r.regions[0]
	}
	return nil
}

// within returns the remaining regions that are among some slugs.
func (r *resolution) within(slugs []string) []godo.Region {
	return only(r.regions, func(region godo.Region) bool { return slices.Contains(slugs, region.Slug) })
}

func shapeOf(size godo.Size) translate.Size {
	return translate.Size{Name: size.Slug, Arch: cpu, CPUs: size.Vcpus, MemoryGB: float64(size.Memory) / 1024, HourlyPrice: size.PriceHourly}
}

// memoryPattern finds the memory in a slug, which was all that the first ones said: 512mb, 2gb.
var memoryPattern = regexp.MustCompile(`(?i)(?:^|-)([0-9]+)([mg])b(?:-|$)`)

func (r *resolution) chooseSize(ctx context.Context) error {
	sizes, err := r.sizes(ctx)
	if err != nil {
		return err
	}
	var current []translate.Size
	for _, size := range sizes {
		if strings.EqualFold(size.Slug, strings.TrimSpace(r.settings.Size)) {
			r.size = size
		}
		if size.Available && len(r.within(size.Regions)) > 0 {
			current = append(current, shapeOf(size))
		}
	}
	try := func(wanted translate.Size) string { return translate.Try(translate.NearestSizes(wanted, current)) }
	switch {
	case r.settings.Size == "":
		return r.origin.Errorf("size", "size is not set; %s", try(translate.Size{}))
	case r.size.Slug == "":
		wanted := translate.Size{Name: r.settings.Size, Arch: cpu}
		if match := memoryPattern.FindStringSubmatch(wanted.Name); match != nil {
			if wanted.MemoryGB, _ = strconv.ParseFloat(match[1], 64); strings.EqualFold(match[2], "m") {
				wanted.MemoryGB /= 1024
			}
		}
		return r.origin.Errorf("size", "DigitalOcean has no size %q; %s", wanted.Name, try(wanted))
	case !r.size.Available || len(r.size.Regions) == 0:
		return r.origin.Errorf("size", "DigitalOcean no longer offers the size %s; %s", r.size.Slug, try(shapeOf(r.size)))
	case len(r.within(r.size.Regions)) == 0:
		return r.origin.Errorf("size", "DigitalOcean has no size %s in %s, only in %s; %s",
			r.size.Slug, slugs(r.regions), strings.Join(r.size.Regions, ", "), try(shapeOf(r.size)))
	}
	r.regions, r.plan.Size, r.plan.HourlyPrice = r.within(r.size.Regions), r.size.Slug, r.size.PriceHourly
	return nil
}

func usable(image godo.Image) bool { return image.Status == "" || image.Status == "available" }

// fullName puts the distribution before a public image's name, which is as bare as "24.04 (LTS) x64".
func fullName(image godo.Image) string {
	if !image.Public || strings.Contains(image.Name, image.Distribution) {
		return image.Name
	}
	return image.Distribution + " " + image.Name
}

func (r *resolution) chooseImage(ctx context.Context) error {
	name := strings.TrimSpace(r.settings.Image)
	named, err := r.imagesCalled(ctx, name)
	if err != nil {
		return err
	}
	fitting := only(named, func(image godo.Image) bool { return len(r.within(image.Regions)) > 0 })
	if len(fitting) == 0 {
		return r.origin.Errorf("image", "the image %s is not in %s, only in %s; add it to that region or change location",
			fullName(named[0]), slugs(r.regions), strings.Join(named[0].Regions, ", "))
	}
	if len(fitting) > 1 {
		var choices []string
		for _, image := range fitting {
			choices = append(choices, cmp.Or(image.Slug, imageID(image)))
		}
		return r.origin.Errorf("image", "more than one image is called %q; %s", name, translate.Try(choices))
	}
	image := fitting[0]
	if image.MinDiskSize > r.size.Disk {
		return r.origin.Errorf("size", "the image %s needs a disk of %d GB, but %s has %d GB; choose a larger size",
			fullName(image), image.MinDiskSize, r.size.Slug, r.size.Disk)
	}
	r.regions, r.plan.Image, r.plan.ImageName = r.within(image.Regions), imageID(image), fullName(image)
	return nil
}

// imagesCalled returns the usable images that match a name most closely. There is at least one.
func (r *resolution) imagesCalled(ctx context.Context, name string) ([]godo.Image, error) {
	images, err := r.images(ctx)
	if err != nil {
		return nil, err
	}
	if id, err := strconv.Atoi(name); err == nil && id > 0 && !slices.ContainsFunc(images, func(i godo.Image) bool { return i.ID == id }) {
		unlisted, err := r.unlistedImage(ctx, id)
		if err != nil {
			return nil, err
		}
		images = slices.Concat(images, unlisted)
	}
	images = only(images, usable)
	for _, matches := range []func(godo.Image) bool{
		func(i godo.Image) bool { return i.Slug == name || imageID(i) == name },
		func(i godo.Image) bool { return i.Name == name },
		func(i godo.Image) bool {
			return translate.SameName(name, fullName(i)) || translate.SameName(name, i.Slug)
		},
	} {
		if named := only(images, matches); len(named) > 0 && name != "" {
			return named, nil
		}
	}
	return nil, r.noSuchImage(name, images)
}

// unlistedImage asks for an image by id, since an earlier build leaves the listing while it still works.
func (r *resolution) unlistedImage(ctx context.Context, id int) ([]godo.Image, error) {
	return r.lookups.imageByID.Get(ctx, r.scope+"\n"+strconv.Itoa(id), func() ([]godo.Image, error) {
		image, _, err := r.api.Images.GetByID(ctx, id)
		if notFound(err) {
			return nil, nil
		}
		if err != nil || image == nil {
			return nil, r.explain(cmp.Or(err, errEmptyAnswer), "looking up the image")
		}
		return []godo.Image{*image}, nil
	})
}

// noSuchImage suggests images in the spelling that the user chose: a slug, or a name with spaces.
func (r *resolution) noSuchImage(name string, images []godo.Image) error {
	var choices []string
	for _, image := range images {
		if image.Slug == "" || strings.Contains(name, " ") {
			choices = append(choices, strconv.Quote(fullName(image)))
		} else {
			choices = append(choices, image.Slug)
		}
	}
	if name == "" {
		return r.origin.Errorf("image", "image is not set; %s", translate.Try(translate.NearestNames("ubuntu", choices)))
	}
	return r.origin.Errorf("image", "DigitalOcean has no current image %q; %s", name, translate.Try(translate.NearestNames(name, choices)))
}
