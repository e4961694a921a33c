package harness

import (
	"fmt"
	"strings"
)

// SemiSync is one generation of MySQL's semi-sync plugins.
type SemiSync struct{ source, replica string }

// The old names exist up to 8.4, the new ones from 8.0.26.
var (
	OldSemiSync = SemiSync{"master", "slave"}
	NewSemiSync = SemiSync{"source", "replica"}
)

// SourceOptions make a server wait for an ACK before each commit returns, with no fallback for an hour.
func (s SemiSync) SourceOptions() []string {
	return []string{
		"--plugin-load-add=semisync_" + s.source + ".so",
		"--" + s.Variable("enabled") + "=ON",
		"--" + s.Variable("timeout") + "=3600000",
	}
}

// ReplicaOptions make a replica offer ACKs.
func (s SemiSync) ReplicaOptions() []string {
	return []string{"--plugin-load-add=semisync_" + s.replica + ".so", "--rpl_semi_sync_" + s.replica + "_enabled=ON"}
}

// Variable returns the full name of a source's variable, such as "enabled".
func (s SemiSync) Variable(name string) string { return "rpl_semi_sync_" + s.source + "_" + name }

// Status returns one of a source's counters, such as "yes_tx".
func (s SemiSync) Status(t T, source *MySQL, name string) string {
	t.Helper()
	table := source.Query(t, "SHOW GLOBAL STATUS LIKE '"+s.Variable(name)+"'")
	return strings.Join(table.Column(1), "")
}

// WaitClients waits until source counts n semi-sync replicas.
func (s SemiSync) WaitClients(t T, source *MySQL, n int) {
	t.Helper()
	Eventually(t, func() error {
		if got := s.Status(t, source, "clients"); got != fmt.Sprint(n) {
			return fmt.Errorf("%s semi-sync replicas, want %d", got, n)
		}
		return nil
	})
}

// Enable switches semi-sync on a source.
func (s SemiSync) Enable(t T, source *MySQL, on bool) {
	t.Helper()
	source.Exec(t, fmt.Sprintf("SET GLOBAL %s = %d", s.Variable("enabled"), bit(on)))
}
