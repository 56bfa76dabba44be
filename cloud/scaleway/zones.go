package scaleway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"
	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

// zones comes from the SDK, since the API has no call that lists them.
func zones() []scw.Zone { return new(instance.API).Zones() }

func regionOf(zone scw.Zone) scw.Region {
	region, _ := zone.Region() // fails only for a malformed zone, which the API refuses next
	return region
}

func cityOf(zone scw.Zone) string {
	_, code, _ := strings.Cut(string(regionOf(zone)), "-")
	return cmp.Or(map[string]string{"par": "Paris", "ams": "Amsterdam", "waw": "Warsaw", "mil": "Milan"}[code], code)
}

func numberOf(zone scw.Zone) string {
	return strings.TrimPrefix(string(zone), string(regionOf(zone))+"-")
}

// parseZone reads nl-ams-1, ams1 or Amsterdam 1. Without a number it is the city's first zone.
func (d *driver) parseZone(location translate.Word) (scw.Zone, error) {
	text := cmp.Or(location.Text, d.usualZone)
	for _, zone := range zones() {
		region := string(regionOf(zone))
		_, code, _ := strings.Cut(region, "-")
		for _, place := range []string{region, code, cityOf(zone)} {
			if translate.SameName(text, place+numberOf(zone)) || translate.SameName(text, place) {
				return zone, nil
			}
		}
	}
	return "", value.Errorf(location.Pos, "Scaleway has no location %q; %s", text, translate.Try(translate.Texts(zones())))
}

// inEachZone lists in several zones at once. If any fails there is no result, never a partial one.
func inEachZone[T any](zones []scw.Zone, list func(scw.Zone) ([]T, error)) ([]T, error) {
	var group errgroup.Group
	results := make([][]T, len(zones))
	for i, zone := range zones {
		group.Go(func() (err error) {
			results[i], err = list(zone)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}
