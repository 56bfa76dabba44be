package deploy

import "sync"

const maxOutput = 1 << 20

// A tail keeps the last maxOutput bytes written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.add(p)
	return len(p), nil
}

func (t *tail) add(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data = append(t.data, p...); len(t.data) > 2*maxOutput {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-maxOutput:])]
	}
}

func (t *tail) take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.data[max(0, len(t.data)-maxOutput):])
	t.data = nil
	return text
}
