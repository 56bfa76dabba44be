package cloud

import "github.com/natron-fleet/natron/value"

// WithoutSecrets returns settings as a plan shows them, with "(secret)" for each password and the like.
func WithoutSecrets(settings *value.Map) *value.Map { return shownSettings(settings) }
