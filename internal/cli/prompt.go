package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// pipedAnswer is how long to wait for an answer that is piped in, as by `yes`.
const pipedAnswer = time.Second

func (a *app) confirm(ctx context.Context) (bool, error) { return a.ask(ctx, "[N/y]", false) }

// confirmByDefault is confirm, except that on a terminal the Enter key alone agrees.
func (a *app) confirmByDefault(ctx context.Context) (bool, error) { return a.ask(ctx, "[n/Y]", true) }

// ask asks whether to go ahead. Without a terminal it takes an answer that is there already, and
// otherwise fails: a script must never hang at a prompt.
func (a *app) ask(ctx context.Context, choices string, enterAgrees bool) (bool, error) {
	interactive := isTerminal(a.In)
	var giveUp <-chan time.Time
	if interactive {
		fmt.Fprintf(a.Err, "Proceed? %s ", choices)
	} else {
		giveUp = time.After(pipedAnswer)
	}
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- line
	}()
	select {
	case <-ctx.Done():
		return false, exit(exitInterrupted, "\nInterrupted. Nothing was changed.")
	case <-giveUp:
	case line := <-answers:
		if answer := strings.ToLower(strings.TrimSpace(line)); interactive || line != "" {
			pressedEnter := interactive && answer == "" && strings.HasSuffix(line, "\n")
			return strings.HasPrefix(answer, "y") || enterAgrees && pressedEnter, nil
		}
	}
	return false, errors.New("nothing was changed, since there is no terminal to ask on: add -y")
}
