package cloud

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	providerCheck = "provider-check"
	// askProviderCheck leads one level below the worker's other questions, to the service of ServeDoctor.
	askProviderCheck = "master." + providerCheck
	// doctorLimit bounds all the checks together. Those that it cuts short fail, and the rest are reported.
	doctorLimit = 4 * time.Minute
	// doctorMachine stands for the name of a machine, which a profile lacks.
	doctorMachine = "natron-doctor"
)

// Remote is a Driver that talks to an API over HTTP.
type Remote interface {
	// APIURL returns where its requests go. It sends none.
	APIURL(ctx context.Context) (string, error)
}

// Vocabulary is the names that a check of the files needs, for a program that links no driver.
type Vocabulary struct {
	// Settings has, for each driver, every setting that it knows.
	Settings map[string][]string
	// Unsupported settings are refused unless they are switched off.
	Unsupported []string
	// StockScript matches the names of Salt's install scripts, and RunsBootstrap the text of one.
	StockScript, RunsBootstrap string
}

// VocabularyOf describes some drivers.
func VocabularyOf(drivers ...Kind) Vocabulary {
	v := Vocabulary{
		Settings: map[string][]string{}, Unsupported: strings.Fields(unsupportedSettings),
		StockScript: stockScript.String(), RunsBootstrap: runsBootstrap.String(),
	}
	for _, kind := range drivers {
		v.Settings[kind.Name] = slices.Concat(value.Names(options{}), kind.Settings, strings.Fields(acceptedSettings), v.Unsupported)
	}
	return v
}

// ServeDoctor answers other workers' questions about credentials. It is called after Serve.
func (w *Worker) ServeDoctor(ctx context.Context) error {
	return rpc.Service{
		Prefix:     w.address.prefix() + ".master",
		Operations: map[string]rpc.Handler{providerCheck: rpc.Unary(w.checkProvider)},
		// Only masters and workers can log in to the account.
		Permit: func(bus.Principal, string) error { return nil },
		Log:    w.Log,
	}.Serve(ctx, w.Records.js.Conn())
}

// Doctor tries each provider's credentials, resolves each profile as a plan does, and looks for the
// master at its own address. It makes and stores nothing. What the files alone show to be unusable,
// such as a driver that Natron lacks, is left out.
func (p *Planner) Doctor(ctx context.Context) (*pb.DoctorReport, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, doctorLimit, errors.New("the checks took longer than the limit of 4 minutes"))
	defer cancel()
	files, err := config.Load(p.ConfigDir)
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
			found, err := p.Worker.checkProvider(ctx, "", check)
			if check.Route, check.Account, check.Error = found.GetRoute(), found.GetAccount(), found.GetError(); err != nil {
				check.Error = wireText(err)
			}
		})
	}
	asking.Wait()
	return checks
}

func wireText(err error) string { return strings.ToValidUTF8(err.Error(), "?") }

func (w *Worker) checkProvider(ctx context.Context, _ bus.Principal, asked *pb.ProviderCheck) (*pb.ProviderCheck, error) {
	return orElsewhere(ctx, w, providerSpec(asked.GetAlias(), asked.GetDriver(), ""), askProviderCheck, asked, func() (*pb.ProviderCheck, error) {
		found := &pb.ProviderCheck{}
		if err := w.tryProvider(ctx, asked.GetAlias()+":"+asked.GetDriver(), found); err != nil {
			found.Error = wireText(err)
		}
		return found, nil
	})
}

// tryProvider fills in what it learns before anything fails.
func (w *Worker) tryProvider(ctx context.Context, name string, found *pb.ProviderCheck) error {
	files, configured, err := w.loadProvider(name)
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
	if _, err := opened.List(ctx); err != nil {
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
	var asking errgroup.Group
	asking.SetLimit(parallelResolves)
	for _, profile := range files.Profiles() {
		i := slices.IndexFunc(providers, func(c *pb.ProviderCheck) bool {
			return c.GetAlias() == profile.Provider && c.GetDriver() == profile.Driver
		})
		if i < 0 {
			continue
		}
		kind, _ := p.Worker.kind(profile.Driver) // The provider has been checked.
		check := &pb.ProfileCheck{Name: profile.Name, Provider: profile.Provider, Skipped: providers[i].GetError() != "", Existing: kind.Existing}
		if checks = append(checks, check); !check.GetSkipped() {
			asking.Go(func() error {
				if err := p.resolveProfile(ctx, files, check); err != nil {
					check.Error = wireText(err)
				}
				return nil
			})
		}
	}
	_ = asking.Wait()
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
	plan := &pb.Plan{}
	err = p.ask(ctx, askResolve, spec, plan)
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
			Setting: setting, Address: address, Ours: verdict.Ours, Foreign: verdict.Foreign, Text: strings.ToValidUTF8(verdict.Text, "?"),
		})
	}
	return checks
}
