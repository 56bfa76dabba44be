package install

import (
	"errors"
	"fmt"
	"slices"
)

// The files of the natron-minion package. Only the package manager changes them.
const (
	packagedBinary = "/usr/bin/" + Name
	packagedUnit   = "/usr/lib/systemd/system/" + unitName
)

func isPackaged(binary string) bool { return binary == packagedBinary && exists(packagedUnit) }

// hasShippedUnit reports whether systemd may know a minion from a package, an archive or `make install`.
// The unit that an install writes has the same name, and so takes its place.
func hasShippedUnit() bool {
	return slices.ContainsFunc([]string{packagedUnit, "/usr/local/lib/systemd/system/" + unitName}, exists)
}

// startPackaged enables and starts the package's own unit, in place of any that an install wrote.
func startPackaged() error {
	if err := errors.Join(removeAll(unitLink, unitPath), ensureLink(packagedUnit, unitLink)); err != nil {
		return err
	}
	return reloadAndStart()
}

// CheckUpgradable refuses a minion whose binary belongs to a package.
func (s Self) CheckUpgradable() error {
	if isPackaged(s.Binary) {
		return fmt.Errorf("%s belongs to the package %s, so nothing was changed: upgrade that package, as with pkg.install, and then run minion.restart", s.Binary, Name)
	}
	return nil
}
