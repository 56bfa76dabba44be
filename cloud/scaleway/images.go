package scaleway

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/api/marketplace/v2"
	"github.com/scaleway/scaleway-sdk-go/scw"
	"github.com/scaleway/scaleway-sdk-go/validation"

	"github.com/natron-fleet/natron/cloud/translate"
)

// image is anything that a root disk can be copied from.
type image struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arch is empty for a snapshot.
	Arch     string  `json:"arch,omitempty"`
	Storage  storage `json:"storage"`
	GB       int     `json:"size_gb,omitempty"`
	Snapshot bool    `json:"snapshot"`
	State    string  `json:"state"`

	extraVolumes int
}

func imageOf(i *instance.Image) image {
	found := image{ID: i.ID, Name: i.Name, Arch: string(i.Arch), State: string(i.State), Storage: blockStorage, extraVolumes: len(i.ExtraVolumes)}
	if root := i.RootVolume; root != nil {
		if found.GB = gigabytes(root.Size); root.VolumeType == instance.VolumeVolumeTypeLSSD {
			found.Storage = localStorage
		}
	}
	return found
}

// ownImages returns the project's images and snapshots in a zone.
func (d *driver) ownImages(ctx context.Context, zone scw.Zone, project string) ([]image, error) {
	return d.lookups.ownImages.Get(ctx, d.scope+zone.String(), func() ([]image, error) {
		images, err := d.listPrivateImages(ctx, zone, project)
		if err != nil {
			return nil, err
		}
		blocks, err := d.listBlockSnapshots(ctx, zone, project)
		if err != nil {
			return nil, err
		}
		locals, err := d.listLocalSnapshots(ctx, zone, project)
		var own []image
		for _, i := range images {
			own = append(own, imageOf(i))
		}
		for _, s := range blocks {
			own = append(own, image{ID: s.ID, Name: s.Name, State: string(s.Status), Storage: blockStorage, GB: gigabytes(s.Size), Snapshot: true})
		}
		for _, s := range locals {
			own = append(own, image{ID: s.ID, Name: s.Name, State: string(s.State), Storage: localStorage, GB: gigabytes(s.Size), Snapshot: true})
		}
		return own, err
	})
}

func (r *resolution) chooseImage(ctx context.Context) (err error) {
	if r.image, err = r.findImage(ctx, strings.TrimSpace(r.settings.Image)); err != nil {
		return err
	}
	switch i := r.image; {
	case i.Arch != "" && i.Arch != r.plan.Arch:
		return r.origin.Errorf("image", "the image %s is for %s, but the size %s is %s; change one of them", i.Name, i.Arch, r.size.Name, r.plan.Arch)
	case i.State != "available" && i.State != "in_use":
		return r.origin.Errorf("image", "the image %s is not ready: Scaleway says %q", i.Name, i.State)
	case i.extraVolumes > 0:
		return r.origin.Errorf("image", "the image %s has more than one volume, which Natron does not support; give the snapshot of its root volume", i.Name)
	case r.rootStorage != "" && r.rootStorage != i.Storage:
		return r.origin.Errorf("image", "the image %s needs a %s root volume; remove the type from root_volume", i.Name, i.Storage)
	case i.Snapshot:
		r.plan.Details[snapshotDetail] = i.ID
		r.notice("a snapshot does not tell its architecture; " + i.Name + " must be for " + r.plan.Arch)
	}
	r.plan.Image, r.plan.ImageName = r.image.ID, r.image.Name
	return nil
}

