package main

import (
	"github.com/spf13/cobra"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/monitor"
)

func statusCommand() *cobra.Command {
	var path, address string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the upstream, log and replicas of a running relay",
		Long:  "Show the upstream, log and replicas of a running relay, as its HTTP port reports them.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if path != "" {
				cfg, err := conf.LoadWithoutSecrets(path)
				if err != nil {
					return err
				}
				address = cfg.HTTP.Listen
			}
			state, err := monitor.Fetch(cmd.Context(), address)
			switch {
			case err != nil:
				return err
			case asJSON:
				return monitor.WriteJSON(cmd.OutOrStdout(), state)
			}
			return monitor.WriteText(cmd.OutOrStdout(), state)
		},
	}
	cmd.Flags().StringVarP(&path, "config", "c", "", "the relay's configuration `FILE`")
	cmd.Flags().StringVar(&address, "http", conf.DefaultHTTP, "`HOST:PORT` of a relay that runs without a file")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the document served at /status")
	cmd.MarkFlagsMutuallyExclusive("config", "http")
	return cmd
}
