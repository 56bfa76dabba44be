package cli

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
)

// display shows operations as they go.
type display interface {
	show(client.Progress)
	close()
}

func (a *app) newDisplay(plan *pb.CloudPlan) display {
	several := len(plan.GetSteps()) > 1
	if !isTerminal(a.Err) || os.Getenv("TERM") == "dumb" {
		return plainLines{a, several}
	}
	live := &liveLines{bars: mpb.New(mpb.WithOutput(a.Err), mpb.PopCompletedMode()), lines: map[*pb.Step]*liveLine{}, several: several}
	for _, step := range plan.GetSteps() {
		live.nameWidth = max(live.nameWidth, min(len(step.GetName()), 40))
	}
	return live
}

// status is the one line that says where an operation stands. Why one failed is said at the end,
// which among several may be long in coming.
func status(progress client.Progress, several bool) string {
	text := strings.ReplaceAll(bus.PhaseName(progress.Phase), "_", " ")
	switch progress.Phase {
	case pb.Phase_PHASE_UNSPECIFIED:
		text = "waiting: " + progress.GetEvent()
	case pb.Phase_PHASE_WAITING_FOR_SSH:
		if address := progress.GetIpAddress(); address != "" {
			text += " at " + address
		}
	case pb.Phase_PHASE_DEPLOYING:
		if cpu := progress.GetArch(); cpu != "" {
			text += " (" + cpu + ")"
		}
	case pb.Phase_PHASE_FAILED:
		if several {
			text += ": " + progress.GetFailure().GetCause()
		}
	default:
	}
	text, _, _ = strings.Cut(text, "\n")
	return text
}

// plainLines prints a line for each event, for logs and pipes.
type plainLines struct {
	*app
	several bool
}

func (p plainLines) show(progress client.Progress) {
	for _, notice := range progress.GetNotices() {
		p.say("%s: note: %s", progress.Step.GetName(), notice)
	}
	p.say("%s: %s", progress.Step.GetName(), status(progress, p.several))
}

func (plainLines) close() {}

// liveLines keeps one line up to date for each machine. Finished lines scroll away above the rest.
type liveLines struct {
	bars      *mpb.Progress
	lines     map[*pb.Step]*liveLine
	nameWidth int
	several   bool
}

type liveLine struct {
	bar    *mpb.Bar
	status atomic.Pointer[string]
	ended  bool
}

func (l *liveLines) show(progress client.Progress) {
	for _, notice := range progress.GetNotices() {
		fmt.Fprintln(l.bars, output.Safe(progress.Step.GetName()+": note: "+notice))
	}
	line := l.lines[progress.Step]
	if line == nil {
		line = &liveLine{}
		line.status.Store(new(""))
		name := fmt.Sprintf(" %-*s ", l.nameWidth, output.Safe(progress.Step.GetName()))
		line.bar = l.bars.New(1, mpb.NopStyle(), mpb.PrependDecorators(
			decor.OnAbort(decor.OnComplete(decor.Spinner(nil), "✓"), "✗"),
			decor.Name(name),
			elapsed(),
			decor.Any(func(decor.Statistics) string { return *line.status.Load() }),
		))
		l.lines[progress.Step] = line
	}
	line.status.Store(new(output.Safe(status(progress, l.several))))
	line.ended = bus.Final(progress.Phase) && progress.GetFailure().GetCleanupOperation() == ""
	switch {
	case !line.ended:
	case progress.Phase == pb.Phase_PHASE_FAILED || progress.CleanUp:
		line.bar.Abort(false)
	default:
		line.bar.Increment()
	}
}

func elapsed() decor.Decorator {
	start, taken := time.Now(), time.Duration(0)
	return decor.Any(func(line decor.Statistics) string {
		if taken == 0 || !line.Completed && !line.Aborted {
			taken = time.Since(start)
		}
		return fmt.Sprintf("%6.1fs  ", taken.Seconds())
	})
}

// close draws the last state of every line, unless the wait was cut short.
func (l *liveLines) close() {
	for _, line := range l.lines {
		if !line.ended {
			l.bars.Shutdown()
			return
		}
	}
	l.bars.Wait()
}
