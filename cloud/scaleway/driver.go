// Package scaleway is the driver for Scaleway Instances.
//
// The login key goes in a tag of the one server, never into the project's keys. A disk that Natron
// did not make survives its server, even a local one. Every request is scoped to one project.
package scaleway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	block "github.com/scaleway/scaleway-sdk-go/api/block/v1"
	iam "github.com/scaleway/scaleway-sdk-go/api/iam/v1alpha1"
	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/api/ipam/v1"
	"github.com/scaleway/scaleway-sdk-go/api/marketplace/v2"
	"github.com/scaleway/scaleway-sdk-go/api/vpc/v2"
	"github.com/scaleway/scaleway-sdk-go/scw"
	"github.com/scaleway/scaleway-sdk-go/validation"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

const publicAPI = "https://api.scaleway.com"

// Kind describes the driver. Drivers opened from one Kind share their catalogue look-ups.
func Kind() cloud.Kind {
	shared := new(lookups)
	return cloud.Kind{
		Name:       "scaleway",
		Settings:   slices.Concat(value.Names(providerSettings{}), value.Names(machineSettings{}), translate.ProfileNames()),
		ListingLag: 20 * time.Second,
		Open: func(provider *value.Map, env cloud.Environment) (cloud.Driver, error) {
			return open(provider, env, shared)
		},
	}
}

type providerSettings struct {
	translate.API
	Token string `salt:"token,secret_key,api_token"`
	// AccessKey holds the organization's id in Salt's files, and SCW... in newer ones.
	AccessKey       string `salt:"access_key"`
	Project         string `salt:"project_id,project,default_project_id"`
	Organization    string `salt:"organization_id,organization,default_organization_id"`
	MarketplaceRoot string `salt:"marketplace_root"`
	Location        string `salt:"location,zone,region,availability_zone,default_zone"`
}

type lookups struct {
	projects    translate.Cache[string]
	sizes       translate.Cache[[]*size]
	stock       translate.Cache[[]string]
	labels      translate.Cache[[]*marketplace.Image]
	localImages translate.Cache[[]*marketplace.LocalImage]
	ownImages   translate.Cache[[]image]
	imagesByID  translate.Cache[image]
	groups      translate.Cache[[]*instance.SecurityGroup]
	rules       translate.Cache[[]*instance.SecurityGroupRule]
	networks    translate.Cache[[]*vpc.PrivateNetwork]
}

type driver struct {
	instances   *instance.API
	blocks      *block.API
	marketplace *marketplace.API
	iam         *iam.API
	ipam        *ipam.API
	vpc         *vpc.API
	lookups     *lookups

	root, token string
	// scope tells this driver's look-ups from those of other endpoints and credentials.
	scope string
	// The first of these three that is set leads to the project.
	knownProject, accessKey, fallbackProject string
	// location is checked only when it is used, so that a mistake in it cannot prevent a destroy.
	location translate.Word
	// usualZone is the location of a machine whose settings name none.
	usualZone string
}

var _ cloud.Vendor = (*driver)(nil)

func open(provider *value.Map, env cloud.Environment, shared *lookups) (*driver, error) {
	var s providerSettings
	origin, err := translate.Decode(provider, &s)
	if err != nil {
		return nil, err
	}
	d := &driver{lookups: shared, location: translate.Word{Text: s.Location, Pos: origin.Entry("location").Pos}}
	if err := d.readCredentials(s, origin, env); err != nil {
		return nil, err
	}
	root, rootZone, err := apiRoot(origin, "api_root", cmp.Or(s.Root, translate.Getenv(env, "SCW_API_URL"), publicAPI), publicAPI)
	if err != nil {
		return nil, err
	}
	marketplaceRoot, _, err := apiRoot(origin, "marketplace_root", cmp.Or(s.MarketplaceRoot, root), root)
	if err != nil {
		return nil, err
	}
	d.root = root
	d.usualZone = cmp.Or(rootZone, translate.Getenv(env, "SCW_DEFAULT_ZONE", "SCW_DEFAULT_REGION"), string(scw.ZoneFrPar1))
	d.scope = strings.Join([]string{root, marketplaceRoot, d.token, d.knownProject, d.accessKey, d.fallbackProject, ""}, "\n")

	// Scaleway publishes no limit; its support has named 100 requests a second.
	limit, err := s.Limit(origin, cloud.RateLimit{PerSecond: 50, Burst: 100})
	if err != nil {
		return nil, err
	}
	sender := sender{env.Accounts.Client(root+"\n"+d.token, limit), d.token}
	// Go would pass the token's header on to wherever a redirect points.
	sender.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := scw.NewClient(scw.WithAPIURL(root), scw.WithHTTPClient(sender), scw.WithUserAgent("natron"))
	if err != nil {
		return nil, err
	}
	d.instances, d.blocks, d.iam = instance.NewAPI(client), block.NewAPI(client), iam.NewAPI(client)
	d.ipam, d.vpc = ipam.NewAPI(client), vpc.NewAPI(client)
	client, err = scw.NewClient(scw.WithAPIURL(marketplaceRoot), scw.WithHTTPClient(sender), scw.WithUserAgent("natron"))
	d.marketplace = marketplace.NewAPI(client)
	return d, err
}

// APIURL implements cloud.Remote.
func (d *driver) APIURL(context.Context) (string, error) { return d.root, nil }

