package master

import (
	"context"
)

func (s *services) offerMine(context.Context) error { return nil }
