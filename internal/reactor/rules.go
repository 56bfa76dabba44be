package reactor

import (
	"fmt"
	"sync"
	"time"

	"github.com/natron-fleet/natron/internal/reactor/reaction"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// rules holds the last settings that could be read.
type rules struct {
	dir string

	mu       sync.Mutex
	settings *reaction.Settings
	read     time.Time
	mistake  string
}

// readAfter reads the files unless it has since a time, so the events of a burst share one reading.
// It returns a mistake only the first time that it meets it.
func (r *rules) readAfter(after time.Time) (*reaction.Settings, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.read.After(after) {
		return r.settings, nil
	}
	r.read = time.Now()
	master, err := settings.LoadMaster(r.dir)
	var fresh *reaction.Settings
	if err == nil {
		fresh, err = reaction.ReadSettings(master)
	}
	switch {
	case err == nil:
		r.settings, r.mistake = fresh, ""
	case err.Error() != r.mistake:
		r.mistake = err.Error()
		pos, cause := reaction.Place(err)
		return r.settings, &value.Error{Pos: pos, Message: fmt.Sprintf("%s (the reactor keeps its earlier rules)", cause)}
	}
	return r.settings, nil
}

func (r *rules) lastMistake() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mistake
}
