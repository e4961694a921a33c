package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/integration/harness"
)

// A shape is a log unlike sysbench's, to find what is slow only on such input.
// Its tables are BLACKHOLE ones, which log and store nothing.
type shape struct {
	name, title string
	write       func(b *bench, s harness.Session)
}

var shapes = []shape{
	{"tiny", "tiny transactions", func(b *bench, s harness.Session) {
		b.repeat(s, b.size/2500, "INSERT INTO t0 VALUES (i, '')")
	}},
	{"huge", "one transaction", func(b *bench, s harness.Session) {
		const rowSize = 1000
		s.Exec(b, "BEGIN")
		b.repeat(s, b.size*largeFactor/rowSize/100, fmt.Sprintf("INSERT INTO t0 SELECT i, REPEAT('x', %d) FROM information_schema.collations LIMIT 100", rowSize))
		s.Exec(b, "COMMIT")
	}},
	{"wide", "1,000 columns", func(b *bench, s harness.Session) {
		columns := make([]string, 1000)
		for i := range columns {
			columns[i] = fmt.Sprintf("c%d %s DEFAULT %[1]d", i, []string{"INT", "DECIMAL(8,2)", "VARCHAR(8)", "DOUBLE"}[i%4])
		}
		s.Exec(b, "CREATE TABLE wide ("+strings.Join(columns, ", ")+")")
		b.repeat(s, b.size/100_000, "INSERT INTO wide () VALUES ()")
	}},
	{"tables", "10,000 tables", func(b *bench, s harness.Session) {
		const tables = 10_000
		s.Exec(b, "SET GLOBAL table_definition_cache = 20000, GLOBAL table_open_cache = 20000")
		for i := range tables {
			b.unlogged.Exec(b, fmt.Sprintf("CREATE TABLE many%d LIKE t0", i))
		}
		for i := range 4 * tables {
			s.Exec(b, fmt.Sprintf("INSERT INTO many%d VALUES (1, REPEAT('x', 200))", i%tables))
		}
	}},
	{"statements", "statement format", func(b *bench, s harness.Session) {
		s.Exec(b, "SET binlog_format = STATEMENT")
		b.repeat(s, b.size/5000, "UPDATE t0 SET v = CONCAT(v, 'a statement of ordinary length') WHERE id IN (SELECT id FROM t0x WHERE id = i)")
	}},
	{"uuids", "1,000 uuids", func(b *bench, s harness.Session) {
		for i := range b.size / 10_000 {
			s.Exec(b, fmt.Sprintf("SET gtid_next = '%08x-0000-4000-8000-000000000000:%d'", 1+i%1000, 1+i/1000), "INSERT INTO t0 VALUES (1, REPEAT('x', 500))")
		}
	}},
	{"files", "10,000 files", func(b *bench, s harness.Session) {
		for range 10_000 {
			s.Exec(b, "INSERT INTO t0 VALUES (1, 'x')", "FLUSH BINARY LOGS")
		}
	}},
}

// repeat runs a statement n times inside the server, with i counting from 0.
func (b *bench) repeat(s harness.Session, n int64, statement string) {
	name := fmt.Sprint("repeat", time.Now().UnixNano())
	b.unlogged.Exec(b, fmt.Sprintf("CREATE PROCEDURE %s() BEGIN DECLARE i INT DEFAULT 0; WHILE i < %d DO %s; SET i = i + 1; END WHILE; END", name, n, statement))
	s.Exec(b, "CALL "+name)
}

func shapeGroups() (groups []group) {
	for _, s := range shapes {
		groups = append(groups, group{shapePrefix + s.name, func(b *bench) { b.timeShape(s) }})
	}
	return groups
}

const shapePrefix = "shape-"

