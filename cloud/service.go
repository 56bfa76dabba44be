package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// What masters ask of workers, on the CORE account.
const (
	askSurvey    = "survey"
	askResolve   = "resolve"
	askPower     = "power"
	askCatalogue = "catalogue"
	// Workers ask these of each other.
	askListings = "listings"
	askLookFor  = "look-for"
	askOffered  = "offered"
	askMade     = "made"
)

// Serve answers masters' questions about providers, until the connection closes.
func (w *Worker) Serve(ctx context.Context) error {
	w.address = workerAddress(newID())
	if err := w.serveOffers(); err != nil {
		return err
	}
	return rpc.Service{
		Prefix: w.address.prefix(),
		Operations: map[string]rpc.Handler{
			askSurvey:    rpc.Unary(w.survey),
			askResolve:   rpc.Unary(w.resolve),
			askPower:     rpc.Unary(w.power),
			askCatalogue: rpc.Unary(w.catalogue),
			askListings:  rpc.Unary(w.listingsFor),
			askLookFor:   rpc.Unary(w.lookForListed),
			askOffered:   rpc.Unary(w.offeredFor),
			askMade:      rpc.Unary(w.madeFor),
		},
		// Only masters and workers can log in to the account.
		Permit: func(bus.Principal, string) error { return nil },
		Intake: w.Intake,
		Log:    w.Log,
	}.Serve(ctx, w.Records.js.Conn())
}

// resolve runs the check of a real create, so that a plan cannot drift from it.
func (w *Worker) resolve(ctx context.Context, _ bus.Principal, spec *pb.Spec) (*pb.Plan, error) {
	return orElsewhere(ctx, w, spec, askResolve, spec, func() (*pb.Plan, error) { return w.resolveHere(ctx, spec) })
}

func (w *Worker) resolveHere(ctx context.Context, spec *pb.Spec) (*pb.Plan, error) {
	record, err := w.Records.Load(ctx, spec.GetName())
	if err != nil {
		return nil, err
	}
	record.Spec, record.Phase, record.CreateId = spec, pb.Phase_PHASE_CREATING, cmp.Or(record.GetCreateId(), newID())
	dry := &creation{operation: &operation{Worker: w, record: record}, dry: true}
	if dry.files, err = config.Load(w.Environment.ConfigDir); err != nil {
		return nil, err
	}
	if err := dry.check(ctx); err != nil {
		return nil, err
	}
	record.Plan.Notices = dry.notices
	return record.GetPlan(), nil
}

func (w *Worker) power(ctx context.Context, _ bus.Principal, request *pb.PowerRequest) (*pb.Instance, error) {
	return orElsewhere(ctx, w, listedSpec(request.GetMachine()), askPower, request, func() (*pb.Instance, error) { return w.powerHere(ctx, request) })
}

func listedSpec(machine *pb.Listed) *pb.Spec {
	return providerSpec(machine.GetProvider(), machine.GetDriver(), cmp.Or(machine.GetProfile(), machine.GetSeenThrough()))
}

func (w *Worker) powerHere(ctx context.Context, request *pb.PowerRequest) (*pb.Instance, error) {
	opened, err := w.openListed(ctx, request.GetMachine())
	if err != nil {
		return nil, err
	}
	server := serverOf(request.GetMachine().GetResources())
	vendor, ok := opened.Driver.(Vendor)
	if !ok || server == nil {
		return nil, fmt.Errorf("this %s machine has no power switch", opened.kind.Name)
	}
	wanted := pb.InstanceState_INSTANCE_STATE_RUNNING
	if request.GetPower() == pb.Power_POWER_STOP {
		wanted = pb.InstanceState_INSTANCE_STATE_STOPPED
	}
	var instance *pb.Instance
	asked := false
	err = opened.poll(ctx, opened.options.ProviderTimeout, func(string) {}, func() (err error) {
		if !asked {
			err = vendor.Power(ctx, server, request.GetPower())
			// A second start or stop is harmless. A second reboot is not.
			if errors.Is(err, ErrUnsure) && request.GetPower() != pb.Power_POWER_REBOOT {
				return notYet(err.Error())
			}
			if asked = err == nil; !asked {
				return err
			}
		}
		if instance, err = opened.Inspect(ctx, server); err == nil && instance.GetState() != wanted {
			return notYet(fmt.Sprintf("the provider says that the server is %q", instance.GetStateText()))
		}
		return err
	})
	return instance, err
}

func (w *Worker) openListed(ctx context.Context, machine *pb.Listed) (provider, error) {
	files, err := config.Load(w.Environment.ConfigDir)
	if err != nil {
		return provider{}, err
	}
	if machine.GetCreateId() != "" {
		record, err := w.Records.Load(ctx, machine.GetName())
		if err != nil {
			return provider{}, err
		}
		if record.GetCreateId() != machine.GetCreateId() || record.UnderWay() {
			return provider{}, errors.New("the machine is being created or destroyed: try again when that has ended")
		}
		_, opened, err := w.openRecorded(ctx, files, record)
		return opened, err
	}
	return w.openRequested(files, strangerRequest(machine.GetName(), machine))
}

func (w *Worker) catalogue(ctx context.Context, _ bus.Principal, request *pb.CatalogueRequest) (*pb.CatalogueReply, error) {
	files, err := config.Load(w.Environment.ConfigDir)
	if err != nil {
		return nil, err
	}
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
	return orElsewhere(ctx, w, providerSpec(configured.Alias, configured.Driver, ""), askOffered, one, func() (*pb.Map, error) {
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

func (w *Worker) offeredFor(ctx context.Context, _ bus.Principal, request *pb.CatalogueRequest) (*pb.Map, error) {
	files, configured, err := w.loadProvider(request.GetProvider())
	if err != nil {
		return nil, err
	}
	return w.offered(ctx, files, configured, request)
}

func (w *Worker) loadProvider(name string) (*config.Files, config.Provider, error) {
	files, err := config.Load(w.Environment.ConfigDir)
	if err != nil {
		return nil, config.Provider{}, err
	}
	configured, err := files.Provider(name)
	return files, configured, err
}

// chooseProviders returns the providers of an alias or alias:driver, or with no name all of them.
func chooseProviders(files *config.Files, name string) ([]config.Provider, error) {
	if name == "" {
		return files.Providers(), nil
	}
	first, err := files.Provider(name)
	if err != nil || strings.Contains(name, ":") {
		return []config.Provider{first}, err
	}
	return slices.DeleteFunc(files.Providers(), func(p config.Provider) bool { return p.Alias != name }), nil
}
