package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output/report"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (a *app) queryTask(f cloudFlags, request *pb.CloudRequest) cloudTask {
	return func(ctx context.Context, master *client.Client) error {
		survey, err := master.Survey(ctx, &pb.SurveyRequest{
			Provider: request.GetProvider(), Map: request.GetMap(), Details: f.fullQuery || f.selectQuery, Leftovers: len(request.GetNames()) == 0,
		})
		if err != nil {
			return err
		}
		if f.selectQuery && len(survey.GetSelection()) == 0 {
			return errors.New("-S shows the fields in query.selection, which is not set: add `query.selection: [id, state]` to the cloud file")
		}
		var fields []string
		if f.selectQuery {
			fields = survey.GetSelection()
		}
		document, warnings := report.Listing(survey, request.GetNames(), fields)
		a.warn(warnings)
		return a.showDocument(document)
	}
}

func (a *app) catalogueTask(catalogue pb.Catalogue, alias string, request *pb.CloudRequest) cloudTask {
	if alias == "all" {
		alias = ""
	}
	overrides := value.Merge(value.MapFromProto(request.GetDefaults()), value.MapFromProto(request.GetOverrides()))
	return func(ctx context.Context, master *client.Client) error {
		reply, err := master.Catalogue(ctx, &pb.CatalogueRequest{Provider: alias, Catalogue: catalogue, Overrides: value.SettingsToProto(overrides)})
		if err != nil {
			return err
		}
		entries := value.MapFromProto(reply.GetEntries())
		return cmp.Or(a.printing.print(entries), failures(reply.GetErrors(), entries.Len()+len(reply.GetErrors())))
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
	case "list_nodes", "list_nodes_min", "list_nodes_full", "list_nodes_select":
		return a.queryTask(cloudFlags{fullQuery: strings.HasSuffix(function, "full"), selectQuery: strings.HasSuffix(function, "select")}, request), nil
	}
	return nil, fmt.Errorf("there is no function %q; there are avail_images, avail_sizes, avail_locations, list_nodes, list_nodes_full and list_nodes_select", function)
}
