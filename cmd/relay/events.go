package main

import (
	"context"
	"errors"
	"os"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/mysql-relay/relay/internal/logread/listing"
)

func eventsCommand() *cobra.Command {
	var asJSON, follow, summary bool
	cmd := &cobra.Command{
		Use:   "events [flags] FILE...",
		Short: "List the events of binlog files, or of the relay's log, with their rows decoded",
		Example: `  relay events binlog.000012 --table shop.orders
  relay events --config relay.toml --start-datetime "2024-02-29 13:00" --summary
  relay events --config relay.toml --follow --json`,
	}
	flags := newReadingFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "at the end of the relay's log, wait for more")
	cmd.Flags().BoolVar(&summary, "summary", false, "print only the changes and bytes by table, and the largest transactions")
	cmd.MarkFlagsMutuallyExclusive("follow", "summary")

	cmd.RunE = printing(func(cmd *cobra.Command, paths []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		// A progress line would be torn by a listing on the same screen.
		flags.terminal.ShowsProgress = flags.terminal.ShowsProgress && !follow && (summary || !isatty.IsTerminal(os.Stdout.Fd()))
		printer := listing.NewPrinter(out, &flags.terminal, listing.Options{JSON: asJSON, FindNames: flags.namesServer()})
		var idle func() error
		if follow {
			if idle = printer.Flush; len(paths) > 0 {
				return errors.New("--follow reads the relay's log: give --config FILE and no binlog files")
			}
		}
		job, closeJob, err := flags.job(ctx, paths, idle)
		if err != nil {
			return err
		}
		defer closeJob()
		if !summary {
			if err = job.Read(ctx, printer); follow && errors.Is(err, context.Cause(ctx)) {
				err = nil // a signal is how following ends
			}
			return errors.Join(err, printer.Flush())
		}
		totals := listing.NewSummary()
		if err := job.Read(ctx, totals); err != nil {
			return err
		}
		if asJSON {
			return totals.WriteJSON(out)
		}
		return totals.WriteText(out)
	})
	return cmd
}
