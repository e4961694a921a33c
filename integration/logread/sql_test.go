package logread

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func sameContents(t *testing.T, m *harness.MySQL, what string, want harness.Contents) {
	t.Helper()
	if err := want.Diff(m.Contents(t)); err != nil {
		t.Fatalf("after %s: %v", what, err)
	}
}

// stopsScript requires that a script fails, and leaves the tables as they were.
func stopsScript(t *testing.T, m *harness.MySQL, script, why string) {
	t.Helper()
	before := m.Contents(t)
	if result := pipe(t, m, script); result.ExitCode == 0 || !strings.Contains(result.Stderr, why) {
		t.Errorf("want a stop for %q, got %+v", why, result)
	}
	sameContents(t, m, "the stop", before)
}

// bothWays logs changes, and checks that the scripts take them back and make them again.
func bothWays(t *testing.T, m *harness.MySQL, changes ...string) {
	t.Helper()
	before := m.Contents(t)
	path := logOf(t, m, changes...)
	after := m.Contents(t)
	if before.Diff(after) == nil {
		t.Fatal("the changes changed nothing")
	}
	apply(t, m, relay(t, "sql", "--undo", path))
	sameContents(t, m, "undo", before)
	apply(t, m, relay(t, "sql", path))
	sameContents(t, m, "redo", after)
}

// The whole workload, DDL and statement format included, rebuilds an empty server.
func TestRedoOfTheWorkload(t *testing.T) {
	m := server(t, harness.MySQL84)
	withoutLoads := regexp.MustCompile(`(?m)^LOAD DATA .* INTO TABLE (notes|log) .*$`).ReplaceAllString(harness.WorkloadSQL, "")
	m.Script(t, withoutLoads+`
		SET binlog_format = STATEMENT, @s = CONCAT('INSERT INTO notes (id, body) VALUES (5000, ''a', CHAR(13, 10, 0 USING utf8mb4), 'b'')');
		PREPARE s FROM @s; EXECUTE s;
		FLUSH BINARY LOGS;`)
	want, paths := m.Contents(t), binlogPaths(t, m)

	// What row triggers did is in the log, so they must not be there to do it again.
	var triggers []string
	for _, e := range events(t, paths...) {
		if strings.Contains(e.Statement, " AFTER INSERT ON ") {
			triggers = append(triggers, e.GTID)
		}
	}
	script := relay(t, append([]string{"sql", "--exclude-gtids", strings.Join(triggers, ",")}, paths...)...)
	m.Wipe(t)
	if result := pipe(t, m, script); result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}
	sameContents(t, m, "redo", want)
}

