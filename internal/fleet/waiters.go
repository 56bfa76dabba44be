package fleet

import "sync"

// waiters hands things to whoever is waiting for them under a name. The zero value is ready to use.
type waiters[T any] struct {
	mu      sync.Mutex
	waiting map[string]chan T
}

// wait takes the place of any earlier waiter of that name.
func (w *waiters[T]) wait(name string) (arrival <-chan T, stop func()) {
	mine := make(chan T, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting == nil {
		w.waiting = map[string]chan T{}
	}
	w.waiting[name] = mine
	return mine, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.waiting[name] == mine {
			delete(w.waiting, name)
		}
	}
}

// tell never blocks. With nobody waiting, the thing is dropped and it reports false.
func (w *waiters[T]) tell(name string, thing T) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case w.waiting[name] <- thing:
		return true
	default:
		return false
	}
}
