package scaleway

import (
	"context"
	"maps"
	"net/http"
	"slices"

	block "github.com/scaleway/scaleway-sdk-go/api/block/v1"
	iam "github.com/scaleway/scaleway-sdk-go/api/iam/v1alpha1"
	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/api/ipam/v1"
	"github.com/scaleway/scaleway-sdk-go/api/marketplace/v2"
	"github.com/scaleway/scaleway-sdk-go/api/vpc/v2"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud/translate"
)

// pageSize is the most that the API allows.
const pageSize uint32 = 100

// listAll reads every page. The SDK's own paging stops early when the total is missing, and takes a
// repeated page for a new one.
func listAll[Answer, T any](d *driver, what string, id func(T) string, fetch func(page *int32) (*Answer, error), read func(*Answer) ([]T, int)) ([]T, error) {
	var received int
	all, err := translate.AllPages(id, func(number int) (translate.Page[T], error) {
		answer, err := fetch(new(int32(number)))
		if err != nil {
			return translate.Page[T]{}, err
		}
		items, total := read(answer)
		if number == 1 {
			received = 0
		}
		received += len(items)
		more := len(items) > 0 && (received < total || (total == 0 && len(items) >= int(pageSize)))
		return translate.Page[T]{Items: items, Total: total, More: more}, nil
	})
	return all, d.explain(err, "listing "+what)
}

func (d *driver) listServers(ctx context.Context, request instance.ListServersRequest) ([]*instance.Server, error) {
	request.Order = instance.ListServersRequestOrderCreationDateAsc
	return listAll(d, "the servers in "+request.Zone.String(), func(s *instance.Server) string { return s.ID },
		func(page *int32) (*instance.ListServersResponse, error) {
			request.Page, request.PerPage = page, new(pageSize)
			return d.instances.ListServers(&request, scw.WithContext(ctx))
		},
		func(a *instance.ListServersResponse) ([]*instance.Server, int) { return a.Servers, int(a.TotalCount) })
}

func (d *driver) listIPs(ctx context.Context, request instance.ListIPsRequest) ([]*instance.IP, error) {
	return listAll(d, "the addresses in "+request.Zone.String(), func(ip *instance.IP) string { return ip.ID },
		func(page *int32) (*instance.ListIPsResponse, error) {
			request.Page, request.PerPage = page, new(pageSize)
			return d.instances.ListIPs(&request, scw.WithContext(ctx))
		},
		func(a *instance.ListIPsResponse) ([]*instance.IP, int) { return a.IPs, int(a.TotalCount) })
}

func (d *driver) listGroups(ctx context.Context, request instance.ListSecurityGroupsRequest) ([]*instance.SecurityGroup, error) {
	return listAll(d, "the security groups in "+request.Zone.String(), func(g *instance.SecurityGroup) string { return g.ID },
		func(page *int32) (*instance.ListSecurityGroupsResponse, error) {
			request.Page, request.PerPage = page, new(pageSize)
			return d.instances.ListSecurityGroups(&request, scw.WithContext(ctx))
		},
		func(a *instance.ListSecurityGroupsResponse) ([]*instance.SecurityGroup, int) {
			return a.SecurityGroups, int(a.TotalCount)
		})
}

func (d *driver) listRules(ctx context.Context, zone scw.Zone, group string) ([]*instance.SecurityGroupRule, error) {
	return listAll(d, "the rules of security group "+group, func(r *instance.SecurityGroupRule) string { return r.ID },
		func(page *int32) (*instance.ListSecurityGroupRulesResponse, error) {
			request := instance.ListSecurityGroupRulesRequest{Zone: zone, SecurityGroupID: group, Page: page, PerPage: new(pageSize)}
			return d.instances.ListSecurityGroupRules(&request, scw.WithContext(ctx))
		},
		func(a *instance.ListSecurityGroupRulesResponse) ([]*instance.SecurityGroupRule, int) {
			return a.Rules, int(a.TotalCount)
		})
}

func (d *driver) listLocalVolumes(ctx context.Context, request instance.ListVolumesRequest) ([]*instance.Volume, error) {
	return listAll(d, "the local volumes in "+request.Zone.String(), func(v *instance.Volume) string { return v.ID },
		func(page *int32) (*instance.ListVolumesResponse, error) {
			request.Page, request.PerPage = page, new(pageSize)
			return d.instances.ListVolumes(&request, scw.WithContext(ctx))
		},
		func(a *instance.ListVolumesResponse) ([]*instance.Volume, int) { return a.Volumes, int(a.TotalCount) })
}

