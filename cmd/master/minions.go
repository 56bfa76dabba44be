package main

import (
	"errors"
	"io/fs"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/arch/compiled"
	"github.com/natron-fleet/natron/arch/embedded"
)

// minionsFolder is where, in the data folder, a master keeps the minions that it has compiled.
const minionsFolder = "compiled-minions"

func embeddedOr(others *compiled.Minions) func(arch.Arch) (arch.Binary, error) {
	return func(cpu arch.Arch) (arch.Binary, error) {
		minion, err := embedded.Minion(cpu)
		if errors.Is(err, fs.ErrNotExist) {
			return others.Minion(cpu)
		}
		return minion, err
	}
}
