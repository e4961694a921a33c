package safety

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// cluster is a primary, a read-only standby that follows it directly, and a
// relay behind one address that can move. Both servers name their files alike.
type cluster struct {
	primary, standby *harness.MySQL
	address          *harness.Proxy
	relay            *harness.Relay
}

func startPair(t *testing.T, mode harness.Mode, options ...string) (primary, standby *harness.MySQL) {
	t.Helper()
	primary = harness.StartMySQL(t, harness.MySQL84, options...)
	standby = harness.StartMySQL(t, harness.MySQL84, append(options, "--read-only")...)
	standby.Follow(t, primary.Repl(), mode)
	primary.CreateLedger(t)
	primary.Commit(t, 3)
	standby.WaitApplied(t, primary)
	return primary, standby
}

func startCluster(t *testing.T, mode harness.Mode, options ...string) cluster {
	t.Helper()
	primary, standby := startPair(t, mode, options...)
	address := harness.StartProxy(t, primary.Addr())
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: address.Addr(), UpstreamKeys: harness.PlainLink})
	relay.WaitStored(t, primary)
	return cluster{primary, standby, address, relay}
}

// failOver kills the primary, promotes the standby as it stands, and moves the address.
func (c cluster) failOver(t *testing.T) {
	t.Helper()
	c.primary.Kill()
	promote(t, c.standby)
	c.address.Redirect(c.standby.Addr())
}

func promote(t *testing.T, server *harness.MySQL) {
	t.Helper()
	server.Exec(t, "STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF")
}

// startReaders starts a replica of the relay for each mode.
func startReaders(t *testing.T, relay *harness.Relay) (readers []*harness.MySQL) {
	t.Helper()
	for _, mode := range harness.Modes {
		reader := harness.StartMySQL(t, harness.MySQL84)
		reader.Follow(t, relay.Endpoint, mode)
		readers = append(readers, reader)
	}
	return readers
}

// requireFollows requires that the relay comes to hold all of primary's
// transactions, and each reader its rows.
func requireFollows(t *testing.T, relay *harness.Relay, primary *harness.MySQL, readers ...*harness.MySQL) {
	t.Helper()
	end := primary.LogStatus(t)
	harness.Eventually(t, func() error { return relay.At(end) })
	for _, reader := range readers {
		reader.WaitGTIDs(t, end.GTIDs)
		harness.EqualTables(t, primary, reader)
	}
}

// requireEachOnce reads the relay's whole log in each mode, and requires all of want that is not purged, and
// no GTID twice. A replica could not show a repeat: it passes over GTIDs that it has executed.
func requireEachOnce(t *testing.T, relay *harness.Relay, want string, modes ...harness.Mode) {
	t.Helper()
	parse := func(text string) mysql.GTIDSet {
		set, err := mysql.ParseMysqlGTIDSet(strings.ReplaceAll(text, "\n", ""))
		harness.Check(t, err)
		return set
	}
	purged := parse(relay.Value(t, "SELECT @@global.gtid_purged"))
	for _, mode := range modes {
		events, err := relay.Dump(t, harness.DumpRequest{Mode: mode, GTIDs: purged.String()}).All()
		harness.Check(t, err)
		seen := parse("")
		for _, event := range events {
			if event.Type() != replication.GTID_EVENT {
				continue
			}
			var decoded replication.GTIDEvent
			harness.Check(t, decoded.Decode(event.WithoutChecksum().Body()))
			gtid, err := decoded.GTIDNext()
			harness.Check(t, err)
			if seen.Contain(gtid) {
				t.Fatalf("by %s: %v came twice", mode, gtid)
			}
			harness.Check(t, seen.Update(gtid.String()))
		}
		if !parse(strings.Trim(seen.String()+","+purged.String(), ",")).Contain(parse(want)) {
			t.Fatalf("by %s: got %v after the purged %v, want %v", mode, seen, purged, want)
		}
	}
}

// requireRefusal requires that a dump ends in error 1236 with all of parts in its text.
func requireRefusal(t *testing.T, stream *harness.Stream, parts ...string) {
	t.Helper()
	_, err := stream.Drain()
	if harness.ErrorCode(err) != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG || !harness.ContainsAll(fmt.Sprint(err), parts...) {
		t.Fatalf("got %v, want error 1236 that mentions %q", err, parts)
	}
}
