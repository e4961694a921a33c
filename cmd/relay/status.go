package main

import (
	"fmt"
	"net"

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
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var clients string
			if path != "" {
				cfg, err := conf.LoadWithoutSecrets(path)
				if err != nil {
					return err
				}
				address, clients = cfg.HTTP.Listen, cfg.Server.Listen
			}
			state, err := monitor.Fetch(cmd.Context(), address)
			switch {
			case err != nil:
				return err
			case path != "" && port(clients) != "0" && port(clients) != port(state.Listen):
				return fmt.Errorf("%s belongs to another relay, which serves replicas at %s; give each relay an http.listen of its own, or name one with --http", address, state.Listen)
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

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
