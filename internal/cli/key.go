package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// keyGroup is one of salt-key's headings, with its name in JSON and the words that -l takes for it.
type keyGroup struct {
	heading, field string
	words          []string
}

func keyGroups() []keyGroup {
	return []keyGroup{
		{"Accepted Keys:", "minions", []string{"acc"}},
		{"Denied Keys:", "minions_denied", []string{"den"}},
		{"Unaccepted Keys:", "minions_pre", []string{"un", "pre"}},
		{"Rejected Keys:", "minions_rejected", []string{"rej"}},
	}
}

func (a *app) keyCommand() *cobra.Command {
	var (
		list, match, assign string
		deleteAll, yes      bool
	)
	command := &cobra.Command{
		Use:   "key [-L | -l GROUP | -d GLOB | -D | --grains GLOB [NAME=VALUE...]]",
		Short: "List and delete minions' keys, and assign their grains (salt-key)",
		RunE: func(command *cobra.Command, extra []string) error {
			if assign != "" {
				return a.assignGrains(command.Context(), assign, extra)
			}
			if len(extra) > 0 {
				return usageError("unexpected %q: quote a glob, so that the shell leaves it alone", extra[0])
			}
			if command.Flags().Changed("delete") && match == "" {
				return usageError("-d needs an id or a glob")
			}
			if deleteAll {
				match = "*"
			}
			return a.withMaster(func(master *client.Client) error {
				if match != "" {
					return a.deleteKeys(command.Context(), master, match, yes)
				}
				return a.listKeys(command.Context(), master, list)
			})
		},
	}
	flags := command.Flags()
	flags.BoolP("list-all", "L", false, "list all keys (the default)")
	flags.StringVarP(&list, "list", "l", "all", "list one `group`: accepted, denied, unaccepted, rejected or all")
	flags.StringVarP(&match, "delete", "d", "", "delete the keys that match a `glob`, and cut their minions off")
	flags.BoolVarP(&deleteAll, "delete-all", "D", false, "delete all keys")
	flags.StringVar(&assign, "grains", "", "show the grains that pillar trusts for a `glob` of ids; NAME=VALUE sets one, and NAME=None removes it")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask")
	return command
}

func (a *app) listKeys(ctx context.Context, master *client.Client, which string) error {
	groups := slices.DeleteFunc(keyGroups(), func(group keyGroup) bool {
		return which != "all" && !slices.ContainsFunc(group.words, func(word string) bool { return strings.HasPrefix(which, word) })
	})
	if len(groups) == 0 {
		return usageError("-l takes accepted, denied, unaccepted, rejected or all, not %q", which)
	}
	keys, err := master.Keys(ctx, "")
	if err != nil {
		return err
	}
	var text strings.Builder
	document := value.NewMap()
	for _, group := range groups {
		var ids []string
		if group.field == "minions" {
			ids = idsOf(keys)
		}
		document.Set(group.field, value.Strings(ids))
		text.WriteString(strings.Join(append([]string{group.heading}, ids...), "\n") + "\n")
	}
	if a.printing.format != "" {
		return a.printing.print(document)
	}
	_, err = fmt.Fprint(a.printing.to, output.Safe(text.String()))
	return err
}

func idsOf(keys []*pb.MinionKey) []string {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = key.GetId()
	}
	return ids
}

func (a *app) deleteKeys(ctx context.Context, master *client.Client, match string, yes bool) error {
	keys, err := master.Keys(ctx, match)
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		a.say("The key glob '%s' does not match any accepted, unaccepted or rejected keys.", match)
		return nil
	}
	if !yes {
		a.say("The following keys are going to be deleted:\nAccepted Keys:\n%s", strings.Join(idsOf(keys), "\n"))
		if agreed, err := a.confirm(ctx); !agreed {
			return err
		}
	}
	deleted, err := master.DeleteKeys(ctx, keys)
	if err != nil {
		return err
	}
	if a.printing.format != "" {
		document := value.NewMap()
		document.Set("minions", value.Strings(idsOf(deleted)))
		return a.printing.print(document)
	}
	for _, id := range idsOf(deleted) {
		fmt.Fprintf(a.printing.to, "Key for minion %s deleted.\n", id)
	}
	return nil
}

func (a *app) assignGrains(ctx context.Context, match string, words []string) error {
	others, grains := value.ParseArguments(words, nil)
	if len(others.Items) > 0 {
		return usageError("after --grains GLOB, give only NAME=VALUE")
	}
	return a.withMaster(func(master *client.Client) error {
		keys, err := master.AssignGrains(ctx, match, grains)
		if err == nil && len(keys) == 0 {
			return exit(exitNoMatch, "The key glob '%s' does not match any accepted keys.", match)
		}
		if err != nil {
			return err
		}
		document := value.NewMap()
		for _, key := range keys {
			document.Set(key.GetId(), value.MapFromProto(key.GetGrains()))
		}
		return a.printing.print(document)
	})
}
