package translate

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
)

// The roles that mean the same on every cloud.
const (
	ServerRole   = "server"
	RootRole     = "root-volume"
	FirewallRole = "firewall"
)

// These are stored at providers, so they can never change. Every provider allows their characters.
const (
	tagPrefix       = "natron:"
	installationTag = tagPrefix + "installation:"
	createTag       = tagPrefix + "create:"
	roleTag         = tagPrefix + "role:"
	keepTag         = tagPrefix + "keep"
	// KeepRootTag on a server says that its root disk outlives it.
	KeepRootTag = tagPrefix + "keep-root"
)

var namePattern = regexp.MustCompile(`^natron-([0-9a-f]{16})-([0-9a-f]{16})-([a-z0-9-]+?)(-keep)?$`)

// Marks say whose a resource is and what it is for. They are zero on what Natron did not make.
type Marks struct {
	cloud.Owner
	Role string
	Keep bool
}

// MarksFor returns the marks of a planned resource.
func MarksFor(owner cloud.Owner, planned *pb.Resource) Marks {
	return Marks{owner, planned.GetRole(), planned.GetKeep()}
}

// Tags writes the marks as tags.
func (m Marks) Tags() []string {
	tags := []string{installationTag + m.Installation, createTag + m.CreateID, roleTag + m.Role}
	if m.Keep {
		tags = append(tags, keepTag)
	}
	return tags
}

// Name writes the marks as a name, for a resource that takes no tags.
func (m Marks) Name() string {
	name := "natron-" + m.Installation + "-" + m.CreateID + "-" + m.Role
	if m.Keep {
		name += "-keep"
	}
	return name
}

// MarksInTags reverses Tags, passing over any others.
func MarksInTags(tags []string) Marks {
	var m Marks
	for _, tag := range tags {
		if id, ok := strings.CutPrefix(tag, installationTag); ok {
			m.Installation = id
		} else if id, ok := strings.CutPrefix(tag, createTag); ok {
			m.CreateID = id
		} else if role, ok := strings.CutPrefix(tag, roleTag); ok {
			m.Role = role
		}
		m.Keep = m.Keep || tag == keepTag
	}
	if m.Installation == "" || m.CreateID == "" || m.Role == "" {
		return Marks{}
	}
	return m
}

// MarksInName reverses Name.
func MarksInName(name string) Marks {
	match := namePattern.FindStringSubmatch(name)
	if match == nil {
		return Marks{}
	}
	return Marks{cloud.Owner{Installation: match[1], CreateID: match[2]}, match[3], match[4] != ""}
}

// SearchTag returns the one tag that best narrows a listing to an owner's resources.
func SearchTag(owner cloud.Owner) string {
	if owner.CreateID != "" {
		return createTag + owner.CreateID
	}
	return installationTag + owner.Installation
}

// BelongTo reports whether the marks are an owner's. One without a create id is the whole installation.
func (m Marks) BelongTo(owner cloud.Owner) bool {
	return m.Role != "" && m.Installation == owner.Installation && (owner.CreateID == "" || m.CreateID == owner.CreateID)
}

// Resource describes something at a provider that carries these marks.
func (m Marks) Resource(kind pb.ResourceKind, zone, id, description string) *pb.Resource {
	return &pb.Resource{Kind: kind, Zone: zone, Id: id, Description: description, Role: m.Role, Keep: m.Keep, CreateId: m.CreateID}
}

// Made returns a copy of a planned resource that has come to exist.
func Made(planned *pb.Resource, id, createID string) *pb.Resource {
	made := proto.CloneOf(planned)
	made.Id, made.CreateId = id, createID
	return made
}

// MadeID returns the id of the resource that has been made for a role, or nothing.
func MadeID(order cloud.Order, role string) string {
	for _, resource := range order.Made {
		if resource.GetRole() == role {
			return resource.GetId()
		}
	}
	return ""
}