func (d *driver) listBlockVolumes(ctx context.Context, request block.ListVolumesRequest) ([]*block.Volume, error) {
	volumes, err := listAll(d, "the block volumes in "+request.Zone.String(), func(v *block.Volume) string { return v.ID },
		func(page *int32) (*block.ListVolumesResponse, error) {
			request.Page, request.PageSize = page, new(pageSize)
			return d.blocks.ListVolumes(&request, scw.WithContext(ctx))
		},
		func(a *block.ListVolumesResponse) ([]*block.Volume, int) { return a.Volumes, int(a.TotalCount) })
	return volumes, d.unlessNoBlockStorage(err, request.Zone)
}

func (d *driver) listBlockSnapshots(ctx context.Context, zone scw.Zone, project string) ([]*block.Snapshot, error) {
	snapshots, err := listAll(d, "the block snapshots in "+zone.String(), func(s *block.Snapshot) string { return s.ID },
		func(page *int32) (*block.ListSnapshotsResponse, error) {
			request := block.ListSnapshotsRequest{Zone: zone, ProjectID: &project, Page: page, PageSize: new(pageSize)}
			return d.blocks.ListSnapshots(&request, scw.WithContext(ctx))
		},
		func(a *block.ListSnapshotsResponse) ([]*block.Snapshot, int) { return a.Snapshots, int(a.TotalCount) })
	return snapshots, d.unlessNoBlockStorage(err, zone)
}

// unlessNoBlockStorage passes over a refusal from a zone in which the SDK knows of servers but of no block storage.
func (d *driver) unlessNoBlockStorage(err error, zone scw.Zone) error {
	refused := notFound(err) || is[*scw.InvalidArgumentsError](err) || status(err) == http.StatusNotFound || status(err) == http.StatusBadRequest
	if refused && !slices.Contains(d.blocks.Zones(), zone) {
		return nil
	}
	return err
}

func (d *driver) listLocalSnapshots(ctx context.Context, zone scw.Zone, project string) ([]*instance.Snapshot, error) {
	return listAll(d, "the local snapshots in "+zone.String(), func(s *instance.Snapshot) string { return s.ID },
		func(page *int32) (*instance.ListSnapshotsResponse, error) {
			request := instance.ListSnapshotsRequest{Zone: zone, Project: &project, Page: page, PerPage: new(pageSize)}
			return d.instances.ListSnapshots(&request, scw.WithContext(ctx))
		},
		func(a *instance.ListSnapshotsResponse) ([]*instance.Snapshot, int) {
			return a.Snapshots, int(a.TotalCount)
		})
}

func (d *driver) listPrivateImages(ctx context.Context, zone scw.Zone, project string) ([]*instance.Image, error) {
	return listAll(d, "the project's images in "+zone.String(), func(i *instance.Image) string { return i.ID },
		func(page *int32) (*instance.ListImagesResponse, error) {
			request := instance.ListImagesRequest{Zone: zone, Project: &project, Public: new(false), Page: page, PerPage: new(pageSize)}
			return d.instances.ListImages(&request, scw.WithContext(ctx))
		},
		func(a *instance.ListImagesResponse) ([]*instance.Image, int) { return a.Images, int(a.TotalCount) })
}

func (d *driver) listSSHKeys(ctx context.Context) ([]*iam.SSHKey, error) {
	return listAll(d, "the SSH keys", func(k *iam.SSHKey) string { return k.ID },
		func(page *int32) (*iam.ListSSHKeysResponse, error) {
			return d.iam.ListSSHKeys(&iam.ListSSHKeysRequest{Page: page, PageSize: new(pageSize)}, scw.WithContext(ctx))
		},
		func(a *iam.ListSSHKeysResponse) ([]*iam.SSHKey, int) { return a.SSHKeys, int(a.TotalCount) })
}

func (d *driver) listPrivateIPs(ctx context.Context, request ipam.ListIPsRequest) ([]*ipam.IP, error) {
	return listAll(d, "the private addresses in "+request.Region.String(), func(ip *ipam.IP) string { return ip.ID },
		func(page *int32) (*ipam.ListIPsResponse, error) {
			request.Page, request.PageSize = page, new(pageSize)
			return d.ipam.ListIPs(&request, scw.WithContext(ctx))
		},
		func(a *ipam.ListIPsResponse) ([]*ipam.IP, int) { return a.IPs, int(a.TotalCount) })
}

// The listings below are cached.

