package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/integration/harness"
)

// statements times what the relay answers itself.
func statements(b *bench) {
	primary := b.primary(max(b.size/4, minSize))
	relay := b.relay(primary)
	b.besideMySQL("SHOW BINLOG EVENTS, mysql client", primary.Endpoint, relay.Endpoint, b.piped("SHOW BINLOG EVENTS"))
	b.besideMySQL("SHOW BINLOG EVENTS", primary.Endpoint, relay.Endpoint, b.repeated(1, "SHOW BINLOG EVENTS"))
	b.besideMySQL("SHOW VARIABLES LIKE, 1,000 times", primary.Endpoint, relay.Endpoint, b.repeated(1000, "SHOW VARIABLES LIKE 'binlog_format'"))
	b.besideMySQL("SELECT @@server_id, 10,000 times", primary.Endpoint, relay.Endpoint, b.repeated(10_000, "SELECT @@server_id"))
}

// proxied times what the relay passes to the primary, beside the same sent straight there.
func proxied(b *bench) {
	primary := harness.StartMySQL(b, harness.MySQL84)
	primary.Exec(b, "SET sql_log_bin = 0", "CREATE DATABASE bench", "SET cte_max_recursion_depth = 1000000",
		"CREATE TABLE bench.t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500000) SELECT i, SHA2(i, 512) AS v FROM n",
		"CREATE TABLE bench.sink (i INT, v LONGTEXT) ENGINE = BLACKHOLE")
	relay := harness.StartRelay(b, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink, Tables: fmt.Sprintf(
		"[users.%s]\npassword = %q\nproxy = { user = %q, password = %q }", harness.ReplUser, harness.ReplPassword, primary.User, primary.Password)})
	relay.WaitStored(b, primary)

	const oneRow = "SELECT * FROM bench.t LIMIT 1"
	unlogged := func(times int, statement string) job {
		return func(e harness.Endpoint) func() {
			return b.streamed(e, slices.Insert(slices.Repeat([]string{statement}, times), 0, "SET sql_log_bin = 0")...)
		}
	}
	prepared := func(e harness.Endpoint) func() {
		statement, err := e.Connect(b).Prepare("SELECT * FROM bench.t LIMIT ?")
		harness.Check(b, err)
		return func() {
			for range 10_000 {
				result, err := statement.Execute(1)
				harness.Check(b, err)
				result.Close()
			}
		}
	}
	compare := func(path string, j job) { b.besideMySQL("Proxy, "+path, primary.Endpoint, relay.Endpoint, j) }
	compare("500,000 rows", b.piped("SELECT * FROM bench.t"))
	compare("10,000 SELECTs", b.repeated(10_000, oneRow))
	compare("10,000 prepared SELECTs", prepared)
	compare("1,000 INSERTs of 500 rows", unlogged(1000, "INSERT INTO bench.sink VALUES (0, '')"+strings.Repeat(", (1, 'some text')", 499)))
	compare("20 values of 10 MB, up", unlogged(20, "INSERT INTO bench.sink VALUES (0, '"+strings.Repeat("x", 10e6)+"')"))
	compare("5 values of 40 MB, down", b.repeated(5, "SELECT REPEAT(v, 312500) FROM bench.t LIMIT 1"))
	b.context(comparison{"Proxy, all of the above", "peak MiB", "none", 0, relay.PeakMiB(b)})

	// What any second hop costs: a program that only copies bytes, inside this process.
	b.besideMySQL("Bare TCP hop, 10,000 SELECTs", primary.Endpoint, harness.StartProxy(b, primary.Addr()).Via(primary.Endpoint), b.repeated(10_000, oneRow))
}

// A job prepares, for one server, the work that is then timed.
type job func(harness.Endpoint) func()

func (b *bench) besideMySQL(path string, mysqld, relay harness.Endpoint, j job) {
	if b.paths.MatchString(path) {
		peers, relays := alternate(b, timed(j(mysqld)), timed(j(relay)))
		b.beside(comparison{path, "ms", "mysqld", median(peers, milliseconds), median(relays, milliseconds)})
	}
}

func (b *bench) repeated(times int, statement string) job {
	return func(e harness.Endpoint) func() { return b.streamed(e, slices.Repeat([]string{statement}, times)...) }
}

// piped gives a statement to the mysql client.
func (b *bench) piped(statement string) job {
	return func(e harness.Endpoint) func() {
		return func() {
			client := e.Client(b, harness.MySQL84, "mysql", "--quick", "--raw", "--execute", statement)
			client.Stdout = io.Discard
			harness.Check(b, client.Run())
		}
	}
}

// streamed returns a function that reads the results of statements and keeps none.
func (b *bench) streamed(e harness.Endpoint, statements ...string) func() {
	session := e.Connect(b)
	return func() {
		var result mysql.Result
		for _, statement := range statements {
			harness.Check(b, session.ExecuteSelectStreaming(statement, &result, func([]mysql.FieldValue) error { return nil }, nil))
		}
	}
}
