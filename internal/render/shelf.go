package render

import "sync"

// shelf is a bounded map in two generations. When the young one is full the old one goes, and with it
// whatever was not used since the last turn.
type shelf[V any] struct {
	mu         sync.Mutex
	young, old map[string]shelved[V]
	size       int
}

type shelved[V any] struct {
	item V
	size int
}

func (s *shelf[V]) get(key string) (V, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.young[key]
	if !ok {
		if found, ok = s.old[key]; ok {
			s.add(key, found)
		}
	}
	return found.item, ok
}

func (s *shelf[V]) put(key string, item V, size int) {
	const overhead = 64
	if size > cacheBudget {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(key, shelved[V]{item, size + overhead})
}

func (s *shelf[V]) add(key string, entry shelved[V]) {
	s.size += entry.size - s.young[key].size
	if s.young == nil || s.size > cacheBudget {
		s.old, s.young, s.size = s.young, map[string]shelved[V]{}, entry.size
	}
	s.young[key] = entry
}
