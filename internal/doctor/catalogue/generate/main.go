// Command generate writes the catalogue from the tables of the minion, the master and the drivers.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strings"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/doctor/catalogue"
	"github.com/natron-fleet/natron/internal/drivers"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/runner"
)

func main() {
	text, err := json.MarshalIndent(current(), "", "\t")
	if err == nil {
		err = os.WriteFile(os.Args[1], append(text, '\n'), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func current() *catalogue.Catalogue {
	runners, wheels, orchestration := runner.Reference()
	words := cloud.VocabularyOf(drivers.All()...)
	c := &catalogue.Catalogue{
		Minion: describe(modules.All()), Runners: describe(runners), Wheels: describe(wheels), Orchestration: describe(orchestration),
		Drivers: map[string]string{}, Unsupported: strings.Join(words.Unsupported, " "), StockScript: words.StockScript, RunsBootstrap: words.RunsBootstrap,
	}
	for driver, names := range words.Settings {
		c.Drivers[driver] = strings.Join(names, " ")
	}
	return c
}

func describe(table *execution.Table) catalogue.Table {
	described := catalogue.Table{Functions: map[string]catalogue.Signature{}, States: map[string]catalogue.Signature{}}
	for name, f := range table.Functions() {
		described.Functions[name] = catalogue.Signature{Takes: strings.Join(f.Parameters(), " "), Open: f.Open}
	}
	for name, s := range table.States() {
		described.States[name] = catalogue.Signature{Takes: strings.Join(s.Parameters(), " "), Open: s.Open, Ignored: s.Ignored, Unsupported: s.Unsupported}
	}
	return described
}