func TestHardCases(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "CREATE DATABASE d")
	run := func(name string, setUp []string, changes ...string) {
		t.Run(name, func(t *testing.T) {
			m.Exec(t, append([]string{"SET NAMES utf8mb4", "DROP DATABASE d", "CREATE DATABASE d CHARSET utf8mb4", "USE d"}, setUp...)...)
			bothWays(t, m, append([]string{"USE d"}, changes...)...)
		})
	}
	const plain = "CREATE TABLE t (id INT PRIMARY KEY, v INT, b BLOB)"

	run("rows that only a collation takes for the same",
		[]string{"CREATE TABLE t (v VARCHAR(9) COLLATE utf8mb4_general_ci, j JSON, KEY (v))",
			"INSERT INTO t VALUES ('a', '1'), ('A', '1'), ('a ', '1'), ('á', '1'), ('b', '1.0'), ('a', '1')"},
		"INSERT INTO t VALUES ('á', '1'), ('b', '1'), ('a ', '1')", "DELETE FROM t WHERE BINARY v = 'A'", "UPDATE t SET j = '2' WHERE BINARY v = 'a' LIMIT 1")
	run("floats that the optimizer misjudges",
		[]string{"CREATE TABLE t (f FLOAT(12,3), d DOUBLE)", "INSERT INTO t VALUES (1, -0e0), (2, 0)"},
		"INSERT IGNORE INTO t VALUES (1e30, 1), (1, 0), (2, -0e0)")
	run("keys that take each other's place",
		[]string{"CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, u INT UNIQUE)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"},
		"UPDATE t SET id = id - 1, u = u - 1 ORDER BY id", "DELETE FROM t WHERE id = 0", "REPLACE INTO t VALUES (1, 2)")
	run("rows that refer to each other",
		[]string{"CREATE TABLE t (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id))", "INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2)"},
		"DELETE FROM t ORDER BY id DESC", "SET foreign_key_checks = 0", "INSERT INTO t VALUES (8, 9), (9, 8)")
	run("a timestamp that was held still",
		[]string{"CREATE TABLE t (id INT PRIMARY KEY, v INT, at TIMESTAMP ON UPDATE NOW())", "INSERT INTO t VALUES (1, 1, '2020-01-01')"},
		"UPDATE t SET v = 2, at = at")
	run("invisible and generated columns",
		[]string{"SET sql_generate_invisible_primary_key = ON", "CREATE TABLE t (a INT, g INT AS (a + 1) STORED, h INT DEFAULT 7 INVISIBLE, KEY ((a * 2)))",
			"INSERT INTO t (a, h) VALUES (1, 1), (1, 2)"},
		"UPDATE t SET a = 5 WHERE h = 2", "DELETE FROM t WHERE h = 1")
	run("generated columns that depend on the time zone",
		[]string{"CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP, day DATE AS (DATE(at)))", "CREATE TABLE u (s INT, at DATETIME AS (FROM_UNIXTIME(s)))"},
		"SET time_zone = '+09:00'", "INSERT INTO t (id, at) VALUES (1, '2024-01-01 03:00')", "UPDATE t SET at = '2024-01-02 03:00'",
		"INSERT INTO u (s) VALUES (100000)", "UPDATE u SET s = 200000")
	t.Run("nothing but generated columns", func(t *testing.T) {
		m.Exec(t, "CREATE TABLE d.g (a INT AS (1))", "INSERT INTO d.g VALUES ()")
		apply(t, m, relay(t, append([]string{"sql", "--undo", logOf(t, m, "INSERT INTO d.g VALUES ()")}, upstream(t, m)...)...))
		equal(t, "rows", m.Value(t, "SELECT COUNT(*) FROM d.g"), "1")
	})
	run("names that end in a backslash",
		[]string{"CREATE TABLE `運\\` (`a\\` INT, `運` CHAR(9))"}, "INSERT INTO `運\\` VALUES (1, '運\\\\'), (2, '\\\\! false')")
	run("names and values full of quotes",
		[]string{"CREATE TABLE `\"t` (`\"id` INT PRIMARY KEY, `\"'\"\"\"\"\"\"` TEXT, e ENUM('\"', 'b'))"},
		"INSERT INTO `\"t` VALUES "+`(1, '"a" "b" "c" "d" ''é'' \\', 1), (2, '', 2)`, "UPDATE `\"t` SET e = 3 - e, `\"id` = `\"id` + 2")
	run("a document that is only stored otherwise",
		[]string{"CREATE TABLE t (id INT PRIMARY KEY, j JSON)", `INSERT INTO t VALUES (1, '["a long string"]')`, "UPDATE t SET j = JSON_SET(j, '$[0]', 'x')"},
		`UPDATE t SET j = '["x"]'`, "INSERT INTO t VALUES (2, NULL)")
	run("images without blobs", []string{plain, "INSERT INTO t VALUES (1, 1, 'x')"},
		"SET binlog_row_image = NOBLOB", "UPDATE t SET v = 2, id = 3", "SET binlog_row_image = MINIMAL", "INSERT INTO t (id) VALUES (2)")
	run("XA", []string{plain},
		"XA START 'a'", "INSERT INTO t (id) VALUES (1)", "XA END 'a'", "XA PREPARE 'a'",
		"XA START 'b'", "INSERT INTO t (id) VALUES (2)", "XA END 'b'", "XA PREPARE 'b'",
		"XA START 'c'", "INSERT INTO t (id) VALUES (3)", "XA END 'c'", "XA COMMIT 'c' ONE PHASE",
		"XA ROLLBACK 'a'", "XA COMMIT 'b'")
	run("a transaction larger than the spool's memory", []string{plain},
		"SET cte_max_recursion_depth = 9000",
		"INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) SELECT i, i, REPEAT('x', i) FROM n",
		"UPDATE t SET v = -v WHERE id % 3 = 0", "DELETE FROM t WHERE id > 50")

	m.Exec(t, "SET GLOBAL max_allowed_packet = 4194304")
	run("values whose text exceeds max_allowed_packet",
		[]string{"CREATE TABLE t (b LONGBLOB, j JSON)"},
		`INSERT INTO t VALUES (REPEAT(X'00ff27', 1000000), NULL), ('', JSON_ARRAY(REPEAT('\\', 1500000)))`)
	run("values that exceed it together",
		[]string{"CREATE TABLE t (a LONGBLOB, b LONGBLOB, c LONGBLOB, d LONGBLOB, e LONGBLOB)"},
		"SET @v = REPEAT(X'00', 250000)", "INSERT INTO t VALUES (@v, @v, @v, @v, @v)", "UPDATE t SET a = REPEAT(X'01', 250000), b = a, c = a, d = a, e = a")
	t.Run("a document whose text exceeds it", func(t *testing.T) {
		m.Exec(t, "CREATE TABLE d.j (j JSON)")
		path := logOf(t, m, "INSERT INTO d.j VALUES (JSON_ARRAY(REPEAT(CHAR(1 USING utf8mb4), 1000000)))", "DELETE FROM d.j")
		stopsScript(t, m, relay(t, "sql", path), "raise max_allowed_packet")
	})
	m.Exec(t, "SET GLOBAL max_allowed_packet = DEFAULT", "SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = OFF_PERMISSIVE", "SET GLOBAL enforce_gtid_consistency = OFF")
	defer m.Exec(t, "SET GLOBAL enforce_gtid_consistency = ON", "SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = ON")
	run("rollbacks that are logged", []string{plain, "CREATE TABLE m (id INT) ENGINE = MyISAM"},
		"BEGIN", "SAVEPOINT early", "INSERT INTO t (id) VALUES (1)", "INSERT INTO m VALUES (1)", "ROLLBACK TO early",
		"INSERT INTO t (id) VALUES (2)", "SAVEPOINT `a b`", "INSERT INTO t (id) VALUES (3)", "SAVEPOINT c", "INSERT INTO m VALUES (2)", "ROLLBACK TO `A B`",
		"INSERT INTO t (id) VALUES (4)", "COMMIT")
}

