package bus

import (
	"strings"
	"time"

	pb "github.com/natron-fleet/natron/proto"
)

// LongestQueue is the longest that a job may wait for a minion that is away.
const LongestQueue = 24 * time.Hour

// Settled reports whether a status is the last word on a minion's part in a job.
func Settled(status pb.OutcomeStatus) bool {
	return status != pb.OutcomeStatus_OUTCOME_STATUS_RUNNING && status != pb.OutcomeStatus_OUTCOME_STATUS_QUEUED
}

// JID writes a time as Salt's job ids do.
func JID(at time.Time) string {
	return strings.Replace(at.UTC().Format("20060102150405.000000"), ".", "", 1)
}
