package master

import "context"

func (s *services) startHTTP(context.Context) error { return nil }