func TestWhatCannotBeExactIsRefused(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id INT AUTO_INCREMENT PRIMARY KEY, v INT, j JSON)", "CREATE TABLE d.u (b BLOB)", "INSERT INTO d.u VALUES ('x')")
	const sound = "INSERT INTO d.t (v) VALUES (1)"
	const minimal = "SET binlog_row_image = MINIMAL"
	for _, c := range []struct {
		command, why string
		changes      []string
	}{
		{"sql --undo", "ALTER TABLE on d.t", []string{"ALTER TABLE d.t COMMENT 'x'"}},
		{"sql --undo --table t", "TRUNCATE", []string{"TRUNCATE d.t"}},
		{"sql --undo --table t", "DROP DATABASE", []string{"DROP DATABASE IF EXISTS e"}},
		{"sql --undo", "UPDATE on d.t in statement format", []string{"SET binlog_format = STATEMENT", "UPDATE d.t SET v = 2"}},
		{"sql --undo", "lacks column `v`", []string{minimal, "UPDATE d.t SET v = 3"}},
		{"sql --undo", "binlog_row_image=FULL", []string{minimal, "DELETE FROM d.t"}},
		{"sql --table t", "may also write what is not selected", []string{"RENAME TABLE d.t TO d.x, d.x TO d.t"}},
		{"sql", "no SQL expression can rebuild", []string{"INSERT INTO d.t (j) SELECT JSON_ARRAY(b) FROM d.u"}},
		{"sql", "would create a trigger on d.u", []string{"CREATE TRIGGER d.x AFTER DELETE ON d.u FOR EACH ROW SET @x = 1", "DELETE FROM d.u", "DROP TRIGGER d.x"}},
		{"sql", "LOAD DATA", []string{"SELECT 1 INTO OUTFILE 'd/one.csv'", "SET binlog_format = STATEMENT", "LOAD DATA INFILE './d/one.csv' INTO TABLE d.u"}},
	} {
		path := logOf(t, m, slices.Concat([]string{sound}, c.changes, []string{sound})...)
		refused(t, append(strings.Fields(c.command), path), "cannot ", "binlog.0", c.why)
	}
	harness.Check(t, os.Remove(m.DataDir+"/d/one.csv"))

	t.Run("but not what is left out", func(t *testing.T) {
		path := logOf(t, m, sound, "ALTER TABLE d.u COMMENT 'x'", "CREATE USER someone", "ANALYZE TABLE d.t", sound)
		equal(t, "statements", strings.Count(relay(t, "sql", "--undo", "--table", "d.t", path), "DELETE FROM"), 2)
	})

	t.Run("part of a transaction", func(t *testing.T) {
		path := logOf(t, m, sound, "BEGIN", sound, sound, "COMMIT", sound)
		changes := slices.DeleteFunc(events(t, path), func(e event) bool { return e.Type != "Write_rows" })
		between := func(first, last int) []string {
			return []string{"sql", "--undo", path, "--start-position", fmt.Sprint(changes[first].Position), "--stop-position", fmt.Sprint(changes[last].End)}
		}
		refused(t, between(0, 1), "only some changes of", "stop at")
		refused(t, between(2, 3), "only some changes of", "start at")
		if script := relay(t, between(1, 2)...); !regexp.MustCompile(`\nBEGIN;\n(DELETE.*\n){2}COMMIT;\n$`).MatchString(script) || strings.Count(script, "BEGIN") != 1 {
			t.Errorf("a range from a transaction's first change to its last:\n%s", script)
		}
	})

	t.Run("half of an XA transaction", func(t *testing.T) {
		prepared := logOf(t, m, "XA START 'x'", sound, "XA END 'x'", "XA PREPARE 'x'")
		committed := logOf(t, m, "XA COMMIT 'x'")
		refused(t, []string{"sql", committed}, "before the range")
		if result := harness.Execute(t, harness.RelayCommand(t, "sql", prepared)); strings.Contains(result.Stdout, "INSERT INTO") || !strings.Contains(result.Stderr, "not committed") {
			t.Errorf("a prepared transaction: %+v", result)
		}
	})
}

