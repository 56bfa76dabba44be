package render

import (
	"context"

	"github.com/natron-fleet/natron/value"
)

// StandaloneData is Data for a file that belongs to no minion, as Standalone is Template.
func StandaloneData(ctx context.Context, name, text string) (value.Value, error) {
	return Data(ctx, bareHost(nil, nil), name, text, "", nil)
}
