package safety

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

// TestSwitchoverAmongAddresses leaves the old primary up and connected: only read_only tells the two apart.
func TestSwitchoverAmongAddresses(t *testing.T) {
	t.Parallel()
	primary, standby := startPair(t, harness.ByGTID)
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: standby.Addr() + "," + primary.Addr()})
	harness.EqualFiles(t, primary, relay)
	readers := startReaders(t, relay)

	for range 2 { // there and back
		writers := primary.StartWriters(t, 2, 5*time.Millisecond)
		writers.WaitMore(t, 20)
		primary.Rotate(t)
		writers.WaitMore(t, 20)
		writers.Stop()
		primary.Exec(t, "SET GLOBAL read_only = ON")
		standby.WaitApplied(t, primary)
		harness.Promote(t, standby)
		primary, standby = standby, primary
		standby.Follow(t, primary.Repl(), harness.ByGTID)
		primary.Commit(t, 5)
		requireFollows(t, relay, primary, readers...)

		// The readers must be able to come back with the coordinates that they were given.
		relay.Kill()
		relay.Start(t)
		primary.Commit(t, 5)
		requireFollows(t, relay, primary, readers...)
	}
	harness.RequireEachOnce(t, relay, primary.LogStatus(t).GTIDs, harness.Modes...)
}

func TestAddressMovesInsideTransaction(t *testing.T) {
	t.Parallel()
	for name, standbyHasIt := range map[string]bool{"the standby has it": true, "it died with the primary": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, harness.ByGTID)
			readers := startReaders(t, c.relay)
			requireFollows(t, c.relay, c.primary, readers...)
			if !standbyHasIt {
				c.standby.StopReplica(t)
			}
			waitCut := c.address.FailAfter(3 << 20)
			c.primary.Exec(t, "BEGIN", harness.Entry(2<<20), harness.Entry(2<<20), "COMMIT")
			waitCut(t)
			if standbyHasIt {
				c.standby.WaitApplied(t, c.primary)
			}
			c.failOver(t)
			c.address.SetTamper(nil)
			c.standby.Commit(t, 5)

			requireFollows(t, c.relay, c.standby, readers...)
			harness.RequireEachOnce(t, c.relay, c.standby.LogStatus(t).GTIDs, harness.Modes...)
			harness.ReadEvents(t, c.relay.Files(t)[0]) // ends with a whole event
			harness.Output(t, c.relay.Command(t, "verify"))
		})
	}
}

func TestCollidingFileNames(t *testing.T) {
	t.Parallel()
	const name = "binlog.000001"
	c := startCluster(t, harness.ByGTID)
	old := c.primary.LogStatus(t)
	c.failOver(t)
	c.standby.Commit(t, 20)
	requireFollows(t, c.relay, c.standby)

	// Both files have an event at offset 4.
	harness.RequireRefusal(t, c.relay.Dump(t, harness.DumpRequest{From: harness.Position{File: name, Offset: 4}}), "gen1-"+name, "gen2-"+name)
	for choice, server := range map[string]*harness.MySQL{"gen1-" + name: c.primary, "gen2-" + name: c.standby} {
		events, err := c.relay.Dump(t, harness.DumpRequest{From: harness.Position{File: choice, Offset: 4}}).All()
		harness.Check(t, err)
		want := harness.ReadEvents(t, server.BinlogPath(name))[2:] // after the format description and Previous_gtids
		if got := events[3:]; len(got) < len(want) || !slices.EqualFunc(got[:len(want)], want, func(a, b harness.Event) bool { return bytes.Equal(a, b) }) {
			t.Errorf("%s gives %v, want %v", choice, got, want)
		}
	}

	// A replica that slept through the failover is carried across, or refused and told the way.
	sleeper := harness.StartMySQL(t, harness.MySQL84)
	sleeper.Exec(t, "SET sql_log_bin = 0", "CREATE DATABASE ledger", "CREATE TABLE "+harness.LedgerTable+" (id BIGINT, note LONGBLOB)")
	sleeper.FollowFrom(t, c.relay.Endpoint, harness.Position{File: "gen1-" + name, Offset: old.Offset})
	sleeper.WaitGTIDs(t, c.standby.Value(t, "SELECT GTID_SUBTRACT(@@gtid_executed, '"+old.GTIDs+"')"))
	if got := sleeper.Value(t, "SELECT COUNT(*) FROM "+harness.LedgerTable); got != "20" {
		t.Errorf("the replica got %s rows after the old primary's end, want 20", got)
	}
}

