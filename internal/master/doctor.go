package master

import "context"

func (s *services) offerDoctor(context.Context) error { return nil }
