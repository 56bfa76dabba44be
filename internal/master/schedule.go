package master

import (
	"context"
)

func (s *services) startSchedule(context.Context) error { return nil }
