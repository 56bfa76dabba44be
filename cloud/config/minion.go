package config

import (
	"cmp"

	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// Minion is what a machine's settings say about its minion.
type Minion struct {
	// ID is the name of the minion's key: minion.id or the machine's name, with append_domain.
	ID string
	// Config is the minion setting as written, without its grains and with no defaults added.
	Config *value.Map
	// Grains is the grains setting over minion.grains, and the automatic salt-cloud grain.
	Grains *value.Map
}

// MinionOf reads the minion's id, configuration and grains from a machine's settings.
func MinionOf(m Machine) (Minion, error) {
	outer := struct {
		Config      *value.Map `salt:"minion"`
		Grains      *value.Map `salt:"grains"`
		CloudGrains bool       `salt:"enable_cloud_grains"`
		UseFQDN     bool       `salt:"use_fqdn"`
	}{Config: value.NewMap(), CloudGrains: true}
	if err := value.Decode(m.Settings, &outer); err != nil {
		return Minion{}, err
	}
	if domain, ok := m.Settings.Entry("domain"); ok && outer.UseFQDN {
		domain.Key = value.String("append_domain")
		outer.Config.SetEntry(domain)
	}
	inner := struct {
		ID     string     `salt:"id"`
		Domain string     `salt:"append_domain"`
		Grains *value.Map `salt:"grains"`
	}{Grains: value.NewMap()}
	if err := value.Decode(outer.Config, &inner); err != nil {
		return Minion{}, err
	}
	minion := Minion{ID: settings.AppendDomain(cmp.Or(inner.ID, m.Name), inner.Domain), Config: outer.Config, Grains: inner.Grains}
	if err := checkName(minion.ID, m.Settings.Pos("minion")); err != nil {
		return Minion{}, err
	}
	minion.Config.Delete("grains")
	replaceEntries(minion.Grains, outer.Grains)
	if outer.CloudGrains {
		minion.Grains.Set("salt-cloud", cloudGrain(m))
	}
	return minion, nil
}

func cloudGrain(m Machine) *value.Map {
	grain := value.NewMap()
	grain.Set("driver", value.String(m.Driver))
	grain.Set("provider", value.String(m.Provider+":"+m.Driver))
	grain.Set("profile", value.None{})
	if m.Profile != "" {
		grain.Set("profile", value.String(m.Profile))
	}
	return grain
}
