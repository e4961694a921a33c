package mirror

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// createSink makes a table whose rows are logged but not stored, which keeps large cases quick.
const createSink = "CREATE TABLE ledger.sink (v LONGBLOB) ENGINE = BLACKHOLE"

// fillSink logs one transaction of about size bytes, in events of 64 KiB.
func fillSink(t *testing.T, primary *harness.MySQL, size int64) {
	t.Helper()
	primary.Exec(t, "SET cte_max_recursion_depth = 1000000", fmt.Sprintf("INSERT INTO ledger.sink "+
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT REPEAT('x', 65536) FROM n", size>>16))
}

// TestEventsAroundPacketLimit sends events whose packets just fit, exactly fill
// and just overflow 16 MiB, after both the 1-byte prefix and semi-sync's 3 bytes.
func TestEventsAroundPacketLimit(t *testing.T) {
	t.Parallel()
	const limit = 1<<24 - 1
	plugin := harness.NewSemiSync
	primary := harness.StartMySQL(t, harness.MySQL84, plugin.SourceOptions()...)
	acking := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink + "semi_sync = true"})
	c := chain{primary: primary, relay: harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink})}
	primary.CreateLedger(t)
	primary.Exec(t, createSink)
	replica := c.replica(t, harness.ByPosition, append(plugin.ReplicaOptions(), "--skip-log-bin")...)

	insert := func(length int) {
		primary.Exec(t, fmt.Sprintf("INSERT INTO ledger.sink VALUES (REPEAT('x', %d))", length))
	}
	rowEventSizes := func(from harness.Position) (sizes []int) {
		c.relay.WaitStored(t, primary)
		stream := c.relay.Dump(t, harness.DumpRequest{From: from})
		for event, err := stream.Next(); err == nil; event, err = stream.Next() {
			if event.Type() == replication.WRITE_ROWS_EVENTv2 {
				sizes = append(sizes, len(event))
			}
		}
		return sizes
	}
	from := primary.LogStatus(t).Position
	insert(0)
	overhead := rowEventSizes(from)[0]

	from = primary.LogStatus(t).Position
	sizes := []int{limit - 4, limit - 3, limit - 2, limit - 1, limit, 2*limit - 3, 2*limit - 1, 100e6}
	for _, size := range sizes {
		insert(size - overhead)
	}
	primary.Commit(t, 1)
	if got := rowEventSizes(from); !slices.Equal(got[:max(0, len(got)-1)], sizes) {
		t.Errorf("the relay sent row events of %v bytes, want %v and a small one", got, sizes)
	}
	c.requireEqual(t, replica) // the replica checks every CRC
	harness.EqualFiles(t, primary, acking)
}

// TestLargeTransactionAndStalledReader streams a transaction far larger than
// the relay's memory past a reader that has stopped reading.
func TestLargeTransactionAndStalledReader(t *testing.T) {
	t.Parallel()
	const mib = 256
	c := startChain(t, harness.MySQL84)
	c.primary.Exec(t, createSink)
	stalled := c.relay.Dump(t, harness.DumpRequest{Follow: true})
	before := c.relay.PeakMiB(t)

	fillSink(t, c.primary, mib<<20)
	c.primary.Commit(t, 1)
	c.requireEqual(t)
	size, err := c.relay.Dump(t, harness.DumpRequest{Mode: harness.ByGTID}).Drain()
	if err != nil || size < mib<<20 {
		t.Errorf("a reader got %d bytes and %v", size, err)
	}
	if growth := c.relay.PeakMiB(t) - before; growth > mib/2 {
		t.Errorf("a transaction of %d MiB took %.0f MiB of memory", mib, growth)
	}
	if commit := stalled.Until(t, replication.XID_EVENT); commit.LogPos() != c.primary.LogStatus(t).Offset {
		t.Errorf("once awake, the stalled reader got %v", commit)
	}
}
