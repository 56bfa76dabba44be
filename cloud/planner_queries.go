package cloud

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Survey lists every machine, or those of a map.
func (p *Planner) Survey(ctx context.Context, _ bus.Principal, request *pb.SurveyRequest) (*pb.Survey, error) {
	files, err := p.Worker.loadFiles()
	if err != nil {
		return nil, err
	}
	if request.GetMap() == nil {
		return p.Worker.survey(ctx, files, request)
	}
	mapped, err := readMap(files, request.GetMap(), nil)
	if err != nil {
		return nil, err
	}
	survey, err := p.Worker.survey(ctx, files, &pb.SurveyRequest{Provider: request.GetProvider(), Details: request.GetDetails()})
	if err != nil {
		return nil, err
	}
	work := planning{survey: survey}
	work.index()
	survey.Machines = nil
	for _, machine := range mapped {
		found := work.find(machine)
		// A provider that could not be listed says nothing about its machines.
		if provider := work.surveyed(machine); len(found) == 0 && provider != nil && provider.GetError() == "" {
			found = []*pb.Listed{{Name: machine.Name, Provider: machine.Provider, Driver: machine.Driver, Absent: true}}
		}
		survey.Machines = append(survey.Machines, found...)
	}
	return survey, nil
}

// Power starts, stops or reboots a machine, and returns once that has happened.
func (p *Planner) Power(ctx context.Context, _ bus.Principal, request *pb.PowerRequest) (*pb.Instance, error) {
	files, err := p.Worker.loadFiles()
	if err != nil {
		return nil, err
	}
	if !forAdmin(ctx) {
		machine, err := p.listedAgain(ctx, files, request.GetMachine())
		if err != nil {
			return nil, err
		}
		request = &pb.PowerRequest{Machine: machine, Power: request.GetPower()}
	}
	return p.Worker.power(ctx, files, request)
}

// Catalogue lists providers, profiles, or what providers offer.
func (p *Planner) Catalogue(ctx context.Context, _ bus.Principal, request *pb.CatalogueRequest) (*pb.CatalogueReply, error) {
	if !forAdmin(ctx) {
		if err := checkOperatorSettings(value.MapFromProto(request.GetOverrides())); err != nil {
			return nil, err
		}
	}
	files, err := p.Worker.loadFiles()
	if err != nil {
		return nil, err
	}
	return p.Worker.catalogue(ctx, files, request)
}
