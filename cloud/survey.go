package cloud

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// survey joins the providers' listings with the records, so that each machine shows once.
func (w *Worker) survey(ctx context.Context, files *config.Files, request *pb.SurveyRequest) (*pb.Survey, error) {
	providers, err := chooseProviders(files, request.GetProvider())
	if err != nil {
		return nil, err
	}
	listings := w.listAll(ctx, files, providers, request.GetLeftovers(), Detail(request.GetDetails()))
	// Read after the listings, the records know of every server in them that Natron made.
	records, err := w.Records.All(ctx)
	if err != nil {
		return nil, err
	}
	machines := join(listings, records)
	survey := &pb.Survey{Machines: machines, Leftovers: leftovers(listings, machines)}
	for _, listed := range listings {
		survey.Providers = append(survey.Providers, listed.GetProvider())
	}
	if alias, _, _ := strings.Cut(request.GetProvider(), ":"); alias != "" {
		survey.Machines = slices.DeleteFunc(survey.Machines, func(m *pb.Listed) bool { return !reachedBy(m, alias) })
	} else {
		for alias, err := range files.UnreadableProviders() {
			survey.Providers = append(survey.Providers, &pb.SurveyedProvider{Alias: alias, Error: err.Error()})
		}
	}
	sideBySide(survey.GetMachines(), func(machine *pb.Listed) {
		if record := records[machine.GetName()]; len(machine.GetSeenBy()) == 0 && !record.UnderWay() && wasListed(listings, machine) {
			w.lookFor(ctx, files, record, machine)
		}
		if machine.GetInstance() != nil && !request.GetDetails() {
			machine.Instance.Details = nil
		}
	})
	var global struct {
		Selection []string `salt:"query.selection"`
	}
	err = value.Decode(files.Global(), &global)
	survey.Selection = global.Selection
	return survey, err
}

func wasListed(listings []*pb.ProviderListing, machine *pb.Listed) bool {
	return slices.ContainsFunc(listings, func(l *pb.ProviderListing) bool {
		return l.GetProvider().GetAlias() == machine.GetProvider() && l.GetProvider().GetError() == ""
	})
}

// lookFor asks after a recorded server by id. Listings lag, so missing from one proves nothing.
func (w *Worker) lookFor(ctx context.Context, files *config.Files, record *Record, machine *pb.Listed) {
	server := serverOf(record.GetResources())
	if server == nil {
		return
	}
	found, err := orElsewhere(ctx, w, files, record.GetSpec(), askLookFor, machine, func() (*pb.Listed, error) {
		_, opened, err := w.openRecorded(ctx, files, record)
		if err != nil {
			return nil, err
		}
		instance, err := opened.Inspect(ctx, server)
		return &pb.Listed{Instance: instance, Gone: errors.Is(err, ErrGone)}, nil
	})
	if err == nil {
		machine.Instance, machine.Gone = cmp.Or(found.GetInstance(), machine.GetInstance()), found.GetGone()
	}
}

func (w *Worker) lookForListed(ctx context.Context, files *config.Files, machine *pb.Listed) (*pb.Listed, error) {
	record, err := w.Records.Load(ctx, machine.GetName())
	if err == nil && record.GetCreateId() == machine.GetCreateId() {
		w.lookFor(ctx, files, record, machine)
	}
	return machine, err
}

// reachedBy reports whether a machine can be managed through a provider.
func reachedBy(machine *pb.Listed, alias string) bool {
	return machine.GetProvider() == alias || slices.Contains(machine.GetSeenBy(), alias)
}

// serverKey tells servers apart by their provider's id, whichever token or alias they were seen through.
type serverKey struct{ driver, id string }

