package safety

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

const semiSync = "semi_sync = true\n"

// requireAcknowledged commits with semi-sync on. Each commit returns only after the relay's ACK, so the relay must have it.
func requireAcknowledged(t *testing.T, plugin harness.SemiSync, primary *harness.MySQL, relay *harness.Relay) {
	t.Helper()
	plugin.WaitClients(t, primary, 1)
	before := plugin.Status(t, primary, "yes_tx")
	for range 5 {
		primary.Commit(t, 1)
		harness.Check(t, relay.At(primary.LogStatus(t)))
	}
	if plugin.Status(t, primary, "yes_tx") == before || plugin.Status(t, primary, "no_tx") != "0" {
		t.Fatal("the primary committed without waiting for an ACK")
	}
}

// commitAsync starts a commit, and returns its outcome once the primary waits for an ACK.
func commitAsync(t *testing.T, plugin harness.SemiSync, primary *harness.MySQL, statement string) <-chan error {
	t.Helper()
	outcome := make(chan error, 1)
	go func() {
		_, err := primary.TryQuery(statement)
		outcome <- err
	}()
	harness.WaitTrue(t, "the commit to wait for an ACK", func() bool { return plugin.Status(t, primary, "wait_sessions") == "1" })
	return outcome
}

func TestSemiSync(t *testing.T) {
	t.Parallel()
	for v, plugin := range map[harness.Version]harness.SemiSync{
		harness.MySQL57: harness.OldSemiSync,
		harness.MySQL80: harness.OldSemiSync,
		harness.MySQL84: harness.NewSemiSync,
		harness.MySQL96: harness.NewSemiSync,
	} {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			primary := harness.StartMySQL(t, v, plugin.SourceOptions()...)
			plugin.Enable(t, primary, false)
			primary.CreateLedger(t)
			relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: semiSync})
			relay.WaitStored(t, primary)
			replica := harness.StartMySQL(t, v, plugin.ReplicaOptions()...)
			replica.Follow(t, relay.Endpoint, harness.ByGTID)

			for range 2 {
				plugin.Enable(t, primary, true)
				requireAcknowledged(t, plugin, primary, relay)
				primary.Rotate(t)
				requireAcknowledged(t, plugin, primary, relay)
				plugin.Enable(t, primary, false)
				primary.Commit(t, 3)
			}

			// A commit that was waiting when the relay died returns once the relay is back.
			plugin.Enable(t, primary, true)
			requireAcknowledged(t, plugin, primary, relay)
			relay.Signal(syscall.SIGSTOP)
			outcome := commitAsync(t, plugin, primary, harness.Entry(10))
			relay.Kill()
			relay.Start(t)
			harness.Check(t, <-outcome)
			harness.Check(t, relay.At(primary.LogStatus(t)))

			harness.EqualFiles(t, primary, relay)
			replica.WaitApplied(t, primary)
			harness.EqualTables(t, primary, replica)
		})
	}
}

func TestSemiSyncPluginInstalledLater(t *testing.T) {
	t.Parallel()
	plugin := harness.NewSemiSync
	primary := harness.StartMySQL(t, harness.MySQL84)
	primary.CreateLedger(t)
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: semiSync})
	relay.WaitStored(t, primary)

	primary.Exec(t, "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'", "SET GLOBAL "+plugin.Variable("timeout")+" = 3600000")
	plugin.Enable(t, primary, true)
	requireAcknowledged(t, plugin, primary, relay)
}

// TestLosslessFailover is the runbook: the primary dies under load, a lagging
// server catches up from the relay and is promoted, and the relay follows it.
func TestLosslessFailover(t *testing.T) {
	t.Parallel()
	plugin := harness.NewSemiSync
	primary := harness.StartMySQL(t, harness.MySQL84, plugin.SourceOptions()...)
	standby := harness.StartMySQL(t, harness.MySQL84, "--read-only")
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr() + "," + standby.Addr(), UpstreamKeys: semiSync})
	primary.CreateLedger(t)
	standby.Follow(t, primary.Repl(), harness.ByGTID)
	reader := harness.StartMySQL(t, harness.MySQL84)
	reader.Follow(t, relay.Endpoint, harness.ByGTID)

	writers := primary.StartWriters(t, 8, time.Millisecond)
	writers.WaitMore(t, 100)
	standby.StopReplica(t)
	writers.WaitMore(t, 300)
	// The relay dies in the same instant, so only its files count.
	primary.Signal(syscall.SIGKILL)
	relay.Kill()
	committed := writers.Stop()
	if len(missingEntries(t, standby, committed)) == 0 {
		t.Fatal("the standby does not lag, so this proves nothing")
	}

	relay.Start(t)
	standby.MoveTo(t, relay.Port)
	standby.WaitGTIDs(t, relay.LogStatus(t).GTIDs)
	harness.Promote(t, standby)
	if missing := missingEntries(t, standby, committed); len(missing) > 0 {
		t.Fatalf("of %d commits that clients saw succeed, the promoted server lacks %v", len(committed), missing)
	}
	t.Logf("all %d acknowledged commits reached the promoted server", len(committed))

	standby.Commit(t, 5)
	requireFollows(t, relay, standby, reader)
}

// missingEntries returns those of ids that server's ledger lacks.
func missingEntries(t *testing.T, server *harness.MySQL, ids []string) []string {
	t.Helper()
	have := server.Query(t, "SELECT id FROM "+harness.LedgerTable).Column(0)
	slices.Sort(have)
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(have, id)
		return found
	})
}
