package scaleway

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud/translate"
)

// size is what Scaleway calls a commercial type.
type size struct {
	Name string `json:"name"`
	*instance.ServerType
}

func (s *size) called(name string) bool {
	return translate.SameName(s.Name, name) || slices.ContainsFunc(s.AltNames, func(alt string) bool { return translate.SameName(alt, name) })
}

func (s *size) shape() translate.Size {
	return translate.Size{Name: s.Name, Arch: string(s.Arch), CPUs: int(s.Ncpus), MemoryGB: float64(s.RAM) / (1 << 30), HourlyPrice: s.price()}
}

// price undoes the SDK's rounding to 32 bits.
func (s *size) price() float64 {
	price, _ := strconv.ParseFloat(strconv.FormatFloat(float64(s.HourlyPrice), 'g', -1, 32), 64)
	return price
}

// localGB is how much local disk the size has in all.
func (s *size) localGB() int {
	if s.VolumesConstraint == nil {
		return 0
	}
	return gigabytes(s.VolumesConstraint.MaxSize)
}

func gigabytes(bytes scw.Size) int { return int(bytes / scw.GB) }

func (r *resolution) chooseSize(ctx context.Context) error {
	sizes, err := r.sizes(ctx, r.zone)
	if err != nil {
		return err
	}
	var current []translate.Size
	for _, size := range sizes {
		if size.called(r.settings.Size) {
			r.size = size
		}
		if !size.EndOfService && !strings.HasSuffix(size.Name, "-WIN") {
			current = append(current, size.shape())
		}
	}
	try := func(wanted translate.Size) string { return translate.Try(translate.NearestSizes(wanted, current)) }
	switch {
	case r.settings.Size == "":
		return r.origin.Errorf("size", "size is not set, and Salt's default C1 is retired; %s", try(translate.Size{}))
	case r.size == nil:
		wanted, elsewhere := r.findElsewhere(ctx)
		return r.origin.Errorf("size", "Scaleway has no size %q in %s%s; %s", r.settings.Size, r.zone, elsewhere, try(wanted))
	case r.size.EndOfService:
		return r.origin.Errorf("size", "Scaleway has retired the size %s; %s", r.size.Name, try(r.size.shape()))
	}
	r.plan.Size, r.plan.Arch, r.plan.HourlyPrice = r.size.Name, string(r.size.Arch), r.size.price()
	// Stock is only a hint, so failing to learn it is no reason to stop.
	if short, _ := r.shortages(ctx, r.zone); slices.Contains(short, r.size.Name) {
		r.notice(r.size.Name + " is out of stock in " + r.plan.Zone + ", so the server may not start")
	}
	return nil
}

// findElsewhere learns what it can of a size that the zone lacks, to improve the error.
func (r *resolution) findElsewhere(ctx context.Context) (wanted translate.Size, where string) {
	type offer struct {
		zone scw.Zone
		size *size
	}
	offers, _ := inEachZone(zones(), func(zone scw.Zone) ([]offer, error) {
		sizes, err := r.sizes(ctx, zone)
		if i := slices.IndexFunc(sizes, func(s *size) bool { return s.called(r.settings.Size) }); i >= 0 {
			return []offer{{zone, sizes[i]}}, nil
		}
		return nil, err
	})
	wanted = formerSize(r.settings.Size)
	var selling []string
	for _, offer := range offers {
		if wanted = offer.size.shape(); !offer.size.EndOfService {
			selling = append(selling, offer.zone.String())
		}
	}
	if len(selling) > 0 {
		where = ", only in " + strings.Join(selling, ", ")
	}
	return wanted, where
}

var formerSizePattern = regexp.MustCompile(`^(X64|ARM64|COPARM1|AMP2)-(?:[0-9]+C-)?C?([0-9]+)(?:GB?)?$`)

// formerSize describes sizes that old profiles name and no zone lists any more.
func formerSize(name string) translate.Size {
	name = strings.ToUpper(name)
	former := translate.Size{Name: name, Arch: string(instance.ArchX86_64)}
	former.MemoryGB = map[string]float64{"C1": 2, "C2S": 8, "C2M": 16, "C2L": 32, "VC1S": 2, "VC1M": 4, "VC1L": 8}[name]
	match := formerSizePattern.FindStringSubmatch(name)
	if match != nil {
		former.MemoryGB, _ = strconv.ParseFloat(match[2], 64)
	}
	if name == "C1" || (match != nil && match[1] != "X64") {
		former.Arch = string(instance.ArchArm64)
	}
	return former
}
