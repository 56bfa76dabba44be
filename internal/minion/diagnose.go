package minion

import "io"

// DiagnoseCommand is `natron-minion diagnose`.
func DiagnoseCommand([]string, io.Writer, io.Writer) int { return 1 }
