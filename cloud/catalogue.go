package cloud

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (w *Worker) catalogue(ctx context.Context, files *config.Files, request *pb.CatalogueRequest) (*pb.CatalogueReply, error) {
	providers, err := chooseProviders(files, request.GetProvider())
	if err != nil {
		return nil, err
	}
	entries, reply := value.NewMap(), &pb.CatalogueReply{}
	if request.GetCatalogue() == pb.Catalogue_CATALOGUE_PROFILES {
		for _, profile := range files.Profiles() {
			if profile.Err != nil {
				reply.Errors = append(reply.Errors, profile.Err.Error())
			} else if slices.ContainsFunc(providers, func(p config.Provider) bool { return p.Alias == profile.Provider }) {
				entries.Branch(profile.Name).Branch(profile.Provider)
			}
		}
		providers = nil
	}
	for _, configured := range providers {
		offered, err := w.offered(ctx, files, configured, request)
		if err != nil {
			reply.Errors = append(reply.Errors, fmt.Sprintf("%s: %v", configured.Alias, err))
			continue
		}
		entries.Branch(configured.Alias).Set(configured.Driver, value.MapFromProto(offered))
	}
	reply.Entries = value.MapToProto(entries)
	return reply, nil
}

func (w *Worker) offered(ctx context.Context, files *config.Files, configured config.Provider, request *pb.CatalogueRequest) (*pb.Map, error) {
	if request.GetCatalogue() == pb.Catalogue_CATALOGUE_PROVIDERS {
		return &pb.Map{}, nil
	}
	one := proto.CloneOf(request)
	one.Provider = configured.Alias + ":" + configured.Driver
	return orElsewhere(ctx, w, files, providerSpec(configured.Alias, configured.Driver, ""), askOffered, one, func() (*pb.Map, error) {
		configured.Settings = value.Merge(configured.Settings, value.MapFromProto(request.GetOverrides()))
		opened, err := w.openConfigured(files, configured)
		vendor, ok := opened.Driver.(Vendor)
		if err != nil || !ok {
			return &pb.Map{}, err
		}
		entries, err := vendor.Catalogue(ctx, request.GetCatalogue())
		return value.MapToProto(entries), err
	})
}

func (w *Worker) offeredFor(ctx context.Context, files *config.Files, request *pb.CatalogueRequest) (*pb.Map, error) {
	configured, err := files.Provider(request.GetProvider())
	if err != nil {
		return nil, err
	}
	return w.offered(ctx, files, configured, request)
}
