package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/relaylog"
)

func newGenerationCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new-generation --config FILE",
		Short: "Accept a source whose log does not provably continue the stored one",
		Long: `Let the relay's next start begin a new generation without proof, at
upstream.start. Stop the relay first. Nothing is deleted, but no replica is
carried from the old log to the new: check or rebuild each one.`,
		Args: noArgs,
	}
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := conf.LoadWithoutSecrets(*path)
		if err != nil {
			return err
		}
		log, err := relaylog.Open(cfg.DataDir, relaylog.Options{})
		if err != nil {
			return err
		}
		end, executed := log.End()
		if end.File == "" {
			return errors.Join(fmt.Errorf("%s holds no log yet, so any source is accepted", cfg.DataDir), log.Close())
		}
		if err := errors.Join(log.StartOver(), log.Close()); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The stored log ends at %v, with GTIDs '%v'.\nThe next start begins a new generation.\n", end, executed)
		return err
	}
	return cmd
}
