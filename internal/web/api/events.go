package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/value"
)

const (
	// gapTag stands for events that have expired unread. Only the master can send a tag under natron/.
	gapTag = "natron/events/gap"
	// pulse keeps a proxy from closing a quiet stream, and is how long one outlasts a logout.
	pulse = 5 * time.Second
	// readAhead lets a burst go out in a few writes.
	readAhead = 32
)

// events reads from the store only as fast as the client does, so a stalled one holds nobody up.
func (a *api) events(x *exchange) error {
	done, err := a.streams.Open(x.caller.Principal)
	if err != nil {
		return refuse(http.StatusTooManyRequests, "%v", err)
	}
	defer done()
	ctx, cancel := a.Signer.While(x.Request.Context(), x.caller)
	defer cancel()
	asked := x.Request.URL.Query()
	query, err := x.caller.Client.Anchor(ctx, client.EventQuery{Pattern: asked.Get("pattern"), Cursor: cmp.Or(x.Request.Header.Get("Last-Event-ID"), asked.Get("cursor"))})
	if err != nil {
		return err
	}
	x.Header().Set("Content-Type", "text/event-stream")
	x.Header().Set("X-Accel-Buffering", "no")
	fmt.Fprintf(x, "retry: 400\nid: %s\n", query.Cursor)
	// A browser takes the id only with a blank line, which some of salt-api's clients would read as an
	// event without data. Those give no pattern.
	if query.Pattern != "" {
		fmt.Fprintln(x)
	}
	if x.Request.Method != http.MethodHead {
		a.stream(ctx, x, follow(ctx, x.caller.Client, query))
	}
	return nil
}

// follow closes its channel at any error. The client then comes back, and is told by the status.
func follow(ctx context.Context, master *client.Client, query client.EventQuery) <-chan client.Event {
	events := make(chan client.Event, readAhead)
	go func() {
		defer close(events)
		for event, err := range master.Events(ctx, query) {
			if err != nil {
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events
}

func (a *api) stream(ctx context.Context, x *exchange, events <-chan client.Event) {
	var err error
	for pulses := time.Tick(pulse); err == nil; {
		if len(events) == 0 && http.NewResponseController(x.ResponseWriter).Flush() != nil {
			return
		}
		select {
		case event, more := <-events:
			if !more || ctx.Err() != nil {
				return
			}
			err = writeEvent(x, event)
		case <-pulses:
			if errors.Is(a.checkLoggedIn(ctx, x.caller), session.ErrBadToken) {
				return
			}
			_, err = io.WriteString(x, ":\n")
		}
	}
}

func writeEvent(to io.Writer, event client.Event) error {
	id, tag, data := "", gapTag, value.NewMap()
	if event.Event != nil {
		id, tag, data = "id: "+event.Cursor+"\n", event.GetTag(), event.Data()
	}
	_, err := fmt.Fprintf(to, "tag: %s\n%sdata: %s\n\n", oneLine(tag), id, value.EncodeJSON(value.MapOf(value.Pair("tag", value.String(tag)), value.Pair("data", data)), -1))
	return err
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r", " "), "\n", " ")
}
