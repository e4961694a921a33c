package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// noArgs stands in for cobra.NoArgs, which takes a file's name for an unknown command.
func noArgs(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Lookup("config") != nil:
		return fmt.Errorf("'%s' takes only flags; name a configuration file with --config", cmd.CommandPath())
	}
	return fmt.Errorf("'%s' takes no arguments", cmd.CommandPath())
}

// configFlag gives cmd a --config that it cannot do without.
func configFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().StringP("config", "c", "", "the relay's configuration `FILE`")
	cobra.CheckErr(cmd.MarkFlagRequired("config"))
	return path
}
