package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mysql-relay/relay/integration/harness"
)

// A shape is a log unlike sysbench's, to find what is slow only on such input.
// Every count in it is in proportion to -size.
type shape struct {
	name    string
	counted string // what count counts
	count   int64  // at the default size
	write   func(w shapeWriter, count int64)
}

var shapes = []shape{
	{"tiny", "tiny transactions", 100_000, func(w shapeWriter, count int64) {
		w.repeat(count, "INSERT INTO t0 VALUES (i, '')")
	}},
	{"huge", "MB in one transaction", 1000, func(w shapeWriter, count int64) {
		w.log("BEGIN")
		w.repeat(10*count, "INSERT INTO t0 SELECT i, REPEAT('x', 1000) FROM information_schema.collations LIMIT 100")
		w.log("COMMIT")
	}},
	{"wide", "rows of 1,000 columns", 2500, func(w shapeWriter, count int64) {
		columns := make([]string, 1000)
		for i := range columns {
			columns[i] = fmt.Sprintf("c%d %s DEFAULT %[1]d", i, []string{"INT", "DECIMAL(8,2)", "VARCHAR(8)", "DOUBLE"}[i%4])
		}
		w.log("CREATE TABLE wide (" + strings.Join(columns, ", ") + ")")
		w.repeat(count, "INSERT INTO wide () VALUES ()")
	}},
	{"documents", "JSON documents", 25_000, func(w shapeWriter, count int64) {
		w.prepare("CREATE TABLE documents (id INT PRIMARY KEY, body JSON)")
		item := "JSON_OBJECT('sku', MD5(i), 'count', i % 7, 'price', i / 4e0, 'gift', i % 2 = 0, 'tags', JSON_ARRAY('new', 'Zoë', NULL))"
		w.repeat(count, "INSERT INTO documents VALUES (i, JSON_OBJECT('id', i, 'items', JSON_ARRAY("+strings.Repeat(item+", ", 7)+item+")))")
	}},
	{"tables", "tables", 10_000, func(w shapeWriter, count int64) {
		w.prepare("SET GLOBAL table_definition_cache = 20000, GLOBAL table_open_cache = 20000")
		for i := range count {
			w.prepare(fmt.Sprintf("CREATE TABLE many%d LIKE t0", i))
		}
		for i := range 4 * count {
			w.log(fmt.Sprintf("INSERT INTO many%d VALUES (1, REPEAT('x', 200))", i%count))
		}
	}},
	{statementShape, "statements", 50_000, func(w shapeWriter, count int64) {
		w.log("SET binlog_format = STATEMENT")
		w.repeat(count, "UPDATE t0 SET v = CONCAT(v, 'a statement of ordinary length') WHERE id IN (SELECT id FROM t0x WHERE id = i)")
	}},
	{"uuids", "uuids", 1000, func(w shapeWriter, count int64) {
		for i := range 25 * count {
			w.log(fmt.Sprintf("SET gtid_next = '%08x-0000-4000-8000-000000000000:%d'", 1+i%count, 1+i/count), "INSERT INTO t0 VALUES (1, REPEAT('x', 500))")
		}
	}},
	{"files", "files", 10_000, func(w shapeWriter, count int64) {
		for range count {
			w.log("INSERT INTO t0 VALUES (1, 'x')", "FLUSH BINARY LOGS")
		}
	}},
}

const (
	shapePrefix    = "shape-"
	statementShape = "statements"
	// lastGTID is that of the transaction that ends every shape.
	lastGTID = "ffffffff-0000-4000-8000-000000000000:1"
)

func shapeGroups() (groups []group) {
	for _, s := range shapes {
		groups = append(groups, group{shapePrefix + s.name, func(b *bench) { b.timeShape(s) }})
	}
	return groups
}

func (s shape) countAt(size int64) int64 { return s.count * size / maxSize }

// shapeLog returns a cached folder with the shape's binlog files and their index.
func (b *bench) shapeLog(s shape) string {
	count := s.countAt(b.size)
	return harness.Cached(b, fmt.Sprintf("%s%s-%d", shapePrefix, s.name, count), func(dir string) {
		// BLACKHOLE tables log their rows and store nothing.
		primary := harness.StartMySQL(b, harness.MySQL84, "--binlog-row-metadata=FULL", "--default-storage-engine=BLACKHOLE")
		w := shapeWriter{b, primary.Connect(b), primary.Connect(b)}
		w.prepare("SET sql_log_bin = 0", "CREATE DATABASE s", "USE s", "CREATE TABLE t0 (id INT, v TEXT)", "CREATE TABLE t0x LIKE t0")
		w.log("USE s")
		s.write(w, count)
		w.log("SET gtid_next = '"+lastGTID+"'", "INSERT INTO t0 VALUES (0, 'last')")
		names := primary.BinaryLogs(b)
		primary.Stop(b)
		for _, name := range append(names, "binlog.index") {
			content, err := os.Open(primary.BinlogPath(name))
			harness.Check(b, err)
			b.writeFile(filepath.Join(dir, name), content)
			harness.Check(b, content.Close())
		}
	})
}

type shapeWriter struct {
	t                harness.T
	logged, unlogged harness.Session
}

func (w shapeWriter) log(statements ...string)     { w.logged.Exec(w.t, statements...) }
func (w shapeWriter) prepare(statements ...string) { w.unlogged.Exec(w.t, statements...) }

// repeat logs a statement n times from inside the server, with i counting from 0.
func (w shapeWriter) repeat(n int64, statement string) {
	w.prepare(fmt.Sprintf("CREATE PROCEDURE many() BEGIN DECLARE i INT DEFAULT 0; WHILE i < %d DO %s; SET i = i + 1; END WHILE; END", n, statement))
	w.log("CALL many")
}
