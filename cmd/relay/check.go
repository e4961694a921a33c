package main

import (
	"github.com/spf13/cobra"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/check"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the configuration and the primary, and say how to mend each problem",
		Long: `Check the configuration, then the data folder, the ports, and the primary's
login, grants and settings. It changes nothing, and may run beside the relay.
The exit code is 1 if there is a problem, and 0 if there are only warnings.`,
		Args: noArgs,
	}
	settings := conf.NewFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := settings.Load()
		if err != nil {
			return err
		}
		return check.Run(cmd.Context(), cfg, logOptions, cmd.OutOrStdout())
	}
	return cmd
}
