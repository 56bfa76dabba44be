package cli

import (
	"context"
	"fmt"
	"net"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/client"
)

func (a *app) dashboardCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs you in to the dashboard, once",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError("dashboard takes no argument")
			}
			return a.withMaster(func(master *client.Client) error { return a.printLink(command.Context(), master) })
		},
	}
}

func (a *app) printLink(ctx context.Context, master *client.Client) error {
	link, err := master.DashboardLink(ctx)
	if err != nil {
		return err
	}
	address, err := url.Parse(link.GetUrl())
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(a.printing.to, address); err != nil {
		return err
	}
	a.say("Open it within %.0f seconds. It works once, and shows what your credential may see.", link.GetLifetime().AsDuration().Seconds())
	if host := address.Hostname(); host == "localhost" || net.ParseIP(host).IsLoopback() {
		a.say("From another computer than the master's, first run: ssh -N -L %s:%s MASTER", address.Port(), address.Host)
	}
	return nil
}
