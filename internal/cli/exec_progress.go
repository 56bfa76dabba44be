package cli

import (
	"fmt"
	"strings"
	"sync"

	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
)

// Terminal controls. With wrapping off, a long line is cut and stays one line.
const (
	eraseLine           = "\r\x1b[K"
	noWrapping, wrapped = "\x1b[?7l", "\x1b[?7h"
)

// progressLine shows the latest word from any minion. It uses one line on a terminal. Elsewhere it
// prints plain lines, and only if asked, since scripts read both of a command's outputs.
type progressLine struct {
	*app
	asked bool

	mu    sync.Mutex
	shown bool
}

func (a *app) showProgress(asked bool) *progressLine { return &progressLine{app: a, asked: asked} }

func (l *progressLine) show(progress *pb.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shown = isTerminal(l.Err); l.shown {
		text := strings.ReplaceAll(output.Safe(describeProgress(progress)), "\n", " ")
		fmt.Fprint(l.Err, eraseLine, noWrapping, text, wrapped)
	} else if l.asked {
		l.say("%s", describeProgress(progress))
	}
}

func (l *progressLine) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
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
