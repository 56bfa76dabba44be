package fakescaleway

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strconv"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

type group struct {
	place
	isDefault bool
	policy    groupRequest
	rules     []Rule
}

type groupRequest struct {
	Name     string   `json:"name"`
	Project  string   `json:"project"`
	Tags     []string `json:"tags"`
	Stateful bool     `json:"stateful"`
	Inbound  string   `json:"inbound_default_policy"`
	Outbound string   `json:"outbound_default_policy"`
}

// Rule is a rule of a security group, in the API's words.
type Rule struct {
	Action    string `json:"action"`
	Protocol  string `json:"protocol"`
	Direction string `json:"direction"`
	Range     string `json:"ip_range"`
	From      *int   `json:"dest_port_from"`
	To        *int   `json:"dest_port_to"`
}

// defaultGroup comes into being with a project's first server in a zone.
func (f *Fake) defaultGroup(zone, project string) *group {
	found := fakecloud.Find(f.groups, func(g *group) bool { return g.isDefault && g.zone == zone && g.project == project })
	if found == nil {
		found = f.newGroup(zone, groupRequest{Name: "Default security group", Project: project, Stateful: true})
		found.isDefault = true
	}
	return found
}

func (f *Fake) newGroup(zone string, request groupRequest) *group {
	request.Inbound, request.Outbound = cmp.Or(request.Inbound, "accept"), cmp.Or(request.Outbound, "accept")
	made := &group{place: f.newPlace(request.Name, zone, request.Project, request.Tags), policy: request}
	f.groups = append(f.groups, made)
	return made
}

// admitsSSH supposes that the client is in every range, and that sshd is on port 22.
func (g *group) admitsSSH() bool {
	for _, rule := range g.rules {
		from := *cmp.Or(rule.From, new(1))
		to := *cmp.Or(rule.To, rule.From, new(65535))
		if rule.Direction == "inbound" && (rule.Protocol == "ANY" || (rule.Protocol == "TCP" && from <= 22 && 22 <= to)) && rule.Action == "accept" {
			return true
		}
	}
	return g.policy.Inbound == "accept"
}

func (f *Fake) describeGroup(g *group) object {
	return g.fields(object{
		"name": g.name, "stateful": g.policy.Stateful, "state": "available", "project_default": g.isDefault,
		"inbound_default_policy": g.policy.Inbound, "outbound_default_policy": g.policy.Outbound,
		"servers": fakecloud.Objects(f.servers, func(s *server) bool { return s.group == g }, summaryOf),
	})
}

func (f *Fake) onGroup(handle func(call, *group)) func(call) {
	return on(&f.groups, "instance_security_group", func(c call, g *group) bool { return c.names(g.place) }, handle)
}

func (f *Fake) createGroup(c call) {
	var request groupRequest
	if c.read(&request) && c.hasProject(request.Project) {
		c.reply(http.StatusCreated, object{"security_group": f.describeGroup(f.newGroup(c.zone(), request))})
	}
}

func (f *Fake) getGroup(c call, g *group) {
	c.reply(http.StatusOK, object{"security_group": f.describeGroup(g)})
}

func (f *Fake) listGroups(c call) {
	list(c, "security_groups", f.groups, func(g *group) bool { return c.selects(g.place) }, f.describeGroup)
}

func (f *Fake) deleteGroup(c call, g *group) {
	if slices.ContainsFunc(f.servers, func(s *server) bool { return s.group == g }) {
		c.inUse()
		return
	}
	fakecloud.Remove(&f.groups, g)
	c.reply(http.StatusNoContent, nil)
}

// describeRules starts with Scaleway's own rule against sending mail.
func (g *group) describeRules() (rules []object) {
	for i, rule := range append([]Rule{{"drop", "TCP", "outbound", "0.0.0.0/0", new(25), nil}}, g.rules...) {
		rules = append(rules, object{
			"id": g.id + strconv.Itoa(i), "position": i + 1, "editable": i > 0, "zone": g.zone, "action": rule.Action, "protocol": rule.Protocol,
			"direction": rule.Direction, "ip_range": rule.Range, "dest_port_from": rule.From, "dest_port_to": rule.To,
		})
	}
	return rules
}

// listRules gives no total, so only a short page marks the end.
func (f *Fake) listRules(c call, g *group) {
	rules := g.describeRules()
	page, _ := strconv.Atoi(cmp.Or(c.query("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(c.query("per_page"), "50"))
	c.reply(http.StatusOK, object{"rules": rules[min((page-1)*size, len(rules)):min(page*size, len(rules))]})
}

func (f *Fake) setRules(c call, g *group) {
	var request struct {
		Rules []Rule `json:"rules"`
	}
	if !c.read(&request) {
		return
	}
	for _, rule := range request.Rules {
		if _, err := netip.ParsePrefix(rule.Range); err != nil || !slices.Contains([]string{"TCP", "UDP", "ICMP", "ANY"}, rule.Protocol) {
			c.invalid("rules", "a rule needs a range and a known protocol")
			return
		}
	}
	g.rules = request.Rules
	c.reply(http.StatusOK, object{"rules": g.describeRules()})
}
