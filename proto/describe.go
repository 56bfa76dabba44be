//go:build !minion

package pb

import (
	"cmp"
	"strings"
)

// Describe names a resource for people: "20 GB block volume 1f3c in fr-par-1".
func (x *Resource) Describe() string {
	kind := strings.ToLower(strings.TrimPrefix(x.GetKind().String(), "RESOURCE_KIND_"))
	text := strings.TrimSpace(cmp.Or(x.GetDescription(), kind) + " " + x.GetId())
	if x.GetZone() != "" {
		text += " in " + x.GetZone()
	}
	return text
}

// Summary returns the short form of an instance, which may be nil.
func (x *Instance) Summary() *Summary {
	summary := &Summary{
		Id: x.GetId(), Image: x.GetImage(), Size: x.GetSize(), State: x.GetStateText(),
		PrivateIps: x.GetPrivateIps(), PublicIps: x.GetPublicIps(),
	}
	if x.GetZone() != "" {
		summary.Location = new(x.GetZone())
	}
	if x.GetArch() != "" {
		summary.Arch = new(x.GetArch())
	}
	return summary
}