// requireStopped waits for the relay to log parts, then requires that it has stored nothing new and still serves.
func (c cluster) requireStopped(t *testing.T, at harness.LogStatus, parts ...string) {
	t.Helper()
	t.Log(c.relay.WaitLog(t, parts...))
	c.address.WaitConnections(t, 1)
	harness.Check(t, c.relay.At(at))
	events, err := c.relay.Dump(t, harness.DumpRequest{}).All()
	harness.Check(t, err)
	if last := events[len(events)-1]; last.LogPos() != at.Offset {
		t.Fatalf("the relay serves up to %v, want %v", last, at.Position)
	}
}

// newGeneration is the operator's way on after a change that cannot be proved.
func (c cluster) newGeneration(t *testing.T) {
	t.Helper()
	c.relay.Stop(t)
	harness.Output(t, c.relay.Command(t, "new-generation"))
	c.relay.Start(t)
}

func TestRelayAheadOfNewPrimary(t *testing.T) {
	t.Parallel()
	c := startCluster(t, harness.ByGTID)
	c.standby.StopReplica(t)
	c.primary.Commit(t, 3)
	c.relay.WaitStored(t, c.primary)
	end := c.relay.LogStatus(t)
	lacking := c.standby.Value(t, "SELECT GTID_SUBTRACT('"+end.GTIDs+"', @@gtid_executed)")
	c.failOver(t)
	c.standby.Commit(t, 2)
	c.requireStopped(t, end, lacking)

	// Once the new primary has fetched what it lacks, the relay goes on by itself.
	c.standby.Follow(t, c.relay.Endpoint, harness.ByGTID)
	c.standby.WaitGTIDs(t, end.GTIDs)
	harness.Promote(t, c.standby)
	c.standby.Commit(t, 2)
	requireFollows(t, c.relay, c.standby)
	harness.RequireEachOnce(t, c.relay, c.standby.LogStatus(t).GTIDs, harness.ByGTID)
	// It logged them after commits of its own, so no position follows the old end exactly.
	harness.RequireRefusal(t, c.relay.Dump(t, harness.DumpRequest{}), "gen2-binlog.000001", lacking)
}

func TestGapBeforeNewPrimary(t *testing.T) {
	t.Parallel()
	c := startCluster(t, harness.ByGTID)
	end := c.relay.LogStatus(t)
	c.address.Redirect("")
	c.primary.Commit(t, 3)
	c.standby.WaitApplied(t, c.primary)
	c.standby.Purge(t, c.standby.Rotate(t))
	afterGap := c.standby.LogStatus(t).GTIDs
	gap := c.standby.Value(t, "SELECT GTID_SUBTRACT(@@gtid_purged, '"+end.GTIDs+"')")
	c.failOver(t)
	c.standby.Commit(t, 2)
	c.requireStopped(t, end, gap)

	c.newGeneration(t)
	requireFollows(t, c.relay, c.standby)
	// Nobody is led across the gap, and whoever is past it is served.
	harness.RequireRefusal(t, c.relay.Dump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: end.GTIDs}), gap)
	harness.RequireRefusal(t, c.relay.Dump(t, harness.DumpRequest{From: end.Position}))
	_, err := c.relay.Dump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: afterGap}).Drain()
	harness.Check(t, err)
}

