// Package fakeec2 is a stateful fake of the parts of EC2 and STS that Natron uses.
//
// There are no recordings of those APIs, so its behaviour follows the reference that comes with the
// SDK. It reads the query protocol and writes XML by itself. It honours client tokens, shows new
// things late, filters a listing after cutting it into pages, and throttles with 503.
// It checks whose key a request names, but not the signature.
package fakeec2

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

// The one account. The key may assume Role, whose sessions have the id RoleKeyID.
const (
	Account   = "111122223333"
	KeyID     = "AKIAFAKE000000000001"
	Key       = "fake/secret+00000000000000000000000000001"
	Role      = "arn:aws:iam::" + Account + ":role/fleet"
	RoleKeyID = "ASIAFAKE000000000002"
	roleToken = "fake-session-token"
)

// How many steps of the clock a new thing is unknown by id, and missing from listings.
const (
	unknownFor  = 2
	unlistedFor = 6
)

// Fake is a running fake. What every account starts with is in catalogue.go.
type Fake struct {
	*fakecloud.Cloud

	tb       testing.TB
	pageSize int
	serial   int
	// Nothing ever leaves these lists, so a page's token can be a position.
	instances []*instance
	volumes   []*volume
	groups    []*group
	keys      []*keyPair
}

// Start runs a fake until the test ends.
func Start(tb testing.TB, options fakecloud.Options) *Fake {
	f := &Fake{tb: tb, pageSize: max(options.PageSize, 3), groups: stockGroups()}
	f.Cloud = fakecloud.Start(tb, options, provider{f})
	return f
}

// Provider returns the YAML settings of a provider that uses the fake, on one line.
func (f *Fake) Provider() string {
	return fmt.Sprintf("{driver: ec2, endpoint: %q, id: %s, key: %s, location: %s, api_rate_limit: 10000}", f.URL, KeyID, Key, Region)
}

// resource is what all things in an account have.
type resource struct {
	id, region             string
	tags                   map[string]string
	known, listed, deleted bool
}

func (r *resource) common() *resource { return r }

// create gives a resource its id and tags, and lets it show in time.
func (f *Fake) create(r *resource, prefix, region string, tags map[string]string) {
	f.serial++
	*r = resource{id: fmt.Sprintf("%s-%017x", prefix, f.serial), region: region, tags: tags}
	f.Later(unknownFor, func() { r.known = true })
	f.Later(unlistedFor, func() { r.listed = true })
}

// provider keeps the methods that only fakecloud calls out of Fake's own.
type provider struct{ *Fake }

var credentialPattern = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/\d{8}/([\w-]+)/(ec2|sts)/aws4_request,`)

func (p provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	signed := credentialPattern.FindStringSubmatch(r.Header.Get("Authorization"))
	if r.ParseForm() != nil || r.Method != http.MethodPost || signed == nil {
		p.tb.Errorf("%s %s is not a signed request in the query protocol", r.Method, r.URL)
		call{w: w}.refuse("InvalidRequest", "The request is not valid.")
		return
	}
	c := call{w: w, form: r.PostForm, region: signed[2], sts: signed[3] == "sts", pageSize: p.pageSize}
	handle := p.actions(c.sts)[c.get("Action")]
	switch known := signed[1] == KeyID || (signed[1] == RoleKeyID && r.Header.Get("X-Amz-Security-Token") == roleToken); {
	case !known && c.sts:
		c.fail(http.StatusForbidden, "InvalidClientTokenId", "The security token included in the request is invalid.")
	case !known:
		c.fail(http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials")
	case handle == nil:
		c.refuse("InvalidAction", "The action %s is not valid for this web service.", c.get("Action"))
	default:
		handle(c)
	}
}

func (f *Fake) actions(sts bool) map[string]func(call) {
	if sts {
		return map[string]func(call){"GetCallerIdentity": getCallerIdentity, "AssumeRole": assumeRole}
	}
	return map[string]func(call){
		"DescribeRegions": describeRegions, "DescribeInstanceTypes": describeSizes, "DescribeImages": describeImages, "DescribeSubnets": describeSubnets,
		"RunInstances": f.runInstances, "DescribeInstances": f.describeInstances, "TerminateInstances": f.onInstance(f.terminate),
		"StartInstances": f.onInstance(f.startAgain), "StopInstances": f.onInstance(f.stop), "RebootInstances": f.onInstance(reboot),
		"DescribeVolumes": f.describeVolumes, "DeleteVolume": f.deleteVolume, "CreateTags": f.tagVolume,
		"DescribeKeyPairs": f.describeKeys, "ImportKeyPair": f.importKey, "DeleteKeyPair": f.deleteKey,
		"DescribeSecurityGroups": f.describeGroups, "CreateSecurityGroup": f.createGroup, "DeleteSecurityGroup": f.onGroup(f.deleteGroup),
		"AuthorizeSecurityGroupIngress": f.onGroup(func(c call, g *group) { authorize(c, &g.inbound) }),
		"AuthorizeSecurityGroupEgress":  f.onGroup(func(c call, g *group) { authorize(c, &g.outbound) }),
		"RevokeSecurityGroupEgress":     f.onGroup(revokeOutbound),
	}
}

func getCallerIdentity(c call) { c.reply(el("GetCallerIdentityResult", el("Account", Account))) }

func assumeRole(c call) {
	if c.get("RoleArn") != Role {
		c.fail(http.StatusForbidden, "AccessDenied", "User is not authorized to perform: sts:AssumeRole on resource: "+c.get("RoleArn"))
		return
	}
	c.reply(el("AssumeRoleResult", el("Credentials",
		el("AccessKeyId", RoleKeyID), el("SecretAccessKey", "fake-session-secret"), el("SessionToken", roleToken), el("Expiration", "2999-01-01T00:00:00Z"))))
}

func (provider) Refuse(w http.ResponseWriter, status int) {
	switch c := (call{w: w}); status {
	case http.StatusTooManyRequests:
		c.fail(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.")
	case http.StatusServiceUnavailable:
		c.fail(status, "Unavailable", "The server is overloaded and can't handle the request.")
	default:
		c.fail(status, "InternalError", "An internal error has occurred.")
	}
}

// Items gives tags as KEY=VALUE.
func (p provider) Items() (items []fakecloud.Item) {
	add := func(r resource, item fakecloud.Item) {
		for key, text := range r.tags {
			item.Tags = append(item.Tags, key+"="+text)
		}
		if slices.Sort(item.Tags); !r.deleted {
			item.ID, item.Zone = r.id, r.region
			items = append(items, item)
		}
	}
	for _, i := range p.instances {
		if i.state != terminated {
			add(i.resource, fakecloud.Item{Kind: fakecloud.Server, Name: i.tags["Name"], State: i.state, Machine: i.machine})
		}
	}
	for _, v := range p.volumes {
		add(v.resource, fakecloud.Item{Kind: fakecloud.Volume, Name: v.device})
	}
	for _, g := range p.groups[len(stockGroups()):] {
		add(g.resource, fakecloud.Item{Kind: fakecloud.Firewall, Name: g.name, State: fmt.Sprint("in ", g.inbound, " out ", g.outbound)})
	}
	for _, k := range p.keys {
		add(k.resource, fakecloud.Item{Kind: fakecloud.Key, Name: k.name})
	}
	return items
}
