package fakeec2

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

type volume struct {
	resource
	device, gb string
	// holder is nil once the volume is detached.
	holder       *instance
	goesWithIt   bool
	beingDeleted bool
}

func (v *volume) attachment() markup {
	return el("volumeId", v.id) + el("status", "attached") + el("deleteOnTermination", v.goesWithIt)
}

func (f *Fake) describeVolumes(c call) {
	listing[*volume]{set: "volumeSet", idParameter: "VolumeId", notFound: "InvalidVolume.NotFound", maxResults: 500, describe: func(v *volume) markup {
		state := el("status", "available")
		if v.beingDeleted {
			state = el("status", "deleting")
		} else if v.holder != nil {
			state = el("status", "in-use") + el("attachmentSet", el("item", v.attachment(), el("instanceId", v.holder.id)))
		}
		return el("volumeId", v.id) + el("size", v.gb) + state + v.tagSet()
	}}.answer(c, f.volumes)
}

func (f *Fake) deleteVolume(c call) {
	switch v, ok := find(c, f.volumes, c.get("VolumeId"), "InvalidVolume.NotFound"); {
	case !ok:
	case v.holder != nil:
		c.refuse("VolumeInUse", "Volume %s is currently attached to %s", v.id, v.holder.id)
	default:
		f.discard(v)
		c.reply()
	}
}

func (f *Fake) discard(v *volume) {
	v.beingDeleted = true
	f.Later(2, func() { v.deleted = true })
}

func (f *Fake) tagVolume(c call) {
	if v, ok := find(c, f.volumes, c.get("ResourceId.1"), "InvalidVolume.NotFound"); ok {
		maps.Copy(v.tags, c.tags())
		c.reply()
	}
}

// Reattach attaches a volume to an instance as a user does, which clears its DeleteOnTermination.
func (f *Fake) Reattach(volumeID, instanceID string) {
	f.Locked(func() {
		v := fakecloud.Find(f.volumes, func(v *volume) bool { return v.id == volumeID })
		fakecloud.Remove(&v.holder.volumes, v)
		v.holder, v.goesWithIt = fakecloud.Find(f.instances, func(i *instance) bool { return i.id == instanceID }), false
		v.holder.volumes = append(v.holder.volumes, v)
	})
}

// Detach takes a volume off its instance.
func (f *Fake) Detach(volumeID string) {
	f.Locked(func() {
		v := fakecloud.Find(f.volumes, func(v *volume) bool { return v.id == volumeID })
		fakecloud.Remove(&v.holder.volumes, v)
		v.holder, v.goesWithIt = nil, false
	})
}

// DeleteOnTermination sets a volume to go with the instance that it is attached to.
func (f *Fake) DeleteOnTermination(volumeID string) {
	f.Locked(func() { fakecloud.Find(f.volumes, func(v *volume) bool { return v.id == volumeID }).goesWithIt = true })
}

type keyPair struct {
	resource
	name, public string
}

// AddKey adds a key pair that is not Natron's.
func (f *Fake) AddKey(name, public string) {
	f.Locked(func() { f.keys = append(f.keys, &keyPair{stock("key-"+name, Region), name, public}) })
}

func (f *Fake) keyCalled(c call, name string) *keyPair {
	return fakecloud.Find(f.keys, func(k *keyPair) bool { return k.name == name && c.sees(&k.resource) })
}

func (f *Fake) describeKeys(c call) {
	listing[*keyPair]{
		set: "keySet", idParameter: "KeyPairId", notFound: "InvalidKeyPair.NotFound",
		fields: func(k *keyPair) map[string]string { return map[string]string{"key-name": k.name, "key-pair-id": k.id} },
		describe: func(k *keyPair) markup {
			described := el("keyPairId", k.id) + el("keyName", k.name) + k.tagSet()
			if c.get("IncludePublicKey") == "true" {
				described += el("publicKey", k.public+" "+k.name+"\n")
			}
			return described
		},
	}.answer(c, f.keys)
}