func (d *driver) readCredentials(s providerSettings, origin translate.Origin, env cloud.Environment) error {
	d.token = cmp.Or(strings.TrimSpace(s.Token), translate.Getenv(env, "SCW_SECRET_KEY", "SCW_TOKEN", "SCALEWAY_TOKEN"))
	switch {
	case d.token == "":
		return origin.Errorf("token", "Scaleway needs the secret key of an API key: set token in the provider, or SCW_SECRET_KEY in the master's environment")
	case validation.IsAccessKey(d.token):
		return origin.Errorf("token", "token holds an access key; it needs the secret key, which looks like a UUID")
	case s.Project != "" && !validation.IsUUID(s.Project):
		return origin.Errorf("project_id", "project_id must be the project's id, a UUID, and not its name")
	}
	// An organization's first project has the organization's id.
	if d.accessKey = strings.TrimSpace(s.AccessKey); !validation.IsAccessKey(d.accessKey) {
		s.Organization = cmp.Or(s.Organization, d.accessKey)
		d.accessKey = translate.Getenv(env, "SCW_ACCESS_KEY")
	}
	if s.Organization == d.token {
		return origin.Errorf("access_key", "the secret key belongs in token alone; access_key takes the access key or the organization's id")
	}
	d.knownProject = cmp.Or(s.Project, s.Organization, translate.Getenv(env, "SCW_DEFAULT_PROJECT_ID"))
	d.fallbackProject = translate.Getenv(env, "SCW_DEFAULT_ORGANIZATION_ID", "SCW_ORGANIZATION", "SCALEWAY_ORGANIZATION")
	return nil
}

var (
	retiredHost = regexp.MustCompile(`^(?:cp-([a-z]+[0-9])\.scaleway\.com|api-marketplace\.scaleway\.com|api\.cloud\.online\.net)$`)
	productPath = regexp.MustCompile(`/(?:instance/v1(?:/zones/([a-z0-9-]+))?|marketplace/v[12])$`)
)

// apiRoot returns the root of all APIs. Salt's files point at one product in one zone, which is returned too.
func apiRoot(origin translate.Origin, name, text, successor string) (root, zone string, err error) {
	endpoint, err := translate.Endpoint(origin, name, text)
	if err != nil {
		return "", "", err
	}
	if match := retiredHost.FindStringSubmatch(endpoint.Host); match != nil {
		return successor, match[1], nil
	}
	if match := productPath.FindStringSubmatch(endpoint.Path); match != nil {
		endpoint.Path, zone = strings.TrimSuffix(endpoint.Path, match[0]), match[1]
	}
	return endpoint.String(), zone, nil
}

// sender adds the token itself, because the SDK wants an access key too and quotes a malformed token.
type sender struct {
	client *http.Client
	token  string
}

var errNoMetadata = errors.New("not asked for")

func (s sender) Do(request *http.Request) (*http.Response, error) {
	// After many calls the SDK asks for this with no deadline and stores it with no lock, only to
	// fill in a field that Natron does not read. It passes over a failure.
	if strings.HasSuffix(request.URL.Path, "/metadata") {
		return nil, errNoMetadata
	}
	request.Header.Set("X-Auth-Token", s.token)
	return s.client.Do(request)
}

// Account returns the project's id.
func (d *driver) Account(ctx context.Context) (string, error) {
	if d.knownProject != "" {
		return d.knownProject, nil
	}
	return d.lookups.projects.Get(ctx, d.scope, func() (string, error) {
		if d.accessKey != "" {
			key, err := d.iam.GetAPIKey(&iam.GetAPIKeyRequest{AccessKey: d.accessKey}, scw.WithContext(ctx))
			if err == nil && key.DefaultProjectID != "" {
				return key.DefaultProjectID, nil
			}
			if err != nil && !forbidden(err) && !notFound(err) {
				return "", d.explain(err, "looking up the API key")
			}
		}
		if d.fallbackProject != "" {
			return d.fallbackProject, nil
		}
		return d.discoverProject(ctx)
	})
}

// discoverProject works from a secret key alone. No call says whose it is, but every project that
// has had a server has a default security group, and a new one has usually been given an SSH key.
func (d *driver) discoverProject(ctx context.Context) (string, error) {
	var projects []string
	var first string
	saw := func(project, organization string) {
		if projects = append(projects, project); project == organization {
			first = project
		}
	}
	groups, err := inEachZone(zones(), func(zone scw.Zone) ([]*instance.SecurityGroup, error) {
		return d.listGroups(ctx, instance.ListSecurityGroupsRequest{Zone: zone})
	})
	if err != nil && !forbidden(err) {
		return "", err
	}
	for _, group := range groups {
		saw(group.Project, group.Organization)
	}
	if len(projects) == 0 {
		keys, err := d.listSSHKeys(ctx)
		if err != nil && !forbidden(err) {
			return "", err
		}
		for _, key := range keys {
			saw(key.ProjectID, key.OrganizationID)
		}
	}
	switch projects = slices.Compact(slices.Sorted(slices.Values(projects))); {
	case first != "":
		return first, nil
	case len(projects) == 1:
		return projects[0], nil
	case len(projects) == 0:
		return "", errors.New("the token does not reveal its Scaleway project: set project_id in the provider, or access_key to the key that starts with SCW")
	}
	return "", fmt.Errorf("the token reaches several Scaleway projects: set project_id in the provider to one of %s", strings.Join(projects, ", "))
}