// What only the server that runs a script can know stops it before its first change.
func TestScriptsCheckTheirServer(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.first (id INT)", "CREATE TABLE d.t (id INT, g INT AS (id))", "INSERT INTO d.t (id) VALUES (1)")
	path := logOf(t, m, "DELETE FROM d.t", "INSERT INTO d.first VALUES (1)")
	stops := func(why string, flags ...string) {
		t.Helper()
		stopsScript(t, m, relay(t, append([]string{"sql", "--undo", path}, flags...)...), why)
	}
	stops("d.t has other generated columns", "--plain")
	m.Exec(t, "ALTER TABLE d.t RENAME COLUMN g TO h")
	stops("Unknown column 'g'")
	m.Exec(t, "ALTER TABLE d.t RENAME COLUMN h TO g", "CREATE TRIGGER d.again AFTER INSERT ON d.t FOR EACH ROW SET @fired = 1")
	stops("a trigger on d.t")
	apply(t, m, relay(t, "sql", "--undo", "--allow-triggers", path))
	equal(t, "rows", m.Value(t, "SELECT COUNT(*) FROM d.t"), "1")
}

func TestStatementsArePlainWhenTheLogShowsTheTable(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id INT, v INT)", "INSERT INTO d.t VALUES (1, 2)",
		"ALTER TABLE d.t ADD g INT AS (v)", "INSERT INTO d.t (id, v) VALUES (3, 4)")
	script := relay(t, "sql", m.BinlogPath("binlog.000001"))
	if !strings.Contains(script, "\nINSERT INTO `d`.`t` (`id`, `v`) VALUES (1, 2);\n") || strings.Count(script, "PREPARE") != 1 {
		t.Errorf("script:\n%s", script)
	}
}

// Beyond the first few, tables are asked about in bulk.
func TestNamesOfManyTables(t *testing.T) {
	m := server(t, harness.MySQL57)
	setUp, changes := []string{"CREATE DATABASE d"}, []string{}
	for i := range 130 {
		setUp = append(setUp, fmt.Sprintf("CREATE TABLE d.t%d (c%[1]d INT) ENGINE = MEMORY", i))
		changes = append(changes, fmt.Sprintf("INSERT INTO d.t%d VALUES (%[1]d)", i))
	}
	m.Exec(t, setUp...)
	args := append([]string{"sql", logOf(t, m, changes...)}, upstream(t, m)...)
	script := relay(t, args...)
	for i := range changes {
		equal(t, changes[i], strings.Contains(script, fmt.Sprintf("`t%d` (`c%[1]d`) VALUES (%[1]d)", i)), true)
	}
	m.Exec(t, "DROP TABLE d.t120")
	refused(t, args, "d.t120", "no such table")
}

func TestARangeFromBeforeTheRelaysLog(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id INT)", "INSERT INTO d.t VALUES (1)", "FLUSH BINARY LOGS",
		"INSERT INTO d.t VALUES (2)", "PURGE BINARY LOGS TO 'binlog.000002'")
	r := harness.StartRelay(t, harness.RelayConfig{Upstream: m.Addr()})
	r.WaitStored(t, m)
	since := []string{"--config", r.ConfigPath, "--start-datetime", "2020-01-01"}
	refused(t, append([]string{"sql", "--undo"}, since...), "begins with binlog.000002", "may be missing")
	equal(t, "events", inserted(events(t, since...)), "2")
}