// findImage tries an id, a label, the name of one of the project's own, and a marketplace name.
func (r *resolution) findImage(ctx context.Context, name string) (image, error) {
	if validation.IsUUID(name) {
		if found, err := r.imageByID(ctx, name); err != nil || found.ID != "" {
			return found, err
		}
	}
	labels, err := r.labels(ctx)
	if err != nil {
		return image{}, err
	}
	var choices []string
	for _, listed := range labels {
		if choices = append(choices, listed.Label); listed.Label == name {
			return r.marketplaceImage(ctx, listed)
		}
	}
	if name == "" {
		return image{}, r.origin.Errorf("image", "image is not set; %s", translate.Try(translate.NearestNames("ubuntu", choices)))
	}
	own, err := r.ownImages(ctx, r.zone, r.project)
	if err != nil {
		return image{}, err
	}
	if matches := r.bestCalled(own, name); len(matches) > 0 {
		word := translate.Word{Text: name, Pos: r.origin.Entry("image").Pos}
		return translate.Pick(word, "image", matches, func(i image) (string, string) { return i.ID, i.Name })
	}
	for _, listed := range labels {
		if translate.SameName(name, listed.Label) || translate.SameName(name, listed.Name) || name == listed.ID {
			return r.marketplaceImage(ctx, listed)
		}
	}
	for _, i := range own {
		choices = append(choices, i.Name)
	}
	return image{}, r.origin.Errorf("image", "Scaleway has no current image %q in %s; %s", name, r.zone, translate.Try(translate.NearestNames(name, choices)))
}

// bestCalled returns those of a name that fit best: images for the size's CPU, else snapshots, else any.
func (r *resolution) bestCalled(own []image, name string) []image {
	named := slices.DeleteFunc(slices.Clone(own), func(i image) bool { return i.ID != name && i.Name != name })
	for _, arch := range []string{r.plan.Arch, ""} {
		if fitting := slices.DeleteFunc(slices.Clone(named), func(i image) bool { return i.Arch != arch }); len(fitting) > 0 {
			return fitting
		}
	}
	return named
}

// imageByID also finds public images. Its result is zero if there is none.
func (r *resolution) imageByID(ctx context.Context, id string) (image, error) {
	return r.lookups.imagesByID.Get(ctx, r.scope+r.zone.String()+id, func() (image, error) {
		answer, err := r.instances.GetImage(&instance.GetImageRequest{Zone: r.zone, ImageID: id}, scw.WithContext(ctx))
		if notFound(err) {
			return image{}, nil
		}
		if err != nil || answer.Image == nil {
			return image{}, r.explain(cmp.Or(err, errEmptyAnswer), "looking up the image "+id)
		}
		return imageOf(answer.Image), nil
	})
}

// marketplaceImage picks the build that lists the size as compatible. That is what settles the architecture.
func (r *resolution) marketplaceImage(ctx context.Context, listed *marketplace.Image) (image, error) {
	for _, storage := range []storage{blockStorage, localStorage} {
		if r.rootStorage != "" && r.rootStorage != storage {
			continue
		}
		kind := marketplace.LocalImageTypeInstanceSbs
		if storage == localStorage {
			kind = marketplace.LocalImageTypeInstanceLocal
		}
		builds, err := r.localImages(ctx, r.zone, listed.Label, kind)
		if err != nil {
			return image{}, err
		}
		var fitting []string
		for _, build := range builds {
			if build.Arch == r.plan.Arch && slices.Contains(build.CompatibleCommercialTypes, r.size.Name) {
				fitting = append(fitting, build.ID)
			}
		}
		if len(fitting) > 1 {
			return image{}, r.origin.Errorf("image", "more than one build of %s fits %s; give its id: %s", listed.Label, r.size.Name, strings.Join(fitting, ", "))
		} else if len(fitting) == 1 {
			return image{ID: fitting[0], Name: listed.Name, Arch: r.plan.Arch, Storage: storage, State: "available"}, nil
		}
	}
	var onRoot string
	if r.rootStorage != "" {
		onRoot = " on a " + string(r.rootStorage) + " root volume"
	}
	return image{}, r.origin.Errorf("image", "%s has no build for %s (%s)%s in %s; choose another image or size", listed.Label, r.size.Name, r.plan.Arch, onRoot, r.zone)
}
