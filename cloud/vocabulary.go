package cloud

import (
	"strings"
)

// Vocabulary is the names that a check of the files needs, for a program that links no driver.
type Vocabulary struct {
	// Settings has, for each driver, every setting that it knows.
	Settings map[string][]string
	// Unsupported settings are refused unless they are switched off.
	Unsupported []string
	// StockScript matches the names of Salt's install scripts, and RunsBootstrap the text of one.
	StockScript, RunsBootstrap string
}

// VocabularyOf describes some drivers.
func VocabularyOf(drivers ...Kind) Vocabulary {
	v := Vocabulary{
		Settings: map[string][]string{}, Unsupported: strings.Fields(unsupportedSettings),
		StockScript: stockScript.String(), RunsBootstrap: runsBootstrap.String(),
	}
	for _, kind := range drivers {
		v.Settings[kind.Name] = knownSettings(kind)
	}
	return v
}
