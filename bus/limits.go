package bus

// A result larger than MaxWholeResult is stored in pieces, which the caller fetches at its own
// pace. That keeps a whole fleet's results from overrunning one reader.
const (
	MaxWholeResult = 32 << 10
	PieceSize      = 512 << 10
	// MaxPieces holds 64 MiB of output and the note that it was cut.
	MaxPieces = 129
)
