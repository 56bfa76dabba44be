package cloud

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (p *Planner) ask(ctx context.Context, question string, request, answer proto.Message) error {
	return rpc.Caller{Conn: p.Records.js.Conn(), Principal: p.Worker.address, Watch: true}.Call(ctx, question, request, answer)
}

// Survey lists every machine, or those of a map.
func (p *Planner) Survey(ctx context.Context, _ bus.Principal, request *pb.SurveyRequest) (*pb.Survey, error) {
	var mapped []config.Machine
	if request.GetMap() != nil {
		files, err := config.Load(p.ConfigDir)
		if err != nil {
			return nil, err
		}
		if mapped, err = readMap(files, request.GetMap(), nil); err != nil {
			return nil, err
		}
		request.Map, request.Leftovers = nil, false
	}
	survey := &pb.Survey{}
	if err := p.ask(ctx, askSurvey, request, survey); err != nil || mapped == nil {
		return survey, err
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
	if !forAdmin(ctx) {
		machine, err := p.listedAgain(ctx, request.GetMachine())
		if err != nil {
			return nil, err
		}
		request = &pb.PowerRequest{Machine: machine, Power: request.GetPower()}
	}
	instance := &pb.Instance{}
	return instance, p.ask(ctx, askPower, request, instance)
}

// Catalogue lists providers, profiles, or what providers offer.
func (p *Planner) Catalogue(ctx context.Context, _ bus.Principal, request *pb.CatalogueRequest) (*pb.CatalogueReply, error) {
	if !forAdmin(ctx) {
		if err := checkOperatorSettings(value.MapFromProto(request.GetOverrides())); err != nil {
			return nil, err
		}
	}
	reply := &pb.CatalogueReply{}
	return reply, p.ask(ctx, askCatalogue, request, reply)
}