// timeShape gives the time that each interface takes on the shape's whole log.
func (b *bench) timeShape(s shape) {
	primary := harness.StartMySQL(b, harness.MySQL84, "--binlog-row-metadata=FULL", "--default-storage-engine=BLACKHOLE")
	b.unlogged = primary.Connect(b)
	b.unlogged.Exec(b, "SET sql_log_bin = 0", "CREATE DATABASE s", "USE s", "CREATE TABLE t0 (id INT, v TEXT)", "CREATE TABLE t0x LIKE t0")
	writer := primary.Connect(b)
	writer.Exec(b, "USE s")
	s.write(b, writer)
	names, end := primary.BinaryLogs(b), primary.LogStatus(b)

	compare := func(what, peerName string, peer, relay func()) {
		peers, relays := alternate(b, timed(peer), timed(relay))
		b.beside(comparison{s.title + ": " + what, "ms", peerName, median(peers, milliseconds), median(relays, milliseconds)})
	}
	var relay *harness.Relay
	compare("ingest", "mysqlbinlog --raw", func() {
		dir := b.TempDir()
		harness.Output(b, primary.Repl().Client(b, harness.MySQL84, "mysqlbinlog", "--read-from-remote-server", "--raw", "--to-last-log", "--result-file="+dir+"/", names[0]))
		harness.Check(b, os.RemoveAll(dir))
	}, func() {
		if relay != nil {
			b.discard(relay)
		}
		relay = b.filtering(primary, shapeFilters...)
		b.waitForEnd(relay, end.Position)
	})

	dump := func(e harness.Endpoint, request harness.DumpRequest) func() {
		return func() {
			stream := e.Dump(b, request)
			defer stream.Close()
			_, err := stream.Drain()
			harness.Check(b, err)
		}
	}
	all, byGTID := harness.DumpRequest{}, harness.DumpRequest{Mode: harness.ByGTID}
	compare("dump by position", "mysqld", dump(primary.Repl(), all), dump(relay.Endpoint, all))
	compare("dump by GTID, TLS", "mysqld", dump(primary.Repl().WithTLS(), byGTID), dump(relay.WithTLS(), byGTID))
	byGTID.GTIDs = end.GTIDs
	compare("GTID seek to the end", "mysqld", dump(primary.Repl(), byGTID), dump(relay.Endpoint, byGTID))
	for _, c := range shapeFilters {
		if c.user != "rows" || s.name != "statements" { // row filters stop at statements
			compare("dump, "+c.title, "mysqld, unfiltered", dump(primary.Repl(), all), dump(relay.As(c.user, filterPassword), all))
		}
	}
	for _, statement := range []string{"SHOW BINLOG EVENTS", "SHOW BINARY LOGS"} {
		compare(statement, "mysqld", b.streamed(primary.Repl(), statement), b.streamed(relay.Endpoint, statement))
	}

	run := func(cmd func() *exec.Cmd) func() { return func() { harness.Check(b, cmd().Run()) } }
	mysqlbinlog := func(flag string) func() {
		return run(func() *exec.Cmd {
			cmd := exec.Command(harness.MySQL84.Program(b, "mysqlbinlog"), append([]string{"--no-defaults", flag}, names...)...)
			cmd.Dir = primary.DataDir
			return cmd
		})
	}
	compare("relay events", "mysqlbinlog -vv", mysqlbinlog("-vv"), run(func() *exec.Cmd { return relay.Command(b, "events") }))
	compare("relay verify", "mysqlbinlog -c", mysqlbinlog("-c"), run(func() *exec.Cmd { return relay.Command(b, "verify") }))
	b.context(comparison{s.title + ": status page", "ms", "none", 0, milliseconds(timed(func() { b.fetch(relay.URL("/")) })())})
	b.context(comparison{s.title + ": relay's memory", "peak MiB", "mysqld", primary.PeakMiB(b), relay.PeakMiB(b)})
	compare("restart", "mysqld", func() { primary.Kill(); primary.Start(b) }, func() { relay.Kill(); relay.Start(b) })
}

var shapeFilters = []filterCase{
	{"some", "some tables", `wild_ignore_table = ["s.%1", "s.%2", "s.%3"]`},
	{"renamed", "renamed", `rewrite_db = ["s->longer"]`},
	{"rows", "rows and a mask", `mask_key = "bench"
rows = [{ table = "s.t0", where = "id % 2 = 0" }, { table = "s.many%", where = "id = 1" }, { table = "s.wide", where = "c996 > 0" }]
masks = [{ table = "s.t0", column = "v", with = "hash" }, { table = "s.wide", column = "c998", with = "hash" }]`},
}

func timed(do func()) func() time.Duration {
	return func() time.Duration {
		started := time.Now()
		do()
		return time.Since(started)
	}
}

func (b *bench) streamed(e harness.Endpoint, statement string) func() {
	session := e.Connect(b)
	return func() {
		harness.Check(b, session.ExecuteSelectStreaming(statement, new(mysql.Result), func([]mysql.FieldValue) error { return nil }, nil))
	}
}

func (b *bench) fetch(url string) {
	response, err := http.Get(url)
	harness.Check(b, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	harness.Check(b, err)
}
