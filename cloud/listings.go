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

// listing is what one account of a provider reported.
type listing struct {
	*pb.SurveyedProvider
	instances []*pb.Instance
	owned     []*pb.Resource
}

// listAll asks the providers side by side. Each one's own listing comes before those of its profiles.
func (w *Worker) listAll(ctx context.Context, files *config.Files, providers []config.Provider, withOwned bool) []listing {
	listings := make([][]listing, len(providers))
	var asking sync.WaitGroup
	for i, configured := range providers {
		asking.Go(func() {
			l := lister{Worker: w, files: files, configured: configured, withOwned: withOwned}
			listings[i] = l.listProvider(ctx)
		})
	}
	asking.Wait()
	return slices.Concat(listings...)
}

// lister lists one provider.
type lister struct {
	*Worker
	files      *config.Files
	configured config.Provider
	withOwned  bool
}

func (l lister) listProvider(ctx context.Context) []listing {
	opened, err := l.openConfigured(l.files, l.configured)
	own := l.list(ctx, opened, "", err)
	kind, unknown := l.kind(l.configured.Driver)
	own.Unsupported, own.Existing = unknown != nil, kind.Existing
	if own.GetError() != "" {
		return []listing{own}
	}
	return append([]listing{own}, l.listProfiles(ctx, opened)...)
}

// listProfiles lists, once each, the other accounts that profiles reach with a token or a project of
// their own. A profile that cannot be opened is an error only where it is used.
func (l lister) listProfiles(ctx context.Context, own provider) (listings []listing) {
	byAccount := map[string]listing{}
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
			earlier.Profiles = append(earlier.GetProfiles(), profile.Name)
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
func (l lister) list(ctx context.Context, opened provider, profile string, err error) listing {
	listed := listing{SurveyedProvider: &pb.SurveyedProvider{Alias: l.configured.Alias, Driver: l.configured.Driver}}
	if err == nil {
		listed.instances, err = opened.List(ctx)
	}
	if err == nil && l.withOwned {
		listed.owned, err = opened.Owned(ctx, Owner{Installation: l.Secrets.InstallationID()}, "")
	}
	if profile != "" {
		if listed.Profiles = []string{profile}; err != nil {
			err = fmt.Errorf("with the profile %s: %w", profile, err)
		}
	}
	if err != nil {
		listed.Error = strings.ToValidUTF8(err.Error(), "?")
	}
	return listed
}
