package ec2

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud/translate"
)

// The most that a page may hold.
const (
	pageSize       int32 = 1000
	volumePageSize int32 = 500
	typePageSize   int32 = 100
)

// maxPages ends a listing whose tokens never do.
const maxPages = 10_000

// allPages follows the tokens to the end. EC2 filters after it pages, so any page may be empty.
func allPages[T any](fetch func(token *string) (items []T, next *string, err error)) (all []T, err error) {
	var token *string
	for seen := map[string]bool{}; !seen[aws.ToString(token)] && len(seen) < maxPages; {
		seen[aws.ToString(token)] = true
		var items []T
		if items, token, err = fetch(token); err != nil {
			return nil, err
		}
		if all = append(all, items...); aws.ToString(token) == "" {
			return all, nil
		}
	}
	return nil, translate.ErrPagingLoop
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// pageOf leaves the size out of a request by id, since EC2 refuses the two together.
func pageOf[ID any](size int32, ids []ID) *int32 {
	if len(ids) > 0 {
		return nil
	}
	return &size
}

func (d *driver) instances(ctx context.Context, ids []string, filters ...types.Filter) ([]types.Instance, error) {
	return allPages(func(token *string) (instances []types.Instance, _ *string, _ error) {
		page, err := d.api().DescribeInstances(ctx, &sdk.DescribeInstancesInput{InstanceIds: ids, Filters: filters, MaxResults: pageOf(pageSize, ids), NextToken: token})
		if err != nil {
			return nil, nil, err
		}
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return instances, page.NextToken, nil
	})
}

// liveInstances leaves out the terminated, which stay listed with their tags for about an hour.
func (d *driver) liveInstances(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	all, err := d.instances(ctx, nil, filters...)
	return only(all, func(i types.Instance) bool { return stateOf(i) != types.InstanceStateNameTerminated }), d.explain(err, "listing the instances")
}

func (d *driver) volumes(ctx context.Context, ids []string, filters ...types.Filter) ([]types.Volume, error) {
	all, err := allPages(func(token *string) ([]types.Volume, *string, error) {
		page, err := d.api().DescribeVolumes(ctx, &sdk.DescribeVolumesInput{VolumeIds: ids, Filters: filters, MaxResults: pageOf(volumePageSize, ids), NextToken: token})
		if err != nil {
			return nil, nil, err
		}
		return page.Volumes, page.NextToken, nil
	})
	return only(all, func(v types.Volume) bool { return v.State != types.VolumeStateDeleted }), err
}

func (d *driver) groups(ctx context.Context, ids []string, filters ...types.Filter) ([]types.SecurityGroup, error) {
	return allPages(func(token *string) ([]types.SecurityGroup, *string, error) {
		page, err := d.api().DescribeSecurityGroups(ctx, &sdk.DescribeSecurityGroupsInput{GroupIds: ids, Filters: filters, MaxResults: pageOf(pageSize, ids), NextToken: token})
		if err != nil {
			return nil, nil, err
		}
		return page.SecurityGroups, page.NextToken, nil
	})
}

// keyPairs needs no paging: the API has none for them.
func (d *driver) keyPairs(ctx context.Context, filters ...types.Filter) ([]types.KeyPairInfo, error) {
	answer, err := d.api().DescribeKeyPairs(ctx, &sdk.DescribeKeyPairsInput{Filters: filters, IncludePublicKey: new(true)})
	if err != nil {
		return nil, d.explain(err, "listing the key pairs")
	}
	return answer.KeyPairs, nil
}

// describe returns an instance, even a terminated one.
func (d *driver) describe(ctx context.Context, id string) (types.Instance, error) {
	found, err := d.instances(ctx, []string{id})
	return theOne(d, id, found, d.explainAbout(err, "looking up", id))
}

func (d *driver) volume(ctx context.Context, id string) (types.Volume, error) {
	found, err := d.volumes(ctx, []string{id})
	return theOne(d, id, found, d.explainAbout(err, "looking up", id))
}

func (d *driver) group(ctx context.Context, id string) (types.SecurityGroup, error) {
	found, err := d.groups(ctx, []string{id})
	return theOne(d, id, found, d.explainAbout(err, "looking up", id))
}

func (d *driver) keyPair(ctx context.Context, id string) (types.KeyPairInfo, error) {
	found, err := d.keyPairs(ctx, filter("key-pair-id", id))
	return theOne(d, id, found, err)
}

// theOne takes an empty answer for ErrGone.
func theOne[T any](d *driver, id string, found []T, err error) (none T, _ error) {
	if len(found) == 0 {
		return none, cmp.Or(err, d.gone(id))
	}
	return found[0], nil
}

func (d *driver) subnets(ctx context.Context) ([]types.Subnet, error) {
	return d.lookups.subnets.Get(ctx, d.scope(), func() ([]types.Subnet, error) {
		all, err := allPages(func(token *string) ([]types.Subnet, *string, error) {
			page, err := d.api().DescribeSubnets(ctx, &sdk.DescribeSubnetsInput{MaxResults: new(pageSize), NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return page.Subnets, page.NextToken, nil
		})
		return all, d.explain(err, "listing the subnets")
	})
}

// sizes returns the region's instance type of one name, or with no name all of them.
func (d *driver) sizes(ctx context.Context, name string) ([]types.InstanceTypeInfo, error) {
	var names []types.InstanceType
	if name != "" {
		names = append(names, types.InstanceType(name))
	}
	return d.lookups.sizes.Get(ctx, d.scope(name), func() ([]types.InstanceTypeInfo, error) {
		all, err := allPages(func(token *string) ([]types.InstanceTypeInfo, *string, error) {
			page, err := d.api().DescribeInstanceTypes(ctx, &sdk.DescribeInstanceTypesInput{InstanceTypes: names, MaxResults: pageOf(typePageSize, names), NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return page.InstanceTypes, page.NextToken, nil
		})
		return all, d.explain(err, "listing the instance types")
	})
}

func (d *driver) images(ctx context.Context, request sdk.DescribeImagesInput) ([]types.Image, error) {
	all, err := allPages(func(token *string) ([]types.Image, *string, error) {
		request.MaxResults, request.NextToken = pageOf(pageSize, request.ImageIds), token
		page, err := d.api().DescribeImages(ctx, &request)
		if err != nil {
			return nil, nil, err
		}
		return page.Images, page.NextToken, nil
	})
	return only(all, func(i types.Image) bool { return i.State == types.ImageStateAvailable }), d.explain(err, "listing the images")
}

// only leaves items as they are, since they may be cached.
func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
