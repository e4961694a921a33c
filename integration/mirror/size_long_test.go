//go:build long

package mirror

import (
	"bytes"
	"encoding/binary"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// TestFilePast4GiB is not parallel: it moves tens of gigabytes.
func TestFilePast4GiB(t *testing.T) {
	const wrap = 1 << 32
	c := startChain(t, harness.MySQL84)
	c.primary.Exec(t, createSink)
	c.relay.WaitStored(t, c.primary)
	replica := c.replica(t, harness.ByGTID, "--skip-log-bin")
	replica.WaitApplied(t, c.primary)
	replica.StopReplica(t)

	// The link drops once past 4 GiB inside the transaction, then for good between its commit and the Rotate.
	var cuts atomic.Int32
	c.link.SetTamper(func(_ int, offset int64, chunk []byte) int {
		rotate := bytes.Index(chunk, []byte("binlog.000002"))
		switch {
		case cuts.Load() == 2:
			return 0
		case cuts.Load() == 0 && offset > wrap+8<<20:
			cuts.Add(1)
			return 0
		case offset > wrap && rotate >= 0:
			cuts.Add(1)
			return rotate
		}
		return len(chunk)
	})
	fillSink(t, c.primary, wrap+64<<20)
	info, err := os.Stat(c.primary.BinlogPath("binlog.000001"))
	harness.Check(t, err)
	const rotateSize = harness.EventHeaderSize + 8 + len("binlog.000002") + 4
	end := harness.LogStatus{Position: harness.Position{File: "binlog.000001", Offset: info.Size() - int64(rotateSize)}, GTIDs: c.primary.LogStatus(t).GTIDs}
	harness.EventuallyWithin(t, 10*time.Minute, func() error { return c.relay.At(end) })
	if peak := c.relay.PeakMiB(t); peak > 512 {
		t.Errorf("the relay's memory peaked at %.0f MiB", peak)
	}

	c.relay.Kill()
	c.relay.Start(t)
	harness.Check(t, c.relay.At(end))
	idle := c.relay.Dump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: end.GTIDs, Follow: true, Flags: harness.DumpHeartbeatV2, Heartbeat: time.Second})
	offset := binary.LittleEndian.AppendUint64([]byte{0xfe}, uint64(end.Offset)) // length-encoded
	harness.WaitTrue(t, "a heartbeat with the 64-bit offset", func() bool {
		return bytes.Contains(idle.Until(t, replication.HEARTBEAT_LOG_EVENT_V2), offset)
	})

	c.link.SetTamper(nil)
	c.primary.Commit(t, 3)
	c.requireEqual(t)
	replica.StartReplica(t)
	harness.EventuallyWithin(t, 10*time.Minute, func() error { return replica.Executed(t, c.primary.LogStatus(t).GTIDs) })
	harness.EqualTables(t, c.primary, replica)
}
