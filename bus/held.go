//go:build !minion

package bus

import (
	"fmt"
	"strings"

	pb "github.com/natron-fleet/natron/proto"
)

// OpHeldDecide confirms or drops operations that a restore has held.
const OpHeldDecide = "held-decide"

// heldMark begins the cause in a held machine's record. It is part of the stored format.
const heldMark = "held by a restore"

// HeldFailure marks the record of an operation that waits for an operator. Whatever begins or ends an
// operation replaces it.
func HeldFailure(name string, phase pb.Phase) *pb.Failure {
	return &pb.Failure{Phase: PhaseName(phase), Cause: fmt.Sprintf(
		"%s: `natron-master confirm %[2]s` goes on with it, and `natron-master drop %[2]s` gives it up", heldMark, name)}
}

// Held reports whether a machine's failure is a HeldFailure.
func Held(failure *pb.Failure) bool { return strings.HasPrefix(failure.GetCause(), heldMark) }
