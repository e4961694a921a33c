package main

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mysql-relay/relay/conf"
)

// addCompletions tells the shell the values of flags, in whichever commands have them.
func addCompletions(root *cobra.Command) {
	words := func(choices ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	completions := map[string]cobra.CompletionFunc{
		"config":     cobra.FixedCompletions([]string{"toml"}, cobra.ShellCompDirectiveFilterFileExt),
		"data-dir":   cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		"tls":        words("disabled", "preferred", "required", "verify_identity"),
		"start":      words(conf.StartEarliest, conf.StartLatest),
		"log-level":  words("debug", "info", "warn", "error"),
		"log-format": words("text", "json"),
		"filter":     completeFilter,
	}
	for _, cmd := range root.Commands() {
		for flag, complete := range completions {
			_ = cmd.RegisterFlagCompletionFunc(flag, complete) // it fails where there is no such flag
		}
	}
}

func completeFilter(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) { //nolint:unparam // cobra's signature
	path, _ := cmd.Flags().GetString("config")
	cfg, err := conf.LoadWithoutSecrets(path)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.Sorted(maps.Keys(cfg.Filters)), cobra.ShellCompDirectiveNoFileComp
}
