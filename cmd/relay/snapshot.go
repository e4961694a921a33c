package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/snapshot"
)

func snapshotCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "snapshot --config FILE --filter NAME",
		Short:   "Print a consistent dump of the primary as a filter sees it, to seed a replica",
		Example: "  relay snapshot --config relay.toml --filter shop | mysql -h replica1",
		Args:    noArgs,
	}
	flags := newPrimaryFlags(cmd)
	cmd.Flags().StringVar(&name, "filter", "", "`NAME` of the filter in the configuration")

	cmd.RunE = printing(func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("config") || name == "" {
			return errors.New("give --config FILE and --filter NAME")
		}
		cfg, err := flags.config.Load()
		if err != nil {
			return err
		}
		job := snapshot.Job{
			Filter:   func(foldCase bool) (*filter.Filter, error) { return cfg.Filter(name, foldCase) },
			Terminal: new(newTerminal()),
		}
		if job.Primary, err = flags.primary(); err != nil {
			return err
		}
		return job.Write(cmd.Context(), cmd.OutOrStdout())
	})
	return cmd
}
