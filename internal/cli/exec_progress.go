package cli

import (
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
)

// Terminal controls. With wrapping off, a long line is cut and stays one line.
const (
	eraseLine           = "\r\x1b[K"
	noWrapping, wrapped = "\x1b[?7l", "\x1b[?7h"
)

// progressLine is a line of the terminal that shows the latest word from any minion.
type progressLine struct {
	*app
	shown bool
}

// showProgress uses one line on a terminal. Elsewhere it prints plain lines, and only if asked,
// since scripts read both of a command's outputs.
func (a *app) showProgress(job *client.Job, asked bool) *progressLine {
	line := &progressLine{app: a}
	if isTerminal(a.Err) {
		job.OnProgress = func(progress *pb.Progress) {
			text := strings.ReplaceAll(output.Safe(describeProgress(progress)), "\n", " ")
			fmt.Fprint(a.Err, eraseLine, noWrapping, text, wrapped)
			line.shown = true
		}
	} else if asked {
		job.OnProgress = func(progress *pb.Progress) { a.say("%s", describeProgress(progress)) }
	}
	return line
}

func (l *progressLine) clear() {
	if l.shown {
		fmt.Fprint(l.Err, eraseLine)
		l.shown = false
	}
}

func describeProgress(progress *pb.Progress) string {
	if progress.GetTotal() == 0 {
		return progress.GetId() + ": " + progress.GetWhat()
	}
	return fmt.Sprintf("%s: [%d/%d] %s", progress.GetId(), progress.GetDone()+1, progress.GetTotal(), progress.GetWhat())
}
