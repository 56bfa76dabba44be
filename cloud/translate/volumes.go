package translate

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// maxGB is far above any provider's largest disk, and keeps sizes in bytes from overflowing.
const maxGB = 1_000_000

// Volume is a disk that a profile asks for.
type Volume struct {
	// Role is RootRole, or "volume-1" and so on in written order.
	Role string
	Name string
	// GB counts the provider's own gigabytes. It is zero only for a root disk of the usual size.
	GB int
	// Type and Filesystem are in lower case. It is for the driver to accept them.
	Type, Filesystem string
	IOPS             uint32
	Keep             bool
	Pos              value.Pos
}

type volumeSettings struct {
	Size       string `salt:"size,size_gb,size_in_gb,size_gigabytes,volume_size"`
	Type       string `salt:"type,volume_type"`
	Name       string `salt:"name"`
	Keep       bool   `salt:"keep"`
	Filesystem string `salt:"filesystem,filesystem_type,fs_type"`
	IOPS       uint32 `salt:"iops,perf_iops"`
	Root       bool   `salt:"root,boot"`
	Delete     *bool  `salt:"delete_on_termination,delete_on_destroy"`
}

// Volume returns the extra volume that has a role in the plan.
func (p Profile) Volume(role string) (Volume, error) {
	for _, volume := range p.Volumes {
		if volume.Role == role {
			return volume, nil
		}
	}
	return Volume{}, fmt.Errorf("the settings no longer declare %s; destroy the machine and create it again", role)
}

func (p *Profile) readVolumes(root, volumes value.Entry) error {
	if root.Value != (value.None{}) {
		if err := p.addVolume(root, "root"); err != nil {
			return err
		}
	}
	if byName, ok := volumes.Value.(*value.Map); ok && !isOneVolume(byName) {
		for e := range byName.All() {
			if err := p.addVolume(e, e.KeyText()); err != nil {
				return err
			}
		}
		return nil
	}
	for _, item := range volumes.Items() {
		if err := p.addVolume(item, ""); err != nil {
			return err
		}
	}
	return nil
}

func isOneVolume(m *value.Map) bool {
	origin := originOf(m, reflect.TypeFor[volumeSettings]())
	return origin.Entry("size").Value != (value.None{})
}

// addVolume reads a mapping, a size, or TYPE:SIZE. The key "0" is the root disk in Scaleway's API.
func (p *Profile) addVolume(e value.Entry, key string) error {
	s := volumeSettings{Name: key, Root: key == "root" || key == "0"}
	sizePos := e.Pos
	if m, ok := e.Value.(*value.Map); ok {
		origin, err := DecodeClosed(m, e.Pos, "a volume", &s)
		if err != nil {
			return err
		}
		sizePos = cmp.Or(origin.Entry("size").Pos, e.Pos)
	} else if s.Size, ok = e.Text(); !ok {
		return value.Errorf(e.Pos, "a volume must be a size or a mapping, not %s", e.Value.TypeName())
	} else if kind, size, typed := strings.Cut(s.Size, ":"); typed {
		s.Type, s.Size = kind, size
	}
	volume := Volume{
		Name: s.Name, Type: lower(s.Type), Filesystem: lower(s.Filesystem), IOPS: s.IOPS, Pos: e.Pos,
		Keep: s.Keep || (s.Delete != nil && !*s.Delete),
	}
	var ok bool
	if volume.GB, ok = ParseGB(s.Size); !ok && (s.Size != "" || !s.Root) {
		return value.Errorf(sizePos, "a volume needs a size in whole gigabytes, from 1 to %d, such as `size: 20GB`", maxGB)
	}
	switch {
	case !s.Root:
		volume.Role = "volume-" + strconv.Itoa(len(p.Volumes)+1)
		p.Volumes = append(p.Volumes, volume)
	case p.Root != nil:
		return value.Errorf(e.Pos, "the root volume is declared twice; keep only root_volume")
	default:
		volume.Role = RootRole
		p.Root = &volume
	}
	return nil
}

var sizePattern = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) *([gt]i?)?(b?)$`)

// ParseGB reads 20, 20G, 20 GB, 20GiB, 1.5TB, or a whole number of gigabytes written in bytes.
func ParseGB(text string) (int, bool) {
	match := sizePattern.FindStringSubmatch(lower(text))
	if match == nil {
		return 0, false
	}
	gb, _ := strconv.ParseFloat(match[1], 64)
	switch unit := match[2]; {
	case unit == "t":
		gb = math.Round(gb*1e6) / 1e3
	case unit == "ti":
		gb *= 1024
	case unit == "" && (gb >= 1e9 || match[3] == "b"):
		gb /= 1e9
	}
	if gb < 1 || gb > maxGB || gb != math.Trunc(gb) {
		return 0, false
	}
	return int(gb), true
}

func lower(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
