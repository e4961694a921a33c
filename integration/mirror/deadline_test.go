package mirror

import (
	"errors"
	"io"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// TestHalfDeadUpstream lets the link fall silent without closing.
func TestHalfDeadUpstream(t *testing.T) {
	t.Parallel()
	c := startChain(t, harness.MySQL84)
	replica := c.replica(t, harness.ByGTID)
	c.link.Stall()
	replica.WaitApplied(t, c.primary)
	c.primary.Commit(t, 3)
	c.relay.WaitLog(t, "silent")
	c.link.Resume()
	c.requireEqual(t, replica)
}

func TestStalledReaderIsDropped(t *testing.T) {
	t.Parallel()
	c := startChain(t, harness.MySQL84)
	c.primary.Exec(t, createSink)
	stalled := c.relay.Dump(t, harness.DumpRequest{Follow: true, Setup: []string{"SET net_write_timeout = 1"}})
	fillSink(t, c.primary, 32<<20)
	c.relay.WaitLog(t, "stopped reading")
	if size, err := stalled.Drain(); size >= 32<<20 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the stalled reader got %d bytes and %v, want a closed connection", size, err)
	}
	c.requireEqual(t)
}
