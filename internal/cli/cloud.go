package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
)

func (a *app) cloudCommand() *cobra.Command {
	f := &cloudFlags{}
	command := &cobra.Command{
		Use:   "cloud [-p PROFILE | --provider ALIAS | -m MAP] [NAME...] [SETTING=VALUE...]",
		Short: "Create, list and destroy machines (salt-cloud)",
		Example: `  natron cloud -p local box1
  natron cloud -m fleet.map -P -y
  natron cloud --provider my-cloud web1 size=DEV1-S image=debian_trixie --plan
  natron cloud -Q
  natron cloud -d box1`,
		RunE: func(command *cobra.Command, words []string) error {
			run, err := a.chooseCloudTask(*f, words)
			if run == nil {
				return err
			}
			return a.withMaster(func(master *client.Client) error { return run(command.Context(), master) })
		},
	}
	f.define(command.Flags())
	acceptLogFlags(command.Flags())
	return command
}

type cloudTask func(context.Context, *client.Client) error

// chooseCloudTask reads the command line before anything is asked of the master.
func (a *app) chooseCloudTask(f cloudFlags, words []string) (cloudTask, error) {
	catalogue, alias := f.catalogue()
	querying := f.query || f.fullQuery || f.selectQuery
	modes := []bool{f.destroy, f.adopt, querying, f.action != "", f.function != "", catalogue != pb.Catalogue_CATALOGUE_UNSPECIFIED}
	if len(slices.DeleteFunc(modes, func(on bool) bool { return !on })) > 1 {
		return nil, usageError("give only one of -d, --adopt, -Q, -a, -f and --list-...")
	}
	request, err := f.request(words)
	switch {
	case err != nil:
		return nil, err
	case f.bootstrap:
		return nil, usageError("-b is not supported: add a provider with `driver: saltify`, and run `natron cloud --provider ALIAS NAME ssh_host=HOST`")
	case f.setPassword:
		return nil, usageError("--set-password is not supported: give a secret as sdb://, from the master's environment")
	case f.function != "":
		return a.providerFunction(f.function, request)
	case catalogue != pb.Catalogue_CATALOGUE_UNSPECIFIED:
		return a.catalogueTask(catalogue, alias, request), nil
	case querying:
		return a.queryTask(f.listing(), request), nil
	case request.GetGoal() == pb.Goal_GOAL_FIND:
		return a.actionTask(f, request)
	case request.GetGoal() != pb.Goal_GOAL_UNSPECIFIED:
	case f.updateBootstrap:
		a.say("There is no bootstrap script to update: Natron carries its own minion.")
		return nil, nil
	default:
		return nil, usageError("say what to do: -p, --provider, -m, -d or -Q")
	}
	return func(ctx context.Context, master *client.Client) error { return a.change(ctx, master, request, f) }, nil
}
