package bus

import "time"

// MinionRequestTime is the longest that a master works on a minion's request, such as for its pillar.
const MinionRequestTime = 3 * time.Minute

// A result larger than MaxWholeResult is stored in pieces, which the caller fetches at its own
// pace. That keeps a whole fleet's results from overrunning one reader.
const (
	MaxWholeResult = 32 << 10
	PieceSize      = 512 << 10
	// MaxPieces holds 64 MiB of output and the note that it was cut.
	MaxPieces = 129
)

// MaxMinionMessage is the most that one message from a minion may hold. It is 1 MiB of data, and a tag.
const MaxMinionMessage = 1028 << 10

// MaxProgressText is the most bytes that a note on a job's progress may have.
const MaxProgressText = 1024

// SlowestRetry is the longest that a minion waits between attempts to connect, unless its master asks for more.
const SlowestRetry = 2 * time.Second

// ReconnectSpacing is each minion's share of the window in which a fleet returns, at a rate that the bus can take.
const ReconnectSpacing = 2500 * time.Microsecond
