package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
)

// listAll asks the providers side by side. Each one's own listing comes before those of its profiles.
func (w *Worker) listAll(ctx context.Context, files *config.Files, providers []config.Provider, withOwned bool, detail Detail) []*pb.ProviderListing {
	listings := make([][]*pb.ProviderListing, len(providers))
	var asking sync.WaitGroup
	for i, configured := range providers {
		asking.Go(func() {
			l := lister{Worker: w, files: files, configured: configured, withOwned: withOwned, detail: detail}
			request := &pb.SurveyRequest{Provider: configured.Alias + ":" + configured.Driver, Leftovers: withOwned, Details: bool(detail)}
			found, err := orElsewhere(ctx, w, files, providerSpec(configured.Alias, configured.Driver, ""), askListings, request, func() (*pb.ProviderListings, error) {
				return &pb.ProviderListings{Listings: l.listProvider(ctx)}, nil
			})
			if listings[i] = found.GetListings(); err != nil {
				listings[i] = []*pb.ProviderListing{l.list(ctx, provider{}, "", err)}
			}
		})
	}
	asking.Wait()
	return slices.Concat(listings...)
}

func (w *Worker) listingsFor(ctx context.Context, files *config.Files, request *pb.SurveyRequest) (*pb.ProviderListings, error) {
	configured, err := files.Provider(request.GetProvider())
	if err != nil {
		return nil, err
	}
	return &pb.ProviderListings{Listings: w.listAll(ctx, files, []config.Provider{configured}, request.GetLeftovers(), Detail(request.GetDetails()))}, nil
}

// lister lists one provider.
type lister struct {
	*Worker
	files      *config.Files
	configured config.Provider
	withOwned  bool
	detail     Detail
}

func (l lister) listProvider(ctx context.Context) []*pb.ProviderListing {
	opened, err := l.openConfigured(l.files, l.configured)
	own := l.list(ctx, opened, "", err)
	kind, unknown := l.kind(l.configured.Driver)
	own.Provider.Unsupported, own.Provider.Existing = unknown != nil, kind.Existing
	if own.GetProvider().GetError() != "" {
		return []*pb.ProviderListing{own}
	}
	return append([]*pb.ProviderListing{own}, l.listProfiles(ctx, opened)...)
}

// listProfiles lists, once each, the other accounts that profiles reach with a token or a project of
// their own. A profile that cannot be opened is an error only where it is used.
func (l lister) listProfiles(ctx context.Context, own provider) (listings []*pb.ProviderListing) {
	byAccount := map[string]*pb.ProviderListing{}
	for _, profile := range l.files.Profiles() {
		if profile.Provider != l.configured.Alias || profile.Driver != l.configured.Driver {
			continue
		}
		opened, err := l.openRequested(l.files, config.Request{Name: "any", Profile: profile.Name})
		if err != nil {
			continue
		}
		account, err := opened.account(ctx, &Record{})
		if usual, _ := own.account(ctx, &Record{}); err == nil && account == usual {
			continue
		}
		if earlier, listed := byAccount[account]; listed && err == nil {
			earlier.Provider.Profiles = append(earlier.GetProvider().GetProfiles(), profile.Name)
			continue
		}
		listed := l.list(ctx, opened, profile.Name, err)
		if listings = append(listings, listed); err == nil {
			byAccount[account] = listed
		}
	}
	return listings
}

// list asks one account, unless there is an error already.
func (l lister) list(ctx context.Context, opened provider, profile string, err error) *pb.ProviderListing {
	listed := &pb.ProviderListing{Provider: &pb.SurveyedProvider{Alias: l.configured.Alias, Driver: l.configured.Driver}}
	if err == nil {
		listed.Instances, err = opened.List(ctx, l.detail)
	}
	if err == nil && l.withOwned {
		listed.Owned, err = opened.Owned(ctx, Owner{Installation: l.Secrets.InstallationID()}, "")
	}
	if profile != "" {
		if listed.Provider.Profiles = []string{profile}; err != nil {
			err = fmt.Errorf("with the profile %s: %w", profile, err)
		}
	}
	if err != nil {
		listed.Provider.Error = wireText(err.Error())
	}
	return listed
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
