package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// leftoversName holds what belongs to no machine. No machine of Natron's can have a space in its name.
const leftoversName = "(left over, still billed)"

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
		document := value.NewMap()
		for _, machine := range survey.GetMachines() {
			if names := request.GetNames(); len(names) > 0 && !slices.Contains(names, machine.GetName()) {
				continue
			}
			fields := machineDocument(machine)
			if f.selectQuery {
				for _, field := range fields.Entries() {
					if !slices.Contains(survey.GetSelection(), field.KeyText()) {
						fields.Delete(field.KeyText())
					}
				}
			}
			if machine.GetAbsent() {
				place(document, machine, value.String("Absent"))
			} else {
				place(document, machine, fields)
			}
		}
		for _, leftover := range survey.GetLeftovers() {
			resource := leftover.GetResource()
			document.Branch(leftover.GetProvider()).Branch(leftover.GetDriver()).Branch(leftoversName).Set(resource.GetId(), value.String(resource.Describe()))
		}
		var unlisted []string
		for _, provider := range survey.GetProviders() {
			if text := provider.GetAlias() + ": " + provider.GetError(); provider.GetUnsupported() {
				a.warn([]string{text})
			} else if provider.GetError() != "" {
				unlisted = append(unlisted, text)
			}
		}
		return cmp.Or(a.printing.print(document), failures(unlisted, len(survey.GetProviders())))
	}
}

// place files a machine under alias, driver and name. A second of the same name gets its id beside it.
func place(document *value.Map, machine *pb.Listed, fields value.Value) {
	names, name := document.Branch(machine.GetProvider()).Branch(machine.GetDriver()), machine.GetName()
	if _, taken := names.Get(name); taken {
		name = fmt.Sprintf("%s (%s)", name, machine.GetInstance().GetId())
	}
	names.Set(name, fields)
}

// machineDocument is Salt's short listing over the provider's details, with what Natron knows besides.
func machineDocument(machine *pb.Listed) *value.Map {
	fields := value.Merge(value.MapFromProto(machine.GetInstance().GetDetails()), value.FromMessage(machine.GetInstance().Summary()))
	fields.Set("name", value.String(machine.GetName()))
	if machine.GetProfile() != "" {
		fields.Set("profile", value.String(machine.GetProfile()))
	}
	standing := bus.PhaseName(machine.GetPhase())
	switch {
	case machine.GetCreateId() == "":
		standing = "unmanaged"
	case machine.GetFailure() != nil:
		fields.Set("error", value.String(describeFailure(machine.GetName(), machine.GetFailure())))
	}
	if machine.GetGone() {
		fields.Set("state", value.String("gone"))
	} else if machine.GetInstance().GetId() == "" && machine.GetPhase() != pb.Phase_PHASE_CREATED && machine.GetPhase() != pb.Phase_PHASE_ADOPTED {
		// No provider says what state it is in.
		fields.Set("state", value.String(standing))
	}
	fields.Set("natron", value.String(standing))
	return fields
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
