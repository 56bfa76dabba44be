package cloud

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// doctorLimit bounds all the checks together. Those that it cuts short fail, and the rest are reported.
	doctorLimit = 4 * time.Minute
	// doctorMachine stands for the name of a machine, which a profile lacks.
	doctorMachine = "natron-doctor"
)

// Doctor tries each provider's credentials, resolves each profile as a plan does, and looks for the
// master at its own address. It makes and stores nothing. What the files alone show to be unusable,
// such as a driver that Natron lacks, is left out.
func (p *Planner) Doctor(ctx context.Context) (*pb.DoctorReport, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, doctorLimit, errors.New("the checks took longer than the limit of 4 minutes"))
	defer cancel()
	files, err := p.Worker.loadFiles()
	if err != nil {
		return nil, err
	}
	report := &pb.DoctorReport{}
	var checking sync.WaitGroup
	checking.Go(func() { report.Addresses = p.Worker.checkAddresses(ctx) })
	report.Providers = p.checkProviders(ctx, files)
	report.Profiles = p.checkProfiles(ctx, files, report.GetProviders())
	checking.Wait()
	return report, nil
}

func (p *Planner) checkProviders(ctx context.Context, files *config.Files) (checks []*pb.ProviderCheck) {
	var asking sync.WaitGroup
	for _, configured := range files.Providers() {
		if _, err := p.Worker.kind(configured.Driver); err != nil {
			continue
		}
		check := &pb.ProviderCheck{Alias: configured.Alias, Driver: configured.Driver}
		checks = append(checks, check)
		asking.Go(func() {
			found, err := p.Worker.checkProvider(ctx, files, check)
			if check.Route, check.Account, check.Error = found.GetRoute(), found.GetAccount(), found.GetError(); err != nil {
				check.Error = wireText(err.Error())
			}
		})
	}
	asking.Wait()
	return checks
}

func (w *Worker) checkProvider(ctx context.Context, files *config.Files, asked *pb.ProviderCheck) (*pb.ProviderCheck, error) {
	return orElsewhere(ctx, w, files, providerSpec(asked.GetAlias(), asked.GetDriver(), ""), askProviderCheck, asked, func() (*pb.ProviderCheck, error) {
		found := &pb.ProviderCheck{}
		if err := w.tryProvider(ctx, files, asked.GetAlias()+":"+asked.GetDriver(), found); err != nil {
			found.Error = wireText(err.Error())
		}
		return found, nil
	})
}

// tryProvider fills in what it learns before anything fails.
func (w *Worker) tryProvider(ctx context.Context, files *config.Files, name string, found *pb.ProviderCheck) error {
	configured, err := files.Provider(name)
	if err != nil {
		return err
	}
	opened, err := w.openConfigured(files, configured)
	if err != nil {
		return err
	}
	if remote, ok := opened.Driver.(Remote); ok {
		if found.Route, err = w.routeOf(ctx, remote); err != nil {
			return err
		}
	}
	vendor, ok := opened.Driver.(Vendor)
	if !ok {
		return nil
	}
	// The account may be remembered from earlier, so only a listing shows that the credentials still work.
	if _, err := opened.List(ctx, Brief); err != nil {
		return err
	}
	found.Account, err = vendor.Account(ctx)
	return err
}

func (w *Worker) routeOf(ctx context.Context, remote Remote) (string, error) {
	address, err := remote.APIURL(ctx)
	if err != nil {
		return "", err
	}
	target, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	route, err := w.Environment.Accounts.Route(target)
	if err != nil {
		return "", err
	}
	return route.String(), nil
}

func (p *Planner) checkProfiles(ctx context.Context, files *config.Files, providers []*pb.ProviderCheck) (checks []*pb.ProfileCheck) {
	for _, profile := range files.Profiles() {
		i := slices.IndexFunc(providers, func(c *pb.ProviderCheck) bool {
			return c.GetAlias() == profile.Provider && c.GetDriver() == profile.Driver
		})
		if i < 0 {
			continue
		}
		kind, _ := p.Worker.kind(profile.Driver) // The provider has been checked.
		checks = append(checks, &pb.ProfileCheck{Name: profile.Name, Provider: profile.Provider, Skipped: providers[i].GetError() != "", Existing: kind.Existing})
	}
	sideBySide(checks, func(check *pb.ProfileCheck) {
		if check.GetSkipped() {
			return
		}
		if err := p.resolveProfile(ctx, files, check); err != nil {
			check.Error = wireText(err.Error())
		}
	})
	return checks
}

func (p *Planner) resolveProfile(ctx context.Context, files *config.Files, check *pb.ProfileCheck) error {
	machine, err := files.Machine(config.Request{Name: doctorMachine, Profile: check.GetName()})
	if err != nil {
		return err
	}
	spec, err := specOf(machine, p.Sealer)
	if err != nil {
		return err
	}
	plan, err := p.Worker.resolve(ctx, files, spec)
	check.Zone, check.Size, check.Image, check.Notices = plan.GetZone(), plan.GetSize(), plan.GetImageName(), plan.GetNotices()
	return err
}

func (w *Worker) checkAddresses(ctx context.Context) (checks []*pb.AddressCheck) {
	setting, addresses := "bus_urls", w.Master.Nodes
	if advertised, err := settings.HostPort(w.Master.Advertise, w.Master.Port); err == nil {
		setting, addresses = "advertise", []string{advertised}
	}
	for _, address := range addresses {
		verdict := w.CheckMaster(ctx, address)
		checks = append(checks, &pb.AddressCheck{
			Setting: setting, Address: address, Ours: verdict.Ours, Foreign: verdict.Foreign, Text: wireText(verdict.Text),
		})
	}
	return checks
}
