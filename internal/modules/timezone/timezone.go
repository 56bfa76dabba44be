// Package timezone sets the host's time zone, through the files that every init system reads.
package timezone

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

const (
	zones     = "/usr/share/zoneinfo/"
	localtime = "/etc/localtime"
	// nameFile is Debian's second record of the zone.
	nameFile = "/etc/timezone"
	// adjtime's third line says whether the hardware clock keeps UTC or LOCAL time.
	adjtime = "/etc/adjtime"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("timezone.get_zone", "Returns the name of the time zone.", getZone),
			execution.Define("timezone.set_zone", "Sets the time zone.", setZone),
		},
		States: []*execution.State{
			execution.DefineState("timezone.system", "Keeps the time zone, and whether the hardware clock is in UTC.", system),
		},
	}
}

func linkedZone() string {
	target, _ := os.Readlink(localtime) // it may be a copy, which has no name
	_, name, _ := strings.Cut(target, "zoneinfo/")
	return name
}

func getZone(context.Context, *execution.Host, struct{}) (value.Value, error) {
	if name := linkedZone(); name != "" {
		return value.String(name), nil
	}
	if _, err := os.Lstat(localtime); err != nil {
		return value.String("UTC"), nil //nolint:nilerr // that is what no file means
	}
	name, err := os.ReadFile(nameFile)
	return value.String(strings.TrimSpace(string(name))), err
}

type zoneParameters struct {
	Name string `salt:"timezone"`
}

func setZone(_ context.Context, _ *execution.Host, p zoneParameters) (value.Value, error) {
	return value.Bool(true), link(p.Name)
}

func link(name string) error {
	if data, _ := os.ReadFile(zones + name); !filepath.IsLocal(name) || !strings.HasPrefix(string(data), "TZif") {
		return fmt.Errorf("%s has no time zone %q; check its name, or install the package tzdata", zones, name)
	}
	err := safefile.At(localtime, false, func(place *safefile.Place) error { return place.Link(zones+name, safefile.Attributes{}) })
	if _, missing := os.Stat(nameFile); err == nil && missing == nil {
		err = safefile.WriteText(nameFile, name+"\n", safefile.Options{})
	}
	return err
}

// clockLines returns the three lines of adjtime. With no file, the clock is in UTC.
func clockLines() []string {
	lines := []string{"0.0 0 0.0", "0", "UTC"}
	if text, _ := os.ReadFile(adjtime); len(text) > 0 {
		copy(lines, strings.Split(strings.TrimSpace(string(text)), "\n"))
	}
	return lines
}

type systemParameters struct {
	Name string `salt:"name"`
	UTC  *bool  `salt:"utc"`
}

func system(_ context.Context, host *execution.Host, p systemParameters) (execution.Outcome, error) {
	changes, clock, utc := value.NewMap(), clockLines(), execution.UnlessOff(p.UTC)
	var steps []func() error
	if named, err := os.ReadFile(nameFile); linkedZone() != p.Name || err == nil && strings.TrimSpace(string(named)) != p.Name {
		changes.Set("timezone", value.String(p.Name))
		steps = append(steps, func() error { return link(p.Name) })
	}
	if (clock[2] != "LOCAL") != utc {
		changes.Set("utc", value.Bool(utc))
		if clock[2] = "UTC"; !utc {
			clock[2] = "LOCAL"
		}
		steps = append(steps, func() error { return safefile.WriteText(adjtime, strings.Join(clock, "\n")+"\n", safefile.Options{}) })
	}
	switch {
	case len(steps) == 0:
		return execution.Outcome{Comment: "Timezone " + p.Name + " already set"}, nil
	case host.Test:
		return execution.Outcome{Changes: changes, Comment: "Timezone " + p.Name + " needs to be set"}, nil
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return execution.Outcome{}, err
		}
	}
	return execution.Outcome{Changes: changes, Comment: "Set timezone " + p.Name}, nil
}
