package file

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// sideBySide calls work with each number below count, in order and on up to width goroutines, of which the
// caller's is the first. It starts no more once ctx ends or a call fails, and returns the first such cause.
func sideBySide(ctx context.Context, width, count int, work func(i int) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var next atomic.Int64
	take := func() {
		// The state engine's own guard does not reach other goroutines.
		defer func() {
			if fault := recover(); fault != nil {
				stop(fmt.Errorf("crashed: %v\n%s", fault, debug.Stack()))
			}
		}()
		for i := int(next.Add(1)) - 1; i < count && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
			if err := work(i); err != nil {
				stop(err)
			}
		}
	}
	var others sync.WaitGroup
	for range min(width, count) - 1 {
		others.Go(take)
	}
	take()
	others.Wait()
	return context.Cause(ctx)
}
