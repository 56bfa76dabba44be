package scaleway

import (
	"context"
	"fmt"
	"slices"

	"github.com/scaleway/scaleway-sdk-go/api/marketplace/v2"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Catalogue lists the sizes and private images of the provider's location.
func (d *driver) Catalogue(ctx context.Context, which pb.Catalogue) (*value.Map, error) {
	if which == pb.Catalogue_CATALOGUE_LOCATIONS {
		return locations()
	}
	zone, err := d.parseZone(d.location)
	if err != nil {
		return nil, err
	}
	switch which {
	case pb.Catalogue_CATALOGUE_IMAGES:
		return d.imageCatalogue(ctx, zone)
	case pb.Catalogue_CATALOGUE_SIZES:
		sizes, err := d.sizes(ctx, zone)
		if err != nil {
			return nil, err
		}
		current := slices.DeleteFunc(slices.Clone(sizes), func(s *size) bool { return s.EndOfService })
		return translate.Catalogue(current, func(s *size) string { return s.Name })
	}
	return nil, fmt.Errorf("there is no catalogue %v at Scaleway", which)
}

func locations() (*value.Map, error) {
	type location struct {
		ID     scw.Zone   `json:"id"`
		Name   string     `json:"name"`
		Region scw.Region `json:"region"`
	}
	var all []*location
	for _, zone := range zones() {
		all = append(all, &location{zone, cityOf(zone) + " " + numberOf(zone), regionOf(zone)})
	}
	return translate.Catalogue(all, func(l *location) string { return l.ID.String() })
}

func (d *driver) imageCatalogue(ctx context.Context, zone scw.Zone) (*value.Map, error) {
	labels, err := d.labels(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := translate.Catalogue(labels, func(i *marketplace.Image) string { return i.Label })
	if err != nil {
		return nil, err
	}
	project, err := d.Account(ctx)
	if err != nil {
		return nil, err
	}
	own, err := d.ownImages(ctx, zone, project)
	if err != nil {
		return nil, err
	}
	for _, i := range own { // by id, since their names need not be unique
		described, err := translate.Describe(&i)
		if err != nil {
			return nil, err
		}
		entries.Set(i.ID, described)
	}
	return entries, nil
}
