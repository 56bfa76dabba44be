// Package catalogue describes Natron's functions, states and drivers to a program that links none of them.
//
// The description is generated from the real tables, and a test fails when it is stale.
package catalogue

//go:generate go run ./generate catalogue.json

import (
	_ "embed"
	"encoding/json"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
)

//go:embed catalogue.json
var generated []byte

// Catalogue is everything that a configuration can name.
type Catalogue struct {
	Minion, Runners, Wheels, Orchestration Table
	// Drivers has each driver's settings, separated by spaces.
	Drivers map[string]string
	// Unsupported cloud settings are refused unless they are switched off.
	Unsupported string
	// StockScript matches the names of Salt's install scripts, and RunsBootstrap the text of one.
	StockScript, RunsBootstrap string
}

// Table is an execution.Table without the code.
type Table struct {
	Functions, States map[string]Signature `json:",omitempty"`
}

// Signature lists a function's arguments, separated by spaces.
type Signature struct {
	Takes, Ignored, Unsupported string `json:",omitempty"`
	Open                        bool   `json:",omitempty"`
}

// Load returns the catalogue of this build.
func Load() (*Catalogue, error) {
	c := new(Catalogue)
	return c, json.Unmarshal(generated, c)
}

// Join returns one table of several, whose functions can be looked up and not run. A later one wins.
func Join(tables ...Table) *execution.Table {
	return execution.NewTable(func() (module execution.Module) {
		for _, table := range tables {
			for name, s := range table.Functions {
				module.Functions = append(module.Functions, &execution.Function{Name: name, Parameters: s.parameters, Open: s.Open})
			}
			for name, s := range table.States {
				module.States = append(module.States,
					&execution.State{Name: name, Parameters: s.parameters, Open: s.Open, Ignored: s.Ignored, Unsupported: s.Unsupported})
			}
		}
		return module
	})
}

func (s Signature) parameters() []string { return strings.Fields(s.Takes) }
