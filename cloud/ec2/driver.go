// Package ec2 is the driver for Amazon EC2.
//
// An instance is launched with a client token that the plan records, so no repeated request makes a
// second one. Every other request is safe to repeat as it is. The account's HTTP client does all the
// repeating, and the SDK none. A driver sees one region, and counts it as part of the account.
package ec2

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

const (
	usualRegion = "us-east-1"
	usualDomain = "amazonaws.com"
)

// Kind describes the driver. Drivers opened from one Kind share their look-ups.
func Kind() cloud.Kind {
	shared := new(lookups)
	return cloud.Kind{
		Name: "ec2",
		Settings: slices.Concat(value.Names(providerSettings{}), value.Names(machineSettings{}), translate.ProfileNames(),
			strings.Fields(meaninglessSettings)),
		ListingLag: time.Minute, LoginUsers: loginUsers(types.Image{}),
		Open: func(provider *value.Map, env cloud.Environment) (cloud.Driver, error) {
			return open(provider, env, shared)
		},
	}
}

type providerSettings struct {
	translate.API
	identity
	Region      string   `salt:"location,region"`
	Endpoint    string   `salt:"endpoint"`
	STSEndpoint string   `salt:"sts_endpoint"`
	Domain      string   `salt:"service_url"`
	Owners      []string `salt:"owner"`
}

type lookups struct {
	credentials translate.Cache[aws.Credentials]
	accounts    translate.Cache[string]
	sizes       translate.Cache[[]types.InstanceTypeInfo]
	images      translate.Cache[[]types.Image]
	subnets     translate.Cache[[]types.Subnet]
	groups      translate.Cache[[]types.SecurityGroup]
	keys        translate.Cache[[]types.KeyPairInfo]
}

type driver struct {
	// providerSettings has its defaults filled in, and its endpoints as whole URLs.
	providerSettings
	env         cloud.Environment
	limit       cloud.RateLimit
	credentials aws.CredentialsProvider
	lookups     *lookups
	// bundle names the file of certificates in roots. Without one, the system's are trusted.
	bundle string
	roots  *tls.Config
}

var _ cloud.Vendor = (*driver)(nil)

var (
	regionPattern = regexp.MustCompile(`^[a-z]{2,}(-[a-z]+)+-[0-9]+$`)
	domainPattern = regexp.MustCompile(`^[a-zA-Z0-9]+([.-][a-zA-Z0-9]+)*$`)
)

func open(provider *value.Map, env cloud.Environment, shared *lookups) (*driver, error) {
	d := &driver{env: env, lookups: shared}
	origin, err := translate.Decode(provider, &d.providerSettings)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(d.checkKey(origin), d.readEndpoints(origin), d.readRegion(origin), d.readRoots()); err != nil {
		return nil, err
	}
	// This is EC2's allowance for reads. Launches have a smaller one, which its throttling enforces.
	d.limit, err = d.Limit(origin, cloud.RateLimit{PerSecond: 20, Burst: 100})
	d.credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(d.sharedCredentials), func(o *aws.CredentialsCacheOptions) {
		o.ExpiryWindow = 5 * time.Minute
	})
	return d, err
}

func (d *driver) readEndpoints(origin translate.Origin) (err error) {
	if d.Domain != "" && !domainPattern.MatchString(d.Domain) {
		return origin.Errorf("service_url", "service_url must be a domain such as %s; a whole URL goes in endpoint", usualDomain)
	}
	given := cmp.Or(d.Endpoint, d.Root, translate.Getenv(d.env, "AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL"))
	if d.Endpoint, err = endpointURL(origin, "endpoint", given); err != nil {
		return err
	}
	given = cmp.Or(d.STSEndpoint, translate.Getenv(d.env, "AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"))
	// Credentials for another cloud, or for a simulator, must not be sent to Amazon.
	if given == "" && !strings.Contains(d.Endpoint, "."+usualDomain) {
		given = d.Endpoint
	}
	d.STSEndpoint, err = endpointURL(origin, "sts_endpoint", given)
	return err
}

// endpointURL also takes Salt's form, which has no scheme.
func endpointURL(origin translate.Origin, name, text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := translate.Endpoint(origin, name, text)
	if err != nil {
		return "", err
	}
	return endpoint.String(), nil
}

