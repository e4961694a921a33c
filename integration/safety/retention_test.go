package safety

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// startAlone starts a primary with a ledger, and a relay.
func startAlone(t *testing.T, logKeys string) (*harness.MySQL, *harness.Relay) {
	t.Helper()
	primary := harness.StartMySQL(t, harness.MySQL84)
	primary.CreateLedger(t)
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink, LogKeys: logKeys})
	relay.WaitStored(t, primary)
	return primary, relay
}

// fillFile writes mib MiB and starts a new file. It returns the GTIDs before that one.
func fillFile(t *testing.T, primary *harness.MySQL, mib int) string {
	t.Helper()
	for range mib {
		primary.Exec(t, harness.Entry(1<<20))
	}
	primary.Rotate(t)
	return primary.LogStatus(t).GTIDs
}

// requireOldest waits until the relay's log begins at name, on disk too, and requires gtid_purged to match.
func requireOldest(t *testing.T, relay *harness.Relay, name, purged string) {
	t.Helper()
	harness.Eventually(t, func() error {
		onDisk, err := filepath.Glob(filepath.Join(relay.DataDir, "*", "binlog.??????"))
		harness.Check(t, err)
		listed, indexed := relay.BinaryLogs(t), relay.Files(t)
		if listed[0] != name || filepath.Base(indexed[0]) != name || len(onDisk) != len(indexed) {
			return fmt.Errorf("the relay lists %v, indexes %v and stores %v; want the oldest to be %s", listed, indexed, onDisk, name)
		}
		return nil
	})
	if got := relay.Value(t, "SELECT @@global.gtid_purged"); got != purged {
		t.Fatalf("gtid_purged = %s, want %s", got, purged)
	}
}

// socketBufferMiB is more than the kernel holds for a reader that has stopped reading.
const socketBufferMiB = 24

func TestRetentionByAgeSparesReaders(t *testing.T) {
	t.Parallel()
	primary, relay := startAlone(t, `retention = "1s"`)
	first := fillFile(t, primary, 1)
	requireOldest(t, relay, "binlog.000002", first)
	harness.RequireRefusal(t, relay.Dump(t, harness.DumpRequest{Mode: harness.ByGTID}), first)

	// A second relay shows when the files have come of age.
	witness := harness.StartRelay(t, relay.Config)
	slow := relay.Dump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: first, Follow: true})
	slow.Until(t, replication.FORMAT_DESCRIPTION_EVENT)
	fillFile(t, primary, socketBufferMiB)
	all := fillFile(t, primary, 1)
	witness.WaitStored(t, primary)
	requireOldest(t, witness, "binlog.000004", all)
	requireOldest(t, relay, "binlog.000002", first)

	for range socketBufferMiB + 1 {
		slow.Until(t, replication.XID_EVENT)
	}
	requireOldest(t, relay, "binlog.000004", all)
	relay.Kill()
	relay.Start(t)
	requireOldest(t, relay, "binlog.000004", all)
	primary.Commit(t, 1)
	harness.EqualFiles(t, primary, relay)
}

func TestMaxSizeEvictsReaderAndSaysWhy(t *testing.T) {
	t.Parallel()
	const limitMiB = socketBufferMiB + 6
	primary, relay := startAlone(t, fmt.Sprintf(`max_size = "%dMiB"`, limitMiB))
	slow := relay.Dump(t, harness.DumpRequest{Follow: true})
	slow.Until(t, replication.FORMAT_DESCRIPTION_EVENT)
	fillFile(t, primary, socketBufferMiB)
	purged := fillFile(t, primary, 4)
	relay.WaitStored(t, primary)
	requireOldest(t, relay, "binlog.000001", "")

	fillFile(t, primary, limitMiB-2)
	requireOldest(t, relay, "binlog.000003", purged)
	var total int64
	for _, path := range relay.Files(t) {
		info, err := os.Stat(path)
		harness.Check(t, err)
		total += info.Size()
	}
	if total > limitMiB<<20 {
		t.Errorf("the log has %d bytes, over max_size", total)
	}
	harness.RequireRefusal(t, slow, "max_size")
}
