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

// confirm asks whether to go ahead. Without a terminal it takes an answer that is there already, and
// otherwise fails: a script must never hang at a prompt.
func (a *app) confirm(ctx context.Context) (bool, error) {
	interactive := isTerminal(a.In)
	var giveUp <-chan time.Time
	if interactive {
		fmt.Fprint(a.Err, "Proceed? [N/y] ")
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
		if interactive || line != "" {
			return strings.HasPrefix(strings.ToLower(strings.TrimSpace(line)), "y"), nil
		}
	}
	return false, errors.New("nothing was changed, since there is no terminal to ask on: add -y")
}