func (d *driver) readRegion(origin translate.Origin) error {
	// A provider with a key means the same region as it did to Salt, whatever the environment says.
	if d.Region = strings.TrimSpace(d.Region); d.Region == "" && d.ID == "" {
		d.Region = translate.Getenv(d.env, "AWS_REGION", "AWS_DEFAULT_REGION")
	}
	d.Region = cmp.Or(d.Region, usualRegion)
	if regionPattern.MatchString(d.Region) || (d.Endpoint != "" && domainPattern.MatchString(d.Region)) {
		return nil
	}
	return origin.Errorf("location", "location must be a region such as eu-west-1, not %q; a zone goes in availability_zone", d.Region)
}

func (d *driver) readRoots() error {
	if d.bundle = translate.Getenv(d.env, "AWS_CA_BUNDLE"); d.bundle == "" {
		return nil
	}
	d.roots = &tls.Config{RootCAs: x509.NewCertPool()}
	certificates, err := plaintext.ReadFile(d.bundle)
	if !d.roots.RootCAs.AppendCertsFromPEM([]byte(certificates)) {
		return fmt.Errorf("AWS_CA_BUNDLE must name a file of PEM certificates: %w", cmp.Or(err, errors.New(d.bundle+" has none")))
	}
	return nil
}

// in returns the driver for the region that holds a resource. Any other would report it as gone.
func (d *driver) in(region string) *driver {
	there := *d
	there.Region = cmp.Or(region, d.Region)
	return &there
}

// scope tells this driver's requests from those of other endpoints, regions and credentials.
func (d *driver) scope(more ...string) string {
	return strings.Join(append([]string{d.Endpoint, d.STSEndpoint, d.Domain, d.Region, d.ID, d.Key, d.Token, d.Profile, d.Role}, more...), "\n")
}

// baseURL is nil where the SDK knows the address.
func (d *driver) baseURL(service, endpoint string) *string {
	if endpoint == "" && d.Domain != "" && d.Domain != usualDomain {
		endpoint = "https://" + service + "." + d.Region + "." + d.Domain
	}
	return optional(endpoint)
}

// APIURL implements cloud.Remote.
func (d *driver) APIURL(ctx context.Context) (string, error) {
	parameters := sdk.EndpointParameters{Region: &d.Region, Endpoint: d.baseURL("ec2", d.Endpoint)}
	endpoint, err := sdk.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, parameters)
	return endpoint.URI.String(), err
}

func (d *driver) client(service string) *http.Client {
	return d.env.Accounts.ClientFor(d.scope(service), d.limit, cloud.API{
		TLS: d.roots, Trust: d.bundle, Status: plainStatus, Repeatable: func(*http.Request) bool { return true },
	})
}

// api makes a client for each use. One kept in a field could be reached by reflection, and the linker
// would then keep all of its several hundred operations.
func (d *driver) api() *sdk.Client {
	return sdk.New(sdk.Options{
		Region: d.Region, BaseEndpoint: d.baseURL("ec2", d.Endpoint), Credentials: d.credentials, AppID: "natron",
		HTTPClient: d.client("ec2"), Retryer: aws.NopRetryer{},
	})
}

func (d *driver) sts(credentials aws.CredentialsProvider) *sts.Client {
	return sts.New(sts.Options{
		Region: d.Region, BaseEndpoint: d.baseURL("sts", d.STSEndpoint), Credentials: credentials, AppID: "natron",
		HTTPClient: d.client("sts"), Retryer: aws.NopRetryer{},
	})
}

// Account returns ACCOUNT/REGION, since no listing spans regions.
func (d *driver) Account(ctx context.Context) (string, error) {
	return d.lookups.accounts.Get(ctx, d.scope(), func() (string, error) {
		caller, err := d.sts(d.credentials).GetCallerIdentity(ctx, nil)
		switch {
		case err == nil:
			return aws.ToString(caller.Account) + "/" + d.Region, nil
		case codeOf(err) != "" && d.Endpoint != "" && d.STSEndpoint == d.Endpoint: // it may serve EC2 alone
			return "", nil
		}
		return "", d.explain(err, "looking up the account")
	})
}

// optional leaves a zero out of a request.
func optional[T comparable](given T) *T {
	var zero T
	if given == zero {
		return nil
	}
	return &given
}