func (d *driver) networks(ctx context.Context, region scw.Region, project string) ([]*vpc.PrivateNetwork, error) {
	return d.lookups.networks.Get(ctx, d.scope+region.String(), func() ([]*vpc.PrivateNetwork, error) {
		return listAll(d, "the private networks in "+region.String(), func(n *vpc.PrivateNetwork) string { return n.ID },
			func(page *int32) (*vpc.ListPrivateNetworksResponse, error) {
				request := vpc.ListPrivateNetworksRequest{Region: region, ProjectID: &project, Page: page, PageSize: new(pageSize)}
				return d.vpc.ListPrivateNetworks(&request, scw.WithContext(ctx))
			},
			func(a *vpc.ListPrivateNetworksResponse) ([]*vpc.PrivateNetwork, int) {
				return a.PrivateNetworks, int(a.TotalCount)
			})
	})
}

// labels returns the marketplace's current images.
func (d *driver) labels(ctx context.Context) ([]*marketplace.Image, error) {
	return d.lookups.labels.Get(ctx, d.scope, func() ([]*marketplace.Image, error) {
		return listAll(d, "the marketplace's images", func(i *marketplace.Image) string { return i.ID },
			func(page *int32) (*marketplace.ListImagesResponse, error) {
				return d.marketplace.ListImages(&marketplace.ListImagesRequest{Page: page, PageSize: new(pageSize)}, scw.WithContext(ctx))
			},
			func(a *marketplace.ListImagesResponse) ([]*marketplace.Image, int) {
				return a.Images, int(a.TotalCount)
			})
	})
}

// localImages returns a label's images in a zone, one for each architecture and kind of root disk.
func (d *driver) localImages(ctx context.Context, zone scw.Zone, label string, kind marketplace.LocalImageType) ([]*marketplace.LocalImage, error) {
	return d.lookups.localImages.Get(ctx, d.scope+zone.String()+" "+kind.String()+" "+label, func() ([]*marketplace.LocalImage, error) {
		images, err := listAll(d, "the images of "+label, func(i *marketplace.LocalImage) string { return i.ID },
			func(page *int32) (*marketplace.ListLocalImagesResponse, error) {
				request := marketplace.ListLocalImagesRequest{Zone: &zone, ImageLabel: &label, Type: kind, Page: page, PageSize: new(pageSize)}
				return d.marketplace.ListLocalImages(&request, scw.WithContext(ctx))
			},
			func(a *marketplace.ListLocalImagesResponse) ([]*marketplace.LocalImage, int) {
				return a.LocalImages, int(a.TotalCount)
			})
		if notFound(err) {
			return nil, nil
		}
		return images, err
	})
}

func (d *driver) sizes(ctx context.Context, zone scw.Zone) ([]*size, error) {
	return d.lookups.sizes.Get(ctx, d.scope+zone.String(), func() ([]*size, error) {
		return listAll(d, "the sizes in "+zone.String(), func(s *size) string { return s.Name },
			func(page *int32) (*instance.ListServersTypesResponse, error) {
				request := instance.ListServersTypesRequest{Zone: zone, Page: page, PerPage: new(pageSize)}
				return d.instances.ListServersTypes(&request, scw.WithContext(ctx))
			},
			func(a *instance.ListServersTypesResponse) (sizes []*size, total int) {
				for _, name := range slices.Sorted(maps.Keys(a.Servers)) {
					sizes = append(sizes, &size{name, a.Servers[name]})
				}
				return sizes, int(a.TotalCount)
			})
	})
}

// shortages names the sizes that a zone has run out of.
func (d *driver) shortages(ctx context.Context, zone scw.Zone) ([]string, error) {
	return d.lookups.stock.Get(ctx, d.scope+zone.String(), func() ([]string, error) {
		short := map[string]bool{}
		names, err := listAll(d, "the stock in "+zone.String(), func(name string) string { return name },
			func(page *int32) (*instance.GetServerTypesAvailabilityResponse, error) {
				request := instance.GetServerTypesAvailabilityRequest{Zone: zone, Page: page, PerPage: new(pageSize)}
				return d.instances.GetServerTypesAvailability(&request, scw.WithContext(ctx))
			},
			func(a *instance.GetServerTypesAvailabilityResponse) ([]string, int) {
				for name, stock := range a.Servers {
					short[name] = stock.Availability == instance.ServerTypesAvailabilityShortage
				}
				return slices.Collect(maps.Keys(a.Servers)), int(a.TotalCount)
			})
		return slices.DeleteFunc(names, func(name string) bool { return !short[name] }), err
	})
}
