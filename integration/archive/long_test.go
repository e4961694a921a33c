//go:build long

package archive

import (
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestOverAThousandObjects(t *testing.T) {
	t.Parallel()
	const files = 1010
	s := startSite(t, store, "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0")
	relay := s.startRelay(t)
	session := s.primary.Connect(t)
	for range files {
		session.Exec(t, harness.Entry(10), "FLUSH BINARY LOGS")
	}
	s.leaveToArchive(t, relay)
	if got := len(s.archived(t)); got != files {
		t.Fatalf("%d files are archived", got)
	}
	wipe(t, relay)
	relay.Start(t)
	relay.WaitStored(t, s.primary)
	if got := len(relay.BinaryLogs(t)); got != files+1 {
		t.Fatalf("SHOW BINARY LOGS gives %d files", got)
	}
	harness.RequireEachOnce(t, relay, s.primary.LogStatus(t).GTIDs, harness.ByGTID)
}
