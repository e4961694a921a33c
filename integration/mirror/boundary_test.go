package mirror

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// cutInside runs statements that log one transaction, and breaks the link after
// as many of its bytes as cut says. The relay must show nothing of it until the link is back.
func (c chain) cutInside(t *testing.T, session harness.Session, statements []string, cut func([]harness.Event) int) []harness.Event {
	t.Helper()
	c.relay.WaitStored(t, c.primary)
	before := c.relay.LogStatus(t)
	c.link.Stall()
	session.Exec(t, statements...)
	events := c.eventsAfter(t, before.Position)
	waitCut := c.link.FailAfter(cut(events))
	c.link.Resume()
	waitCut(t)
	c.link.WaitConnections(t, 1)

	if err := c.relay.At(before); err != nil {
		t.Fatalf("with part of %v: %v", events, err)
	}
	served, err := c.relay.Dump(t, harness.DumpRequest{From: before.Position}).All()
	harness.Check(t, err)
	if len(served) != 2 { // the opening Rotate and format description
		t.Fatalf("the relay serves part of a transaction: %v", served)
	}
	c.link.SetTamper(nil)
	c.relay.WaitStored(t, c.primary)
	return events
}

func TestLinkDropsInsideTransaction(t *testing.T) {
	t.Parallel()
	c := startChain(t, harness.MySQL84)
	replicas, session := c.replicas(t), c.primary.Connect(t)
	for _, cut := range []func([]harness.Event) int{
		func([]harness.Event) int { return 2 },                        // in a packet header
		func(e []harness.Event) int { return wireSize(e[:1]) },        // after the GTID
		func(e []harness.Event) int { return wireSize(e[:2]) },        // after BEGIN
		func(e []harness.Event) int { return wireSize(e) * 3 / 4 },    // megabytes in
		func(e []harness.Event) int { return wireSize(e[:len(e)-1]) }, // before the commit
	} {
		c.cutInside(t, session, []string{"BEGIN", harness.Entry(10), harness.Entry(2 << 20), harness.Entry(2 << 20), "COMMIT"}, cut)
	}
	c.requireEqual(t, replicas...)
}

// TestTransactionBoundaries withholds the last byte of every kind of transaction.
// A boundary seen too early moves the relay's position; one missed leaves it behind.
func TestTransactionBoundaries(t *testing.T) {
	t.Parallel()
	entry := harness.Entry(2000)
	kinds := []struct {
		sql   string
		last  harness.EventType
		newer bool // 5.7 lacks it, or logs it as two transactions
	}{
		{sql: "CREATE TABLE ledger.hits (id INT AUTO_INCREMENT PRIMARY KEY) ENGINE = MyISAM", last: replication.QUERY_EVENT},
		{sql: "INSERT INTO ledger.hits VALUES (1)", last: replication.QUERY_EVENT},
		{sql: "XA START 'a'; " + entry + "; XA END 'a'; XA COMMIT 'a' ONE PHASE", last: replication.XA_PREPARE_LOG_EVENT},
		{sql: "XA START 'b'; " + entry + "; XA END 'b'; XA PREPARE 'b'", last: replication.XA_PREPARE_LOG_EVENT},
		{sql: "XA COMMIT 'b'", last: replication.QUERY_EVENT},
		{sql: "XA START 'c'; " + entry + "; XA END 'c'; XA PREPARE 'c'", last: replication.XA_PREPARE_LOG_EVENT},
		{sql: "XA ROLLBACK 'c'", last: replication.QUERY_EVENT},
		{sql: "CREATE TABLE ledger.copy SELECT * FROM ledger.entries", last: replication.XID_EVENT, newer: true},
		{sql: "SET binlog_format = STATEMENT, @n = 5; INSERT INTO ledger.hits VALUES (NULL), (@n)", last: replication.QUERY_EVENT},
		{sql: "BEGIN; " + entry + "; SAVEPOINT s; INSERT INTO ledger.hits VALUES (9); ROLLBACK TO s; " + entry + "; COMMIT", last: replication.XID_EVENT},
		{sql: "BEGIN; " + entry + "; INSERT INTO ledger.hits VALUES (10); ROLLBACK", last: replication.QUERY_EVENT},
		{sql: "SET binlog_format = ROW, binlog_transaction_compression = ON; BEGIN; " + entry + "; " + entry + "; COMMIT", last: replication.TRANSACTION_PAYLOAD_EVENT, newer: true},
		{sql: "XA START 'd'; " + entry + "; XA END 'd'; XA PREPARE 'd'", last: replication.TRANSACTION_PAYLOAD_EVENT, newer: true},
		{sql: "XA COMMIT 'd'", last: replication.QUERY_EVENT, newer: true},
	}
	// 5.7 states no transaction lengths. GTIDs would forbid mixing engines in one transaction.
	options := []string{harness.NoGTIDs, "--enforce-gtid-consistency=OFF"}
	for _, v := range []harness.Version{harness.MySQL57, harness.MySQL84} {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			c := startChain(t, v, options...)
			replica, session := c.replica(t, harness.ByPosition, options...), c.primary.Connect(t)
			for _, kind := range kinds {
				if kind.newer && v == harness.MySQL57 {
					continue
				}
				events := c.cutInside(t, session, strings.Split(kind.sql, "; "), func(e []harness.Event) int { return wireSize(e) - 1 })
				if last := events[len(events)-1]; last.Type() != kind.last {
					t.Errorf("%s: ends with %v, so it does not test %v", kind.sql, last, kind.last)
				}
			}
			c.requireEqual(t, replica)
		})
	}
}

func TestCorruptEventIsNeverStored(t *testing.T) {
	t.Parallel()
	c := startChain(t, harness.MySQL84)
	replica := c.replica(t, harness.ByGTID)
	before := c.relay.LogStatus(t)
	var damaged atomic.Int32
	c.link.SetTamper(func(_ int, _ int64, chunk []byte) int {
		if at := bytes.Index(chunk, []byte("sound row")); at >= 0 {
			copy(chunk[at:], "wrong")
			damaged.Add(1)
		}
		return len(chunk)
	})
	c.primary.Exec(t, "INSERT INTO "+harness.LedgerTable+" VALUES (1, 'sound row')")
	harness.WaitTrue(t, "a second attempt", func() bool { return damaged.Load() >= 2 })
	c.relay.WaitLog(t, "checksum", before.File)
	harness.Check(t, c.relay.At(before))
	if slices.ContainsFunc(harness.ReadEvents(t, c.relay.Files(t)[0]), func(e harness.Event) bool { return bytes.Contains(e, []byte("wrong row")) }) {
		t.Error("the corrupt event is on disk")
	}
	c.link.SetTamper(nil)
	c.requireEqual(t, replica)
}
