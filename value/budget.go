package value

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
)

const (
	// smallShare is how many bytes a task may build without a turn.
	smallShare = 16 << 20
	// parsedNode is about what a node takes at the peak, in the library's tree and as a value.
	parsedNode = 320
	// parsedByte allows for the copies that are made of a document's text.
	parsedByte = 4
	// nodesAtOnce is how many are built between two looks at the budget.
	nodesAtOnce = 1 << 14
)

// Budget bounds the memory of tasks that build values side by side. Any number of small ones run at once.
// One that grows large waits for a turn, of which there is one for every two CPUs, and keeps it to its end.
// The zero Budget is ready for use.
type Budget struct {
	once  sync.Once
	turns chan struct{}
}

type shareKey struct{}

// share is one task's part of a Budget.
type share struct {
	turns chan struct{}

	mu    sync.Mutex
	kept  int64
	large bool
}

// Share returns the context for one task, and the function that ends the task.
func (b *Budget) Share(ctx context.Context) (context.Context, func()) {
	b.once.Do(func() { b.turns = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)) })
	s := &share{turns: b.turns}
	return context.WithValue(ctx, shareKey{}, s), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.large {
			<-s.turns
		}
	}
}

// Hold returns once the context's task, if it has one, may hold so many bytes for a while.
func Hold(ctx context.Context, bytes int64) error { return spend(ctx, 0, bytes) }

func spend(ctx context.Context, kept, passing int64) error {
	s, _ := ctx.Value(shareKey{}).(*share)
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept += kept; s.large || s.kept+passing <= smallShare {
		return nil
	}
	select {
	case s.turns <- struct{}{}:
		s.large = true
		return nil
	case <-ctx.Done():
		return fmt.Errorf("while it waited for other large renders: %w", context.Cause(ctx))
	}
}

// AffordDocument returns once the context's task, if it has one, may parse a YAML or JSON text and keep the result.
func AffordDocument(ctx context.Context, text string) error {
	// Each of these marks comes with about one node, and the count is far quicker than a parse.
	nodes := 0
	for _, mark := range []string{",", ":", "-", "[", "{"} {
		nodes += strings.Count(text, mark)
	}
	return spend(ctx, int64(len(text))*parsedByte+int64(nodes)*parsedNode, 0)
}
