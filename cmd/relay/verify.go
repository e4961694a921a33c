package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/upstream"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify --config FILE",
		Short: "Check every stored event and the index",
		Long: `Check every event on the local disk, that each file follows the one before,
and the seek index. Each fault is printed with its file and offset, and the
exit status is then 1. It may run beside the relay, except with --repair.`,
		Args: noArgs,
	}
	path := configFlag(cmd)
	repair := cmd.Flags().Bool("repair", false, "fetch damaged files again from upstream; stop the relay first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		load := conf.LoadWithoutSecrets
		if *repair {
			load = conf.Load
		}
		cfg, err := load(*path)
		if err != nil {
			return err
		}
		var fetch relaylog.Fetch
		if *repair {
			source, _, err := upstream.Configured(cfg)
			if err != nil {
				return err
			}
			fetch = upstream.Fetcher(&source)
		}
		return verify(cmd, cfg.DataDir, fetch)
	}
	return cmd
}

func verify(cmd *cobra.Command, dir string, fetch relaylog.Fetch) error {
	var files, faulty, bytes uint64
	terminal := newTerminal()
	report := func(f relaylog.File, fault error, repaired bool) {
		files, bytes = files+1, bytes+uint64(f.Size)
		switch {
		case repaired:
			terminal.Notice("repaired %s", f.Path())
		case fault != nil:
			faulty++
			terminal.Notice("%v", fault)
		}
	}
	err := relaylog.Verify(cmd.Context(), dir, relaylog.Options{}, relaylog.Verification{Progress: terminal.Progress, Report: report, Repair: fetch})
	if terminal.ClearProgress(); err != nil {
		return err
	}
	if faulty > 0 {
		return fmt.Errorf("faults in %d of %d files", faulty, files)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d files, %s: all sound\n", files, humanize.IBytes(bytes))
	return err
}
