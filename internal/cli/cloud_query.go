package cli

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/saltcloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (a *app) queryTask(query saltcloud.Query, request *pb.CloudRequest) cloudTask {
	return func(ctx context.Context, master *client.Client) error {
		survey := &pb.SurveyRequest{Provider: request.GetProvider(), Map: request.GetMap(), Leftovers: len(request.GetNames()) == 0}
		document, warnings, err := query.Ask(ctx, master, survey, request.GetNames())
		if err != nil {
			return err
		}
		a.warn(warnings)
		return a.showDocument(document)
	}
}

func (a *app) catalogueTask(catalogue pb.Catalogue, alias string, request *pb.CloudRequest) cloudTask {
	overrides := value.Merge(value.MapFromProto(request.GetDefaults()), value.MapFromProto(request.GetOverrides()))
	return func(ctx context.Context, master *client.Client) error {
		document, err := saltcloud.Catalogue(ctx, master, catalogue, alias, overrides)
		if err != nil {
			return err
		}
		return a.showDocument(document)
	}
}

// providerFunction serves -f with the functions that every one of Salt's drivers has.
func (a *app) providerFunction(function string, request *pb.CloudRequest) (cloudTask, error) {
	if len(request.GetNames()) != 1 {
		return nil, usageError("-f takes a function and one provider's alias")
	}
	request.Provider, request.Names = request.GetNames()[0], nil
	switch function {
	case "avail_images", "list_images":
		return a.catalogueTask(pb.Catalogue_CATALOGUE_IMAGES, request.GetProvider(), request), nil
	case "avail_sizes", "list_sizes":
		return a.catalogueTask(pb.Catalogue_CATALOGUE_SIZES, request.GetProvider(), request), nil
	case "avail_locations", "list_locations":
		return a.catalogueTask(pb.Catalogue_CATALOGUE_LOCATIONS, request.GetProvider(), request), nil
	}
	if query := saltcloud.Query(function); query.Known() {
		return a.queryTask(query, request), nil
	}
	return nil, fmt.Errorf("there is no function %q; there are avail_images, avail_sizes, avail_locations, list_nodes, list_nodes_full and list_nodes_select", function)
}
