package soak

import (
	"math"
	"slices"
	"testing"
)

// trend is the level of one figure in each third of a run, after the warm-up.
type trend [3]float64

// trendOf leaves out the first quarter. A level is the lower quartile, since work under way only ever adds.
func trendOf(samples []float64) (levels trend) {
	samples = samples[len(samples)/4:]
	for i := range levels {
		third := slices.Sorted(slices.Values(samples[i*len(samples)/3 : (i+1)*len(samples)/3]))
		levels[i] = third[len(third)/4]
	}
	return levels
}

func (t trend) grows(allowance float64) bool { return t[2]-t[0] > allowance }

func TestOnlyLastingGrowthIsATrend(t *testing.T) {
	for name, c := range map[string]struct {
		at    func(i float64) float64
		grows bool
	}{
		"a sawtooth":          {func(i float64) float64 { return 50 + 3*math.Mod(i, 10) }, false},
		"a warm-up":           {func(i float64) float64 { return min(i, 60) }, false},
		"a late burst":        {func(i float64) float64 { return 50 + 20*max(0, i-220) }, false},
		"a leak":              {func(i float64) float64 { return 50 + i/20 }, true},
		"a leak under spikes": {func(i float64) float64 { return 50 + i/20 + 100*math.Mod(i, 2) }, true},
		"a step":              {func(i float64) float64 { return 50 + 10*math.Floor(i/150) }, true},
	} {
		samples := make([]float64, 240)
		for i := range samples {
			samples[i] = c.at(float64(i))
		}
		if levels := trendOf(samples); levels.grows(3) != c.grows {
			t.Errorf("%s: the levels are %v, and growth should be %v", name, levels, c.grows)
		}
	}
}
