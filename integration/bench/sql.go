package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

// statements times the mysql client on a large and on many small results.
func statements(b *bench) {
	size := max(b.size/4, minSize)
	primary := b.primary(size)
	primary.Exec(b, "SET sql_log_bin = 0", "CREATE DATABASE bench", "SET cte_max_recursion_depth = 1000000",
		"CREATE TABLE bench.t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500000) SELECT i, SHA2(i, 512) AS v FROM n")
	relay := harness.StartRelay(b, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink, Tables: fmt.Sprintf(
		"[users.%s]\npassword = %q\nproxy = { user = %q, password = %q }", harness.ReplUser, harness.ReplPassword, primary.User, primary.Password)})
	relay.WaitStored(b, primary)

	for _, row := range []struct{ path, script string }{
		{"SHOW BINLOG EVENTS", "SHOW BINLOG EVENTS;"},
		{"Proxy, 500,000 rows", "SELECT * FROM bench.t;"},
		{"Proxy, 10,000 statements", strings.Repeat("SELECT * FROM bench.t LIMIT 1;\n", 10_000)},
	} {
		run := func(e harness.Endpoint) func() time.Duration {
			return func() time.Duration {
				mysql := e.Client(b, harness.MySQL84, "mysql", "--quick", "--raw")
				mysql.Stdin, mysql.Stdout = strings.NewReader(row.script), io.Discard
				started := time.Now()
				harness.Check(b, mysql.Run())
				return time.Since(started)
			}
		}
		peers, relays := alternate(b, run(primary.Endpoint), run(relay.Endpoint))
		b.context(comparison{row.path, "ms", "mysqld", median(peers, milliseconds), median(relays, milliseconds)})
	}
}
