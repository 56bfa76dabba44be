package minion

import "io"

// JoinCommand is `natron-minion join`.
func JoinCommand([]string, io.Reader, io.Writer, io.Writer) int { return 1 }