func (f *Fake) importKey(c call) {
	public, _ := base64.StdEncoding.DecodeString(c.get("PublicKeyMaterial"))
	switch k := (&keyPair{name: c.get("KeyName"), public: strings.TrimSpace(string(public))}); {
	case f.keyCalled(c, k.name) != nil:
		c.refuse("InvalidKeyPair.Duplicate", "The keypair already exists")
	case !strings.HasPrefix(k.public, "ssh-ed25519 ") && !strings.HasPrefix(k.public, "ssh-rsa "):
		c.refuse("InvalidKey.Format", "Key is not in valid OpenSSH public key format")
	default:
		f.create(&k.resource, "key", c.region, c.tagsFor("key-pair"))
		f.keys = append(f.keys, k)
		c.reply(el("keyPairId", k.id), el("keyName", k.name))
	}
}

func (f *Fake) deleteKey(c call) {
	for _, k := range f.keys {
		k.deleted = k.deleted || k == f.keyCalled(c, c.get("KeyName"))
	}
	c.reply()
}

const everywhere = "0.0.0.0/0"

type rule struct{ protocol, first, last, peer string }

type group struct {
	resource
	vpc, name         string
	inbound, outbound []rule
}

func (r rule) describe() markup {
	described := el("ipProtocol", r.protocol)
	if r.first != "" {
		described += el("fromPort", r.first) + el("toPort", r.last)
	}
	if strings.Contains(r.peer, ":") {
		return described + el("ipv6Ranges", el("item", el("cidrIpv6", r.peer)))
	}
	return described + el("ipRanges", el("item", el("cidrIp", r.peer)))
}

func (f *Fake) describeGroups(c call) {
	listing[*group]{
		set: "securityGroupInfo", idParameter: "GroupId", notFound: "InvalidGroup.NotFound", maxResults: 1000,
		fields: func(g *group) map[string]string { return map[string]string{"vpc-id": g.vpc} },
		describe: func(g *group) markup {
			return el("groupId", g.id) + el("groupName", g.name) + el("vpcId", g.vpc) + g.tagSet() +
				set("ipPermissions", g.inbound, rule.describe) + set("ipPermissionsEgress", g.outbound, rule.describe)
		},
	}.answer(c, f.groups)
}

func (f *Fake) createGroup(c call) {
	g := &group{vpc: c.get("VpcId"), name: c.get("GroupName"), outbound: []rule{{"-1", "", "", everywhere}}}
	if slices.ContainsFunc(f.groups, func(other *group) bool { return !other.deleted && other.vpc == g.vpc && other.name == g.name }) {
		c.refuse("InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", g.name, g.vpc)
		return
	}
	f.create(&g.resource, "sg", c.region, c.tagsFor("security-group"))
	f.groups = append(f.groups, g)
	c.reply(el("groupId", g.id))
}

func (f *Fake) onGroup(handle func(call, *group)) func(call) {
	return func(c call) {
		if g, ok := find(c, f.groups, c.get("GroupId"), "InvalidGroup.NotFound"); ok {
			handle(c, g)
		}
	}
}

func (f *Fake) deleteGroup(c call, g *group) {
	if slices.ContainsFunc(f.instances, func(i *instance) bool { return slices.Contains(i.groups, g) }) {
		c.refuse("DependencyViolation", "resource %s has a dependent object", g.id)
		return
	}
	g.deleted = true
	c.reply()
}

func (c call) rules() (rules []rule) {
	for _, p := range c.members("IpPermissions") {
		rules = append(rules, rule{p.get("IpProtocol"), p.get("FromPort"), p.get("ToPort"), cmp.Or(p.get("IpRanges.1.CidrIp"), p.get("Ipv6Ranges.1.CidrIpv6"))})
	}
	return rules
}

func authorize(c call, rules *[]rule) {
	all := slices.Clone(*rules)
	for _, r := range c.rules() {
		if slices.Contains(all, r) {
			c.refuse("InvalidPermission.Duplicate", "the specified rule %v already exists", r)
			return
		}
		all = append(all, r)
	}
	*rules = all
	c.reply()
}

func revokeOutbound(c call, g *group) {
	for _, r := range c.rules() {
		if !slices.Contains(g.outbound, r) {
			c.refuse("InvalidPermission.NotFound", "The specified rule does not exist in this security group.")
			return
		}
		fakecloud.Remove(&g.outbound, r)
	}
	c.reply()
}
