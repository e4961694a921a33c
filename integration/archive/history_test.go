package archive

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestHistoryOnlyInTheArchive(t *testing.T) {
	t.Parallel()
	s := startSite(t, store)
	relay := s.startRelay(t)
	s.primary.RunWorkload(t)
	s.primary.Exec(t, harness.Entry(5<<20)) // more than a reader holds
	s.write(t, 3)
	names := s.primary.BinaryLogs(t)
	relay.WaitStored(t, s.primary)
	waitStatus(t, relay, settled)
	for _, name := range names[:len(names)-1] {
		want, err := os.ReadFile(s.primary.BinlogPath(name))
		if harness.Check(t, err); !bytes.Equal(store.Get(t, s.key(t, name)), want) {
			t.Fatalf("the archive's %s is not the primary's", name)
		}
	}
	listed := s.primary.Query(t, "SHOW BINARY LOGS")
	var paths []string
	for _, name := range names {
		paths = append(paths, s.primary.BinlogPath(name))
	}
	events := harness.Output(t, harness.RelayCommand(t, append([]string{"events", "--json"}, paths...)...))
	s.leaveToArchive(t, relay)

	requireServed := func(t *testing.T) {
		t.Helper()
		if got := relay.Query(t, "SHOW BINARY LOGS"); !slices.Equal(got.Column(0), names) || !slices.Equal(got.Column(1), listed.Column(1)) {
			t.Fatalf("SHOW BINARY LOGS gives %v, want %v", got.Rows, listed.Rows)
		}
		if purged := relay.Value(t, "SELECT @@gtid_purged"); purged != "" {
			t.Fatalf("gtid_purged is %s", purged)
		}
		if got := harness.Output(t, relay.Command(t, "events", "--json")); got != events {
			t.Fatalf("relay events prints %d bytes, and %d from the primary's files", len(got), len(events))
		}
		requireText(t, "SHOW BINLOG EVENTS", fmt.Sprint(relay.Query(t, "SHOW BINLOG EVENTS IN '"+names[0]+"' LIMIT 9").Rows), "CREATE DATABASE ledger")
	}
	requireServed(t)
	s.requireRebuilds(t, relay, harness.ByPosition)
	requireText(t, "relay check", harness.Output(t, relay.Command(t, "check")), "can be listed")

	// The disk is lost. What the primary logs meanwhile follows without a seam.
	wipe(t, relay)
	relay.Start(t)
	relay.WaitStored(t, s.primary)
	requireServed(t)
	wipe(t, relay)
	s.write(t, 2)
	relay.Start(t)
	s.leaveToArchive(t, relay)
	s.requireRebuilds(t, relay, harness.ByGTID)
	harness.Output(t, relay.Command(t, "verify"))
}

// TestPointInTimeRestore follows docs/topologies.md, with the primary and the relay's disk both lost.
func TestPointInTimeRestore(t *testing.T) {
	t.Parallel()
	s := startSite(t, store, "--binlog-row-metadata=FULL")
	relay := s.startRelay(t)
	s.write(t, 2)
	backup := harness.Output(t, s.primary.Client(t, s.primary.Version, "mysqldump", "--single-transaction", "--set-gtid-purged=ON", "--databases", "ledger"))
	s.write(t, 2)
	wanted := s.primary.Contents(t)
	s.primary.Exec(t, "DROP TABLE "+harness.LedgerTable)
	s.primary.Rotate(t)
	s.leaveToArchive(t, relay)
	s.primary.Kill()
	wipe(t, relay)

	relay.Start(t)
	relay.WaitLog(t, "restored the log from the archive")
	listing := harness.Output(t, relay.Command(t, "events", "--json", "--database", "ledger", "--start-datetime", time.Now().Add(-time.Hour).Format(time.DateTime)))
	var mistake string
	for line := range strings.Lines(listing) {
		if _, rest, ok := strings.Cut(line, `"gtid":"`); ok && strings.Contains(line, "DROP TABLE") {
			mistake, _, _ = strings.Cut(rest, `"`)
		}
	}
	server := harness.StartMySQL(t, harness.MySQL84)
	server.Script(t, backup)
	server.Exec(t, fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s', SOURCE_SSL = 1, SOURCE_AUTO_POSITION = 1",
		harness.Host, relay.Port, relay.User, relay.Password), "START REPLICA UNTIL SQL_BEFORE_GTIDS = '"+mistake+"'")
	harness.WaitTrue(t, "the applier to stop", func() bool { return server.ReplicaStatus(t)["Replica_SQL_Running"] == "No" })
	harness.Check(t, server.ReplicaStatus(t).Err())
	server.Exec(t, "STOP REPLICA", "RESET REPLICA ALL")
	harness.Check(t, wanted.Diff(server.Contents(t)))

	// The same rows come as SQL.
	server.Wipe(t)
	server.Script(t, harness.Output(t, relay.Command(t, "sql", "--exclude-gtids", mistake)))
	harness.Check(t, wanted.Diff(server.Contents(t)))
}

