package translate

import (
	"context"
	"maps"
	"sync"
	"time"
)

// cacheLife spans the start of a large map, yet an image made a moment ago is soon found.
const cacheLife = 10 * time.Second

// Cache lets the machines of one map share a look-up. Callers must not change what it returns.
// Errors are not kept. The zero value is ready to use.
type Cache[T any] struct {
	mu      sync.Mutex
	lookups map[string]*lookup[T]
}

type lookup[T any] struct {
	done      chan struct{}
	result    T
	err       error
	abandoned bool
	expires   time.Time // zero while it is under way
}

// Get returns a recent result for key, waits for one that is on its way, or calls load.
func (c *Cache[T]) Get(ctx context.Context, key string, load func() (T, error)) (T, error) {
	for {
		l, first := c.join(key)
		if first {
			l.result, l.err = load()
			l.abandoned = l.err != nil && ctx.Err() != nil
			c.finish(key, l)
			return l.result, l.err
		}
		select {
		case <-ctx.Done():
			var none T
			return none, context.Cause(ctx)
		case <-l.done:
			if !l.abandoned {
				return l.result, l.err
			}
		}
	}
}

func (c *Cache[T]) join(key string) (l *lookup[T], first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(c.lookups, func(_ string, l *lookup[T]) bool { return !l.expires.IsZero() && now.After(l.expires) })
	if l := c.lookups[key]; l != nil {
		return l, false
	}
	if c.lookups == nil {
		c.lookups = map[string]*lookup[T]{}
	}
	c.lookups[key] = &lookup[T]{done: make(chan struct{})}
	return c.lookups[key], true
}

func (c *Cache[T]) finish(key string, l *lookup[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.expires = time.Now().Add(cacheLife); l.err != nil {
		delete(c.lookups, key)
	}
	close(l.done)
}
