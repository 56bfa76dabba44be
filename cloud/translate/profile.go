package translate

import (
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Profile is what a machine's settings declare in the same way on every cloud.
type Profile struct {
	// Root is nil unless the settings say something about the root disk.
	Root    *Volume
	Volumes []Volume
	// Firewall is the one to make for the machine, if any. Firewalls names existing ones to join.
	Firewall  *Firewall
	Firewalls []Word
	Tags      []Word
	// SSHPort is the port that the deploy needs, or zero if there is no deploy.
	SSHPort uint16
	// PrivateSSH means that the deploy uses the machine's private address.
	PrivateSSH bool
}

type profileSettings struct {
	Root     value.Value `salt:"root_volume,root_disk,root_volume_size,root_disk_size,root_size,disk_size"`
	Volumes  value.Value `salt:"volumes,additional_volumes,extra_volumes,disks"`
	Firewall value.Value `salt:"firewall,firewalls,firewall_rules,security_group,security_groups,security_group_id,securitygroup,securitygroupid,securitygroupname"`
	Tags     value.Value `salt:"tags,tag"`
}

// deploySettings belong to the lifecycle, but decide what a firewall must let through.
type deploySettings struct {
	Deploy    bool   `salt:"deploy"`
	Port      uint16 `salt:"ssh_port"`
	Interface string `salt:"ssh_interface"`
}

// ProfileNames lists the settings that ReadProfile reads, for a driver's Kind.
func ProfileNames() []string { return value.Names(profileSettings{}) }

// ReadProfile reads a machine's settings. Tags given as a mapping become key, separator and value.
func ReadProfile(settings *value.Map, tagSeparator string) (Profile, error) {
	deploy := deploySettings{Deploy: true, Port: 22}
	if err := value.Decode(settings, &deploy); err != nil {
		return Profile{}, err
	}
	p := Profile{PrivateSSH: strings.HasPrefix(deploy.Interface, "private")}
	if deploy.Deploy {
		p.SSHPort = deploy.Port
	}
	origin, err := Decode(settings, new(profileSettings))
	if err != nil {
		return Profile{}, err
	}
	// To pass one over would leave the machine without a disk, or behind the wrong rules.
	if lost := append(origin.overruled("volumes"), origin.overruled("firewall")...); len(lost) > 0 {
		return Profile{}, fmt.Errorf("%w; put everything under one name", lost[0])
	}
	if err := p.readVolumes(origin.Entry("root_volume"), origin.Entry("volumes")); err != nil {
		return Profile{}, err
	}
	if err := p.readFirewall(origin.Entry("firewall")); err != nil {
		return Profile{}, err
	}
	return p, p.readTags(origin.Entry("tags"), tagSeparator)
}

func (p *Profile) readTags(e value.Entry, separator string) error {
	for _, item := range e.Items() {
		pairs, isMap := item.Value.(*value.Map)
		if !isMap {
			item.Key = e.Key
			words, err := Words(item)
			if err != nil {
				return err
			}
			p.Tags = append(p.Tags, words...)
		}
		for pair := range pairs.All() {
			text, ok := pair.Text()
			if !ok {
				return value.Errorf(pair.Pos, "the tag %s must have text as its value, not %s", pair.KeyText(), pair.Value.TypeName())
			}
			p.Tags = append(p.Tags, Word{pair.KeyText() + separator + text, pair.Pos})
		}
	}
	for _, tag := range p.Tags {
		if strings.HasPrefix(strings.ToLower(tag.Text), tagPrefix) {
			return value.Errorf(tag.Pos, "tags that start with %q are Natron's own; rename %q", tagPrefix, tag.Text)
		}
	}
	return nil
}

// TagsWith returns the tags of a resource: the user's own, then its marks.
func (p Profile) TagsWith(marks Marks) []string {
	var tags []string
	for _, tag := range p.Tags {
		tags = append(tags, tag.Text)
	}
	return append(tags, marks.Tags()...)
}
