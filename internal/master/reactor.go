package master

import (
	"context"
)

func (s *services) prepareReactor(context.Context) (start func(context.Context) error, err error) {
	return func(context.Context) error { return nil }, nil
}
