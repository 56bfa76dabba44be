package digitalocean

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// pageSize is the most that the API allows.
const pageSize = 200

type lister[T any] func(context.Context, *godo.ListOptions) ([]T, *godo.Response, error)

// listAll reads every page. It counts them itself, so that a link cannot send the token elsewhere.
func listAll[T any](ctx context.Context, d *driver, what string, list lister[T], id func(T) string) ([]T, error) {
	all, err := translate.AllPages(id, func(number int) (page translate.Page[T], err error) {
		var response *godo.Response
		if page.Items, response, err = list(ctx, &godo.ListOptions{Page: number, PerPage: pageSize}); err != nil {
			return page, err
		}
		if response.Meta != nil {
			page.Total = response.Meta.Total
		}
		if page.More = response.Links != nil && !response.Links.IsLastPage(); page.More && leadsBack(response.Links.Pages.Next, number) {
			return page, translate.ErrPagingLoop
		}
		return page, nil
	})
	return all, d.explain(err, "listing "+what)
}

func leadsBack(link string, current int) bool {
	next, err := url.Parse(link)
	if err != nil {
		return false
	}
	number, err := strconv.Atoi(next.Query().Get("page"))
	return err == nil && number <= current
}

func cached[T any](ctx context.Context, d *driver, cache *translate.Cache[[]T], what string, list lister[T], id func(T) string) ([]T, error) {
	return cache.Get(ctx, d.scope, func() ([]T, error) { return listAll(ctx, d, what, list, id) })
}

func dropletID(droplet godo.Droplet) string    { return strconv.Itoa(droplet.ID) }
func keyID(key godo.Key) string                { return strconv.Itoa(key.ID) }
func imageID(image godo.Image) string          { return strconv.Itoa(image.ID) }
func firewallID(firewall godo.Firewall) string { return firewall.ID }
func regionSlug(region godo.Region) string     { return region.Slug }
func sizeSlug(size godo.Size) string           { return size.Slug }

func (d *driver) regions(ctx context.Context) ([]godo.Region, error) {
	return cached(ctx, d, &d.lookups.regions, "the regions", d.api.Regions.List, regionSlug)
}

func (d *driver) sizes(ctx context.Context) ([]godo.Size, error) {
	return cached(ctx, d, &d.lookups.sizes, "the sizes", d.api.Sizes.List, sizeSlug)
}

func (d *driver) images(ctx context.Context) ([]godo.Image, error) {
	return cached(ctx, d, &d.lookups.images, "the images", d.api.Images.List, imageID)
}

// droplets adds those with GPUs, which the other listings leave out.
func (d *driver) droplets(ctx context.Context, list lister[godo.Droplet]) ([]godo.Droplet, error) {
	droplets, err := listAll(ctx, d, "the droplets", list, dropletID)
	if err != nil {
		return nil, err
	}
	withGPUs, err := listAll(ctx, d, "the GPU droplets", d.api.Droplets.ListWithGPUs, dropletID)
	for _, droplet := range withGPUs {
		if !slices.ContainsFunc(droplets, func(other godo.Droplet) bool { return other.ID == droplet.ID }) {
			droplets = append(droplets, droplet)
		}
	}
	return droplets, err
}

// Catalogue names each entry by its slug, and a private image by its id.
func (d *driver) Catalogue(ctx context.Context, which pb.Catalogue) (*value.Map, error) {
	switch which {
	case pb.Catalogue_CATALOGUE_LOCATIONS:
		return catalogue(ctx, d.regions, regionSlug, func(r godo.Region) bool { return r.Available })
	case pb.Catalogue_CATALOGUE_SIZES:
		return catalogue(ctx, d.sizes, sizeSlug, func(s godo.Size) bool { return s.Available })
	case pb.Catalogue_CATALOGUE_IMAGES:
		return catalogue(ctx, d.images, func(i godo.Image) string { return cmp.Or(i.Slug, imageID(i)) }, usable)
	}
	return nil, fmt.Errorf("there is no catalogue %v at DigitalOcean", which)
}

func catalogue[T any](ctx context.Context, list func(context.Context) ([]T, error), name func(T) string, offered func(T) bool) (*value.Map, error) {
	items, err := list(ctx)
	if err != nil {
		return nil, err
	}
	return translate.Catalogue(only(items, offered), name)
}

// only leaves items as they are, since they may be cached.
func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
