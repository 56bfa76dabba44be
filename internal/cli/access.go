package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (a *app) accessCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "access",
		Short: "Issue, list and revoke credentials for other computers and programs",
		Example: `  natron access issue alice --role operate --expires 90d
  natron access issue billing --role watch --pattern 'salt/cloud/*'
  natron access list
  natron access revoke alice`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError("access takes issue, list or revoke, not %q", args[0])
			}
			return command.Help()
		},
	}
	command.AddCommand(a.issueCommand(), &cobra.Command{
		Use:   "list",
		Short: "List the credentials that have not been revoked",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError("list takes no names")
			}
			return a.withMaster(func(master *client.Client) error { return a.listCredentials(command.Context(), master) })
		},
	}, &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a credential, and close its connections",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError("name one credential")
			}
			return a.withMaster(func(master *client.Client) error {
				if err := master.Revoke(command.Context(), args[0]); err != nil {
					return err
				}
				a.say("Revoked %s.", args[0])
				return nil
			})
		},
	})
	return command
}

func (a *app) listCredentials(ctx context.Context, master *client.Client) error {
	list, err := master.Credentials(ctx)
	if err != nil {
		return err
	}
	if !a.printing.forPeople() {
		document := value.NewMap()
		for _, access := range list {
			document.Set(access.GetName(), describeAccess(access))
		}
		return a.printing.print(document)
	}
	table := tabwriter.NewWriter(a.printing.to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tPATTERN\tEXPIRES\tISSUED\tBY")
	for _, access := range list {
		expires := "never"
		if bus.Expired(access) {
			expires = "expired"
		} else if access.GetExpires() != nil {
			expires = access.GetExpires().AsTime().Format(time.RFC3339)
		}
		fmt.Fprintln(table, strings.Join([]string{
			access.GetName(), bus.RoleName(access.GetRole()), output.Safe(access.GetPattern()), expires,
			access.GetIssued().AsTime().Format(time.RFC3339), access.GetIssuedBy(),
		}, "\t"))
	}
	return table.Flush()
}

func describeAccess(access *pb.Access) *value.Map {
	fields := value.NewMap()
	fields.Set("user", value.String(bus.PrincipalOf(access)))
	fields.Set("role", value.String(bus.RoleName(access.GetRole())))
	if access.GetPattern() != "" {
		fields.Set("pattern", value.String(access.GetPattern()))
	}
	fields.Set("public_key", value.String(access.GetPublicKey()))
	fields.Set("issued", value.String(access.GetIssued().AsTime().Format(time.RFC3339)))
	fields.Set("issued_by", value.String(access.GetIssuedBy()))
	if access.GetExpires() != nil {
		fields.Set("expires", value.String(access.GetExpires().AsTime().Format(time.RFC3339)))
	}
	fields.Set("expired", value.Bool(bus.Expired(access)))
	return fields
}
