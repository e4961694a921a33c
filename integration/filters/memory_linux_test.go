package filters

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestMemoryIsFlatInTransactionSize(t *testing.T) {
	t.Parallel()
	const megabytes = 150
	s := newSite(t, harness.StartMySQL(t, harness.MySQL84), map[string]string{"u": withoutA})
	fill := func(table string, megabytes int) string {
		return fmt.Sprintf("INSERT %s WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT REPEAT('x', 200000) FROM n", table, megabytes*5)
	}
	s.primary.Exec(t, "CREATE DATABASE shop", "USE shop", "CREATE TABLE a (v LONGTEXT)", "CREATE TABLE b (v LONGTEXT) ENGINE = BLACKHOLE")
	for _, compression := range []string{"OFF", "ON"} {
		s.primary.Exec(t, "USE shop", "SET binlog_transaction_compression = "+compression, "BEGIN", fill("a", 1), fill("b", megabytes), "COMMIT")
	}
	s.relay.WaitStored(t, s.primary)
	peak := func() int {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.relay.PID()))
		harness.Check(t, err)
		kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		harness.Check(t, err)
		return kilobytes >> 10
	}
	before := peak()
	for _, mode := range harness.Modes {
		size, err := s.as("u").Dump(t, harness.DumpRequest{Mode: mode}).Drain()
		if harness.Check(t, err); size < 2*megabytes*1e6 || size > (2*megabytes+1)*1e6 {
			t.Errorf("by %s, %d bytes were sent", mode, size)
		}
	}
	if t.Logf("the peak went from %d to %d MiB", before, peak()); peak()-before > megabytes/2 {
		t.Error("memory grew with the transaction")
	}
}
