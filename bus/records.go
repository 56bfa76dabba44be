//go:build !minion

package bus

import (
	"time"

	pb "github.com/natron-fleet/natron/proto"
)

// Settled reports whether a status is the last word on a minion's part in a job.
func Settled(status pb.OutcomeStatus) bool {
	return status != pb.OutcomeStatus_OUTCOME_STATUS_RUNNING && status != pb.OutcomeStatus_OUTCOME_STATUS_QUEUED
}

// OriginAt returns the origin of an event about the minion with this key, after this many reactions.
func OriginAt(key *pb.MinionKey, depth int32) *pb.Origin {
	return &pb.Origin{
		Depth: depth, Minion: key.GetId(), CreateId: key.GetCreateId(),
		Fingerprint: MinionWithKey(key.GetId(), key.GetPublicKey()).Fingerprint,
	}
}

// IsSuccessor reports whether a key has the name that an origin is about, and belongs to another
// machine. A reaction leaves such a minion alone.
func IsSuccessor(key *pb.MinionKey, origin *pb.Origin) bool {
	switch {
	case key.GetId() != origin.GetMinion() && key.GetId() != origin.GetMachine():
		return false
	case origin.GetCreateId() != "":
		return key.GetCreateId() != origin.GetCreateId()
	}
	return MinionWithKey(key.GetId(), key.GetPublicKey()).Fingerprint != origin.GetFingerprint()
}

// Expired reports whether a credential's time is up.
func Expired(access *pb.Access) bool {
	return access.GetExpires() != nil && !time.Now().Before(access.GetExpires().AsTime())
}