func TestFailoverWithoutGTIDs(t *testing.T) {
	t.Parallel()
	c := startCluster(t, harness.ByPosition, harness.NoGTIDs)
	end := c.relay.LogStatus(t)
	c.failOver(t)
	c.standby.Commit(t, 20) // its file of the same name is now the longer
	c.requireStopped(t, end, "GTID", "new-generation")

	c.newGeneration(t)
	requireFollows(t, c.relay, c.standby)
	harness.RequireRefusal(t, c.relay.Dump(t, harness.DumpRequest{From: harness.Position{File: "gen1-" + end.File, Offset: end.Offset}}))
}

func TestResetBinaryLogs(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T) (cluster, harness.LogStatus) {
		t.Parallel()
		c := cluster{primary: harness.StartMySQL(t, harness.MySQL84)}
		c.primary.CreateLedger(t)
		c.primary.Commit(t, 3)
		c.address = harness.StartProxy(t, c.primary.Addr())
		c.relay = harness.StartRelay(t, harness.RelayConfig{Upstream: c.address.Addr()})
		c.relay.WaitStored(t, c.primary)
		return c, c.relay.LogStatus(t)
	}

	// The same uuid and file name, and even a superset of the GTIDs, now stand for other transactions.
	t.Run("GTIDs used again", func(t *testing.T) {
		c, end := start(t)
		c.primary.Exec(t, "RESET BINARY LOGS AND GTIDS")
		c.primary.Commit(t, 20)
		c.requireStopped(t, end, "new-generation")

		c.newGeneration(t)
		requireFollows(t, c.relay, c.primary)
	})

	t.Run("GTIDs used again while the link is down", func(t *testing.T) {
		c, end := start(t)
		c.address.Redirect("")
		c.primary.Exec(t, "RESET BINARY LOGS AND GTIDS")
		c.primary.Commit(t, 20)
		c.address.Redirect(c.primary.Addr())
		c.requireStopped(t, end, "new-generation")
	})

	t.Run("GTIDs kept", func(t *testing.T) {
		c, end := start(t)
		readers := startReaders(t, c.relay)
		requireFollows(t, c.relay, c.primary, readers...)
		c.primary.Exec(t, "RESET BINARY LOGS AND GTIDS", "SET GLOBAL gtid_purged = '"+end.GTIDs+"'")
		c.primary.Commit(t, 20)
		requireFollows(t, c.relay, c.primary, readers...)
		harness.RequireEachOnce(t, c.relay, c.primary.LogStatus(t).GTIDs, harness.Modes...)
	})
}

// TestReaderRotatesIntoSharedName has a replica start at a name that only the
// new primary has used, and then reach one that the old primary used too.
func TestReaderRotatesIntoSharedName(t *testing.T) {
	t.Parallel()
	primary, standby := startPair(t, harness.ByGTID)
	shared := primary.Rotate(t)
	address := harness.StartProxy(t, primary.Addr())
	c := cluster{primary, standby, address, harness.StartRelay(t, harness.RelayConfig{Upstream: address.Addr(), UpstreamKeys: `start = "` + shared + `"`})}
	c.relay.WaitStored(t, primary)
	c.failOver(t)
	requireFollows(t, c.relay, standby)
	reader := harness.StartMySQL(t, harness.MySQL84)
	link := harness.StartProxy(t, c.relay.Addr())
	reader.FollowFrom(t, link.Via(c.relay.Endpoint), harness.Position{File: "binlog.000001", Offset: 4})
	requireFollows(t, c.relay, standby, reader)

	// The link is cut inside the first event that gives the qualified name.
	var cut atomic.Bool
	link.SetTamper(func(_ int, _ int64, chunk []byte) int {
		if at := bytes.Index(chunk, []byte("gen2-"+shared)); at >= 0 && !cut.Swap(true) {
			return at
		}
		return len(chunk)
	})
	if name := standby.Rotate(t); name != shared {
		t.Fatalf("the new primary is in %s, want %s", name, shared)
	}
	for range 2 {
		standby.Commit(t, 3)
		requireFollows(t, c.relay, standby, reader)
		reader.StopReplica(t)
		reader.StartReplica(t)
	}
	if !cut.Load() {
		t.Error("the link was never cut")
	}
}
