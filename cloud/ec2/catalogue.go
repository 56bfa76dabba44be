package ec2

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Catalogue gives only the main facts of sizes and images, of which there are thousands.
func (d *driver) Catalogue(ctx context.Context, which pb.Catalogue) (*value.Map, error) {
	switch which {
	case pb.Catalogue_CATALOGUE_LOCATIONS:
		return d.regionCatalogue(ctx)
	case pb.Catalogue_CATALOGUE_SIZES:
		return d.sizeCatalogue(ctx)
	case pb.Catalogue_CATALOGUE_IMAGES:
		return d.imageCatalogue(ctx)
	}
	return nil, fmt.Errorf("there is no catalogue %v at EC2", which)
}

func (d *driver) regionCatalogue(ctx context.Context) (*value.Map, error) {
	answer, err := d.api().DescribeRegions(ctx, nil)
	if err != nil {
		return nil, d.explain(err, "listing the regions")
	}
	type entry struct {
		Name     string `json:"name"`
		Endpoint string `json:"endpoint"`
	}
	var entries []entry
	for _, region := range answer.Regions {
		entries = append(entries, entry{aws.ToString(region.RegionName), aws.ToString(region.Endpoint)})
	}
	return translate.Catalogue(entries, func(e entry) string { return e.Name })
}

func (d *driver) sizeCatalogue(ctx context.Context) (*value.Map, error) {
	sizes, err := d.sizes(ctx, "")
	if err != nil {
		return nil, err
	}
	type entry struct {
		ID           string  `json:"id"`
		Architecture string  `json:"architecture"`
		Cores        int     `json:"cores"`
		Memory       float64 `json:"ram_gib"`
	}
	var entries []entry
	for _, size := range sizes {
		shape := shapeOf(size)
		entries = append(entries, entry{shape.Name, shape.Arch, shape.CPUs, shape.MemoryGB})
	}
	return translate.Catalogue(entries, func(e entry) string { return e.ID })
}

// imageCatalogue lists the images of the provider's owner. Without one it lists the account's own and
// the usual distributions, since Amazon alone has tens of thousands.
func (d *driver) imageCatalogue(ctx context.Context) (*value.Map, error) {
	requests := []sdk.DescribeImagesInput{{Owners: d.Owners}}
	if len(d.Owners) == 0 {
		usual := filter("name", "al2023-ami-2023*", "debian-??-*", "ubuntu/images/hvm-ssd*/ubuntu-*-server-*")
		requests = []sdk.DescribeImagesInput{{Owners: []string{"self"}}, {Owners: []string{"amazon"}, Filters: []types.Filter{usual}}}
	}
	type entry struct {
		ID           string `json:"imageId"`
		Name         string `json:"name"`
		Architecture string `json:"architecture"`
		Owner        string `json:"imageOwnerId"`
		Created      string `json:"creationDate"`
	}
	var entries []entry
	for _, request := range requests {
		images, err := d.images(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, i := range images {
			entries = append(entries, entry{aws.ToString(i.ImageId), aws.ToString(i.Name), string(i.Architecture), aws.ToString(i.OwnerId), aws.ToString(i.CreationDate)})
		}
	}
	return translate.Catalogue(entries, func(e entry) string { return e.ID })
}
