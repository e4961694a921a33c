package main

import (
	"github.com/spf13/cobra"

	"github.com/mysql-relay/relay/internal/logread/replay"
)

func sqlCommand() *cobra.Command {
	var options replay.Options
	cmd := &cobra.Command{
		Use:   "sql [flags] FILE...",
		Short: "Print SQL that redoes, or undoes, the changes in binlog files or in the relay's log",
		Example: `  relay sql binlog.000012 binlog.000013 | mysql
  relay sql --undo --config relay.toml --include-gtids 3e11fa47-71ca-11e1-9e33-c80aa9429562:23 > undo.sql`,
	}
	flags := newReadingFlags(cmd)
	cmd.Flags().BoolVar(&options.Undo, "undo", false, "take the changes back, newest first")
	cmd.Flags().BoolVar(&options.Plain, "plain", false, "write plain statements, taking it that no table has generated columns; the script checks that first")
	cmd.Flags().BoolVar(&options.AllowTriggers, "allow-triggers", false, "let the script run on tables whose triggers would fire again")
	cmd.Flags().BoolVar(&options.AllowCascades, "allow-cascades", false, "let an undo run where foreign keys have changed, or will change, rows that the log lacks")
	cmd.Flags().BoolVar(&options.Force, "force", false, "overwrite later changes and pass over rows that are gone, where the script would stop")

	cmd.RunE = printing(func(cmd *cobra.Command, paths []string) error {
		job, closeJob, err := flags.job(cmd.Context(), paths, nil)
		if err != nil {
			return err
		}
		defer closeJob()
		return replay.Write(cmd.Context(), job, options, cmd.OutOrStdout())
	})
	return cmd
}
