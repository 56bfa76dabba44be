// Package digitalocean is the driver for DigitalOcean's droplets.
//
// The login key is registered with the account, which does not put it on any other droplet. Only a
// key that this installation registered is ever offered for deletion. Nothing is deleted by tag.
package digitalocean

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

// Kind describes the driver. Drivers opened from one Kind share their catalogue look-ups.
func Kind() cloud.Kind {
	shared := new(lookups)
	return cloud.Kind{
		Name:     "digitalocean",
		Settings: slices.Concat(value.Names(providerSettings{}), value.Names(machineSettings{}), translate.ProfileNames()),
		// Tags are applied only after a droplet exists, and listings trail that.
		ListingLag: time.Minute,
		Open: func(provider *value.Map, env cloud.Environment) (cloud.Driver, error) {
			return open(provider, env, shared)
		},
	}
}

type providerSettings struct {
	translate.API
	Token string `salt:"personal_access_token,token,access_token,api_token"`
}

type lookups struct {
	accounts  translate.Cache[string]
	regions   translate.Cache[[]godo.Region]
	sizes     translate.Cache[[]godo.Size]
	images    translate.Cache[[]godo.Image]
	imageByID translate.Cache[[]godo.Image]
	keys      translate.Cache[[]godo.Key]
	firewalls translate.Cache[[]godo.Firewall]
	vpcs      translate.Cache[[]*godo.VPC]
}

type driver struct {
	api     *godo.Client
	lookups *lookups
	token   string
	// scope tells this driver's look-ups from those of other endpoints and credentials.
	scope string
}

var _ cloud.Vendor = (*driver)(nil)

func open(provider *value.Map, env cloud.Environment, shared *lookups) (*driver, error) {
	var s providerSettings
	origin, err := translate.Decode(provider, &s)
	if err != nil {
		return nil, err
	}
	token := cmp.Or(strings.TrimSpace(s.Token), translate.Getenv(env, "DIGITALOCEAN_TOKEN", "DIGITALOCEAN_ACCESS_TOKEN", "DO_API_TOKEN"))
	if token == "" {
		return nil, origin.Errorf("personal_access_token",
			"DigitalOcean needs an API token: set personal_access_token in the provider, or DIGITALOCEAN_TOKEN in the master's environment")
	}
	endpoint, err := translate.Endpoint(origin, "api_root", cmp.Or(s.Root, translate.Getenv(env, "DIGITALOCEAN_API_URL"), "https://api.digitalocean.com"))
	if err != nil {
		return nil, err
	}
	// Salt's api_root ends in the version, which godo adds itself.
	root := strings.TrimSuffix(endpoint.String(), "/v2") + "/"
	limit, err := s.Limit(origin, cloud.RateLimit{PerSecond: 250.0 / 60, Burst: 250})
	if err != nil {
		return nil, err
	}
	d := &driver{lookups: shared, token: token, scope: root + "\n" + token}
	// Unlike NewFromToken, New repeats no request, so a create cannot be sent twice.
	d.api, err = godo.New(env.Accounts.Client(d.scope, limit),
		godo.SetBaseURL(root), godo.SetUserAgent("natron"), godo.SetRequestHeaders(map[string]string{"Authorization": "Bearer " + token}))
	return d, err
}

// APIURL implements cloud.Remote.
func (d *driver) APIURL(context.Context) (string, error) { return d.api.BaseURL.String(), nil }

// Account returns the team's id. A token with narrow scopes may not ask for it.
func (d *driver) Account(ctx context.Context) (string, error) {
	return d.lookups.accounts.Get(ctx, d.scope, func() (string, error) {
		account, _, err := d.api.Account.Get(ctx)
		switch {
		case forbidden(err):
			return "", nil
		case err != nil || account == nil:
			return "", d.explain(cmp.Or(err, errEmptyAnswer), "looking up the account")
		case account.Team != nil:
			return account.Team.UUID, nil
		}
		return account.UUID, nil
	})
}
