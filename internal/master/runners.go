package master

import (
	"context"
)

func (s *services) offerRunners(context.Context) error { return nil }
