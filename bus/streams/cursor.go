package streams

import (
	"fmt"
	"strings"
	"time"
)

// position is a reader's place in both streams: the last sequence that it has passed in each.
type position struct {
	lifecycle, activity uint64
	// read is the time up to which the reader has seen every lifecycle event. Those expire one by
	// one from among the records, so only their age can show a gap.
	read time.Time
}

// cursor writes a position down. The epoch keeps another installation, or a restored one, from misreading it.
func (p position) cursor(epoch string) string {
	return fmt.Sprintf("%s-%d-%d-%d", epoch, p.lifecycle, p.activity, p.read.Unix())
}

func parseCursor(cursor, epoch string) (position, error) {
	var (
		at      position
		written string
		seconds int64
	)
	_, err := fmt.Sscanf(strings.ReplaceAll(cursor, "-", " "), "%s %d %d %d", &written, &at.lifecycle, &at.activity, &seconds)
	at.read = time.Unix(seconds, 0)
	if err != nil || at.cursor(written) != cursor {
		return at, fmt.Errorf("%q is not a cursor: copy one from `natron events --out json`, or give a duration such as 1h", cursor)
	}
	if written != epoch {
		return at, fmt.Errorf("cursor %s comes from another master's data, or from before a restore: start again from a duration such as 1h", cursor)
	}
	return at, nil
}
