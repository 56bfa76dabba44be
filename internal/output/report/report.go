// Package report words what the master says of machines in salt-cloud's shapes, for the commands and the runners alike.
package report

import "github.com/natron-fleet/natron/value"

// Document is what a command prints.
type Document struct {
	Value *value.Map
	// Failures has the cause of each part that failed, among Parts.
	Failures []string
	Parts    int
}