func TestPairAcrossAFailover(t *testing.T) {
	t.Parallel()
	s := startSite(t, store)
	standby := harness.StartMySQL(t, harness.MySQL84, "--read-only")
	standby.Follow(t, s.primary.Repl(), harness.ByGTID)
	cut := harness.StartProxy(t, s.primary.Addr())
	a, b := s.newRelay(t), s.newRelay(t)
	a.Config.Upstream, b.Config.Upstream = s.primary.Addr()+","+standby.Addr(), cut.Addr()+","+standby.Addr()
	a.Start(t)
	b.Start(t)
	s.write(t, 3)
	standby.WaitApplied(t, s.primary)
	s.leaveToArchive(t, a, b)
	if got := s.archived(t); len(got) != 3 {
		t.Fatalf("the pair has archived %v", got)
	}

	// They get different lengths of the old primary's last file.
	cut.Redirect("")
	s.primary.Commit(t, 3)
	a.WaitStored(t, s.primary)
	standby.WaitApplied(t, s.primary)
	s.primary.Kill()
	s.primary = standby
	harness.Promote(t, standby)
	s.write(t, 2)
	s.leaveToArchive(t, a, b)
	for _, relay := range []*harness.Relay{a, b} {
		s.requireWholeLog(t, relay)
		waitStatus(t, relay, settled)
	}

	// A relay below them shares the prefix too, and one that is new takes up both generations.
	lower := s.newRelay(t)
	lower.Config.Upstream = a.Addr()
	lower.Start(t)
	wipe(t, b)
	b.Start(t)
	s.write(t, 1)
	s.leaveToArchive(t, a, b, lower)
	s.requireWholeLog(t, lower)
	s.requireRebuilds(t, b, harness.Modes...)
}

func TestAnotherPrimarysPrefix(t *testing.T) {
	t.Parallel()
	owner, other := startSite(t, store), startSite(t, store)
	first := owner.startRelay(t)
	owner.write(t, 2)
	owner.leaveToArchive(t, first)
	keys := store.Keys(t, owner.prefix)

	// While its own primary is out of reach, nothing says whose log that is.
	other.prefix = owner.prefix
	address := harness.StartProxy(t, "")
	relay := other.newRelay(t)
	relay.Config.Upstream = address.Addr()
	relay.Start(t)
	relay.WaitLog(t, "no server answers", owner.primary.Addr())
	address.Redirect(other.primary.Addr())

	other.write(t, 2)
	other.requireWholeLog(t, relay)
	waitStatus(t, relay, func(s archiveStatus) bool { return strings.Contains(s.Error, "another primary's log") })
	if got := store.Keys(t, owner.prefix); !slices.Equal(got, keys) || len(relay.Files(t)) != 3 {
		t.Fatalf("the prefix holds %v, the disk %v", got, relay.Files(t))
	}
	requireText(t, "relay check", harness.Execute(t, relay.Command(t, "check")).Stdout, "PROBLEM", "another primary's log")
}

func TestArchiveRetention(t *testing.T) {
	t.Parallel()
	s := startSite(t, store)
	relay := s.newRelay(t)
	relay.Config.Tables += `retention = "1s"`
	relay.Start(t)
	s.write(t, 3)
	purged := s.primary.LogStatus(t).GTIDs
	s.write(t, 1)
	s.leaveToArchive(t, relay)
	// The newest stays, with its index and sums, and so does the relay's catalog.
	harness.WaitTrue(t, "old objects to go", func() bool { return len(store.Keys(t, s.prefix)) == 4 })
	if got := relay.BinaryLogs(t); !slices.Equal(got, []string{"binlog.000004", "binlog.000005"}) {
		t.Fatalf("SHOW BINARY LOGS gives %v", got)
	}
	if got := relay.Value(t, "SELECT @@gtid_purged"); got != purged {
		t.Fatalf("gtid_purged is %s, want %s", got, purged)
	}
	harness.RequireRefusal(t, relay.Dump(t, harness.DumpRequest{Mode: harness.ByGTID}), "purged", purged)
}

// After a reset the server has the same uuid, and uses its file names and GTIDs again.
func TestResetPrimaryKeepsItsPrefix(t *testing.T) {
	t.Parallel()
	s := startSite(t, store)
	relay := s.startRelay(t)
	s.write(t, 4)
	s.leaveToArchive(t, relay)
	wipe(t, relay)
	old := store.Get(t, s.key(t, "binlog.000004"))
	for _, name := range []string{"binlog.000001", "binlog.000002"} {
		store.Remove(t, s.key(t, name)) // as a lifecycle rule would
	}
	time.Sleep(time.Second) // files are stamped in seconds
	s.primary.Wipe(t)
	s.primary.CreateLedger(t)
	s.write(t, 2)

	// With the store away nothing is restored, so this relay knows nothing of the old log.
	s.link.Redirect("")
	relay.Start(t)
	relay.WaitStored(t, s.primary)
	s.link.Redirect(store.Addr())
	s.leaveToArchive(t, relay)

	wipe(t, relay)
	relay.Start(t)
	s.write(t, 2)
	s.leaveToArchive(t, relay)
	s.requireWholeLog(t, relay)
	if !bytes.Equal(store.Get(t, s.key(t, "binlog.000004")), old) {
		t.Error("the old log's file has changed")
	}
}

func TestRestoreAcrossAChangeOfBaseName(t *testing.T) {
	t.Parallel()
	s := startSite(t, store, "--log-bin-index=binlog.index")
	relay := s.startRelay(t)
	s.write(t, 2)
	s.primary.Stop(t)
	s.primary.Options = append(s.primary.Options, "--log-bin=another")
	s.primary.Start(t)
	s.write(t, 2)
	names := s.primary.BinaryLogs(t)
	s.leaveToArchive(t, relay)

	wipe(t, relay)
	relay.Start(t)
	s.requireWholeLog(t, relay)
	if got := relay.BinaryLogs(t); !slices.Equal(got, names) {
		t.Fatalf("SHOW BINARY LOGS gives %v, want %v", got, names)
	}
}
