package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/value"
)

func (a *app) eventsCommand() *cobra.Command {
	var (
		query client.EventQuery
		since string
		count int
	)
	command := &cobra.Command{
		Use:   "events [PATTERN]",
		Short: "Follow the events whose tags match a glob",
		Example: `  natron events 'salt/cloud/*/created'
  natron events --since 1h --no-follow --out json`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usageError("give one pattern, and quote it so that the shell leaves it alone")
			}
			if len(args) == 1 {
				query.Pattern = args[0]
			}
			if query.Since = parseAge(since); query.Since == 0 {
				query.Cursor = since
			}
			return a.withMaster(func(master *client.Client) error {
				return a.events(command.Context(), master, query, count, a.printEvent)
			})
		},
	}
	command.Flags().StringVar(&since, "since", "", "replay from a `cursor`, or from a time ago such as 90s, 1h or 7d")
	command.Flags().BoolVar(&query.StoredOnly, "no-follow", false, "stop at the last event so far")
	command.Flags().IntVar(&count, "count", 0, "stop after `N` events")
	return command
}

// parseAge returns zero for text that is no length of time.
func parseAge(text string) time.Duration {
	number, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); inDays && err == nil {
		text = fmt.Sprint(days*24, "h")
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return max(age, time.Nanosecond)
	}
	return 0
}

func (a *app) events(ctx context.Context, master *client.Client, query client.EventQuery, count int, show func(client.Event) error) error {
	for event, err := range master.Events(ctx, query) {
		switch {
		case ctx.Err() != nil:
			// An interrupt is how following ends.
			return nil
		case err != nil:
			return err
		case event.Event == nil:
			a.say("natron: some events before this point have expired")
			continue
		}
		if err := show(event); err != nil {
			return err
		}
		if count--; count == 0 {
			break
		}
	}
	return nil
}

func (a *app) printEvent(event client.Event) (err error) {
	data := event.Data()
	document := value.MapOf(value.Pair("cursor", value.String(event.Cursor)), value.Pair("tag", value.String(event.GetTag())), value.Pair("data", data))
	switch a.printing.format {
	case "":
		err = a.printTagged(event.GetTag(), data, -1)
	case "json":
		_, err = fmt.Fprintf(a.printing.to, "%s\n", value.EncodeJSON(document, -1))
	case "yaml":
		_, err = fmt.Fprintf(a.printing.to, "---\n%s", value.EncodeYAML(document))
	default:
		err = a.printing.print(document)
	}
	return err
}

// printTagged prints an event as `salt-run state.event` does.
func (a *app) printTagged(tag string, data value.Value, indent int) error {
	_, err := fmt.Fprintf(a.printing.to, "%s\t%s\n", output.Safe(tag), value.EncodeJSON(data, indent))
	return err
}