func join(listings []*pb.ProviderListing, records map[string]*Record) []*pb.Listed {
	var machines []*pb.Listed
	byServer, awaiting := map[serverKey]*pb.Listed{}, map[string]*pb.Listed{}
	shown := shownServers(listings)
	for _, name := range slices.Sorted(maps.Keys(records)) {
		machine := listedRecord(records[name])
		machines = append(machines, machine)
		if key := (serverKey{machine.GetDriver(), serverOf(machine.GetResources()).GetId()}); shown[key] {
			byServer[key] = machine
		} else {
			awaiting[machine.GetCreateId()] = machine
		}
	}
	for _, listed := range listings {
		for _, instance := range listed.GetInstances() {
			key := serverKey{listed.GetProvider().GetDriver(), instance.GetId()}
			machine := byServer[key]
			if machine == nil && instance.GetState() != pb.InstanceState_INSTANCE_STATE_TERMINATING {
				machine = awaiting[instance.GetCreateId()]
			}
			if machine == nil {
				machine = listedStranger(listed.GetProvider(), instance)
				machines = append(machines, machine)
			}
			byServer[key] = machine
			showLive(machine, instance)
			instance.Arch = cmp.Or(instance.GetArch(), machine.GetInstance().GetArch())
			machine.Instance, machine.SeenBy = instance, append(machine.GetSeenBy(), listed.GetProvider().GetAlias())
		}
	}
	return machines
}

func shownServers(listings []*pb.ProviderListing) map[serverKey]bool {
	shown := map[serverKey]bool{}
	for _, listed := range listings {
		for _, instance := range listed.GetInstances() {
			shown[serverKey{listed.GetProvider().GetDriver(), instance.GetId()}] = true
		}
	}
	return shown
}

// showLive adds a server and its parts as they are now, so that a prompt names all that a destroy will take.
func showLive(machine *pb.Listed, instance *pb.Instance) {
	server := &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: "server", Id: instance.GetId(), Zone: instance.GetZone()}
	for _, live := range append([]*pb.Resource{server}, instance.GetParts()...) {
		if known := sameAs(machine.GetResources(), live); known != nil {
			known.Keep = live.GetKeep()
		} else {
			machine.Resources = append(machine.GetResources(), live)
		}
	}
}

// isReplaced reports whether a machine runs on another server than its record has, as it may after a restore.
func isReplaced(machine *pb.Listed) bool {
	return len(machine.GetSeenBy()) > 0 && machine.GetInstance().GetId() != serverOf(machine.GetResources()).GetId()
}

func listedRecord(record *Record) *pb.Listed {
	spec := record.GetSpec()
	return &pb.Listed{
		Name: spec.GetName(), Provider: spec.GetProvider(), Driver: spec.GetDriver(), Profile: spec.GetProfile(),
		Instance: record.GetInstance(), Phase: record.GetPhase(), CreateId: record.GetCreateId(), MinionId: record.GetMinionId(),
		Failure: record.GetFailure(), Resources: record.GetResources(), Operation: record.GetOperation().GetId(),
	}
}

// listedStranger lists a server that has no record.
func listedStranger(provider *pb.SurveyedProvider, instance *pb.Instance) *pb.Listed {
	return &pb.Listed{
		Name: instance.GetName(), Provider: provider.GetAlias(), Driver: provider.GetDriver(), SeenThrough: cmp.Or(provider.GetProfiles()...),
	}
}

// strangerRequest asks for the settings through which a machine with no record was listed.
func strangerRequest(name string, stranger *pb.Listed) config.Request {
	return config.Request{Name: name, Profile: stranger.GetSeenThrough(), Provider: stranger.GetProvider() + ":" + stranger.GetDriver()}
}

// leftovers returns what carries this installation's marks and belongs to no machine.
func leftovers(listings []*pb.ProviderListing, machines []*pb.Listed) []*pb.Leftover {
	type resourceKey struct {
		kind pb.ResourceKind
		id   string
	}
	accounted, underWay := map[resourceKey]bool{}, map[string]bool{}
	for _, machine := range machines {
		if !isRecorded(machine) {
			continue
		}
		underWay[machine.GetCreateId()] = !bus.Final(machine.GetPhase())
		for _, resource := range machine.GetResources() {
			accounted[resourceKey{resource.GetKind(), resource.GetId()}] = true
		}
	}
	var found []*pb.Leftover
	for _, listed := range listings {
		for _, resource := range listed.GetOwned() {
			if key := (resourceKey{resource.GetKind(), resource.GetId()}); !accounted[key] && !underWay[resource.GetCreateId()] {
				accounted[key] = true
				found = append(found, &pb.Leftover{Provider: listed.GetProvider().GetAlias(), Driver: listed.GetProvider().GetDriver(), Resource: resource})
			}
		}
	}
	return found
}
