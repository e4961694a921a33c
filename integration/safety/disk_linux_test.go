package safety

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mysql-relay/relay/integration/harness"
)

// TestWriteFails stands in for a full disk with a limit on file size, which needs no privilege.
func TestWriteFails(t *testing.T) {
	t.Parallel()
	limit := func(relay *harness.Relay, bytes uint64) {
		harness.Check(t, unix.Prlimit(relay.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	testFailingDisk(t, "file too large", func(relay *harness.Relay) {
		relay.Start(t)
		limit(relay, 4<<20)
	}, func(relay *harness.Relay) { limit(relay, unix.RLIM_INFINITY) })
}

// testFailingDisk takes a start after which the relay has room for about 4 MiB.
func testFailingDisk(t *testing.T, cause string, start, mend func(*harness.Relay)) {
	plugin := harness.NewSemiSync
	primary := harness.StartMySQL(t, harness.MySQL84, plugin.SourceOptions()...)
	relay := harness.NewRelay(t, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: semiSync})
	start(relay)
	primary.CreateLedger(t)
	requireAcknowledged(t, plugin, primary, relay)
	end, rows := primary.LogStatus(t), primary.Contents(t)

	outcome := commitAsync(t, plugin, primary, harness.Entry(6<<20))
	t.Log(relay.WaitLog(t, cause, end.File))

	// It keeps serving, and meanwhile tries again without an ACK.
	replica := harness.StartMySQL(t, harness.MySQL84)
	replica.Follow(t, relay.Endpoint, harness.ByGTID)
	replica.WaitGTIDs(t, end.GTIDs)
	harness.Check(t, rows.Diff(replica.Contents(t)))
	harness.Check(t, relay.At(end))
	select {
	case err := <-outcome:
		t.Fatalf("the commit returned (%v) though the relay could not store it", err)
	default:
	}

	mend(relay)
	harness.Check(t, <-outcome)
	primary.Commit(t, 3)
	requireFollows(t, relay, primary, replica)
	harness.EqualFiles(t, primary, relay)
}
