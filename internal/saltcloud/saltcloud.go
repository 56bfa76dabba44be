// Package saltcloud does through a client what salt-cloud does, and gives the results its shapes.
// `natron cloud` and the cloud runners share it.
package saltcloud

import (
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Document is what a command prints.
type Document struct {
	Value *value.Map
	// Failures has the cause of each part that failed, among Parts.
	Failures []string
	Parts    int
}

// SettingsFrom gives settings the origin that errors and plans show for them.
func SettingsFrom(origin string, settings *value.Map) *pb.Map {
	for _, setting := range settings.Entries() {
		setting.Pos.File = origin
		settings.SetEntry(setting)
	}
	return value.SettingsToProto(settings)
}
