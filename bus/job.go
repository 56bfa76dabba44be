package bus

import (
	"strings"
	"time"
)

// LongestQueue is the longest that a job may wait for a minion that is away.
const LongestQueue = 24 * time.Hour

// JID writes a time as Salt's job ids do.
func JID(at time.Time) string {
	return strings.Replace(at.UTC().Format("20060102150405.000000"), ".", "", 1)
}
