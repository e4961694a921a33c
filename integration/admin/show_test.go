package admin

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/integration/harness"
)

// oddEvents adds to the workload the events whose Info has most cases. Older servers run part of it.
const oddEvents = "CREATE DATABASE `o``dd`; USE `o``dd`; CREATE TABLE t (a INT AUTO_INCREMENT PRIMARY KEY, b TEXT);" + `
SET foreign_key_checks = 0, unique_checks = 0, binlog_rows_query_log_events = 1; INSERT INTO t (b) VALUES ('a');
SET foreign_key_checks = 1, unique_checks = 1, binlog_format = STATEMENT;
SET @a = 1.5e300, @b = -0.1e0, @c = 1e15, @d = 1e-15, @e = 1e-16, @f = 123456789012345678e0, @g = 0e0, @h = 1234567890123456.5e0,
  @i = -12.50, @j = -3, @k = 18446744073709551615, @l = 'hé', @m = '', @n = NULL, @o = _binary'a', @p = _latin1'a', @q = _utf8'a';
INSERT INTO t (b) VALUES (@a), (@b), (@c), (@d), (@e), (@f), (@g), (@h), (@i), (@j), (@k), (@l), (@m), (@n), (@o), (@p), (@q), (RAND()), (LAST_INSERT_ID());
SET binlog_format = ROW;
XA START 'a', 'b', 3; INSERT INTO t (b) VALUES ('a'); XA END 'a', 'b', 3; XA COMMIT 'a', 'b', 3 ONE PHASE;
XA START 'c'; INSERT INTO t (b) VALUES ('a'); XA END 'c'; XA PREPARE 'c'; XA ROLLBACK 'c';
SET gtid_next = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:7'; BEGIN; COMMIT; SET gtid_next = 'AUTOMATIC';
SET gtid_next = 'AUTOMATIC:tag';
SET binlog_transaction_compression = 1;
INSERT INTO t (b) VALUES (REPEAT('a', 500));
FLUSH BINARY LOGS;`

func TestShowEqualsThePrimary(t *testing.T) {
	t.Parallel()
	compareShows(t, harness.MySQL84)
}

// pair is a statement's two sources, which must agree.
type pair struct{ mysqld, relay harness.Session }

func compareShows(t *testing.T, version harness.Version, options ...string) {
	primary := harness.StartMySQL(t, version, append(options, "--default-time-zone=+05:30")...)
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr()})
	primary.RunWorkload(t)
	primary.ForceScript(t, oddEvents)
	relay.WaitStored(t, primary)
	p := pair{primary.Connect(t), relay.Connect(t)}

	t.Run("logs", func(t *testing.T) {
		p.equal(t, "SHOW BINARY LOGS")
		p.equalSpelled(t, "SHOW BINARY LOGS", "show master logs;")
		known := "SHOW BINARY LOG STATUS"
		if version == harness.MySQL57 || version == harness.MySQL80 {
			known = "SHOW MASTER STATUS"
		}
		for _, spelling := range []string{"SHOW BINARY LOG STATUS", "SHOW MASTER STATUS"} {
			p.equalSpelled(t, known, spelling)
		}
	})
	t.Run("events", func(t *testing.T) {
		p.events(t, primary.BinaryLogs(t))
		if version != harness.MySQL57 { // which lists one
			p.equalAnswers(t, "SHOW BINLOG EVENTS LIMIT 0", "SHOW BINLOG EVENTS LIMIT 2, 0")
		}
	})
	t.Run("variables", p.variables)
	t.Run("expressions", p.expressions)
	t.Run("random expressions", p.randomExpressions)
	t.Run("diagnostics", p.diagnostics)
	t.Run("names", p.names)
	t.Run("replica", func(t *testing.T) { p.replica(t, primary, relay) })
}

func (p pair) equal(t *testing.T, statement string) harness.Table {
	t.Helper()
	return p.equalSpelled(t, statement, statement)
}

// equalSpelled compares names, types and every cell.
func (p pair) equalSpelled(t *testing.T, onMySQL, onRelay string) harness.Table {
	t.Helper()
	p.equalColumns(t, onMySQL, onRelay)
	return p.equalCells(t, onMySQL, onRelay)
}

func (p pair) equalCells(t *testing.T, onMySQL, onRelay string) harness.Table {
	t.Helper()
	want, got := p.mysqld.Query(t, onMySQL), p.relay.Query(t, onRelay)
	if !slices.Equal(got.Columns, want.Columns) || len(got.Rows) != len(want.Rows) {
		t.Errorf("%s: got %d rows of %q, want %d of %q", onRelay, len(got.Rows), got.Columns, len(want.Rows), want.Columns)
	}
	for i, shown := 0, 0; i < min(len(got.Rows), len(want.Rows)) && shown < 5; i++ {
		if !slices.Equal(got.Rows[i], want.Rows[i]) {
			t.Errorf("%s, row %d:\n got %.200q\nwant %.200q", onRelay, i, got.Rows[i], want.Rows[i])
			shown++
		}
	}
	return want
}

func (p pair) equalColumns(t *testing.T, onMySQL, onRelay string) {
	t.Helper()
	columns := func(s harness.Session, statement string) (all []string) {
		result, err := s.Execute(statement)
		harness.Check(t, err)
		for _, f := range result.Fields {
			all = append(all, fmt.Sprintf("%s type %d unsigned %t", f.Name, f.Type, f.Flag&mysql.UNSIGNED_FLAG != 0))
		}
		return all
	}
	if got, want := columns(p.relay, onRelay), columns(p.mysqld, onMySQL); !slices.Equal(got, want) {
		t.Errorf("%s:\n got columns %q\nwant columns %q", onRelay, got, want)
	}
}

func (p pair) equalError(t *testing.T, statement string) {
	t.Helper()
	_, want := p.mysqld.TryQuery(statement)
	if _, got := p.relay.TryQuery(statement); want == nil || harness.ErrorCode(got) != harness.ErrorCode(want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func (p pair) events(t *testing.T, files []string) {
	p.equal(t, "SHOW BINLOG EVENTS LIMIT 3")
	p.equalCells(t, "SHOW BINLOG EVENTS LIMIT 5", "SHOW RELAYLOG EVENTS LIMIT 5")
	p.equalError(t, "SHOW BINLOG EVENTS IN 'binlog.999999'")
	rows, kinds := 0, map[string]bool{}
	for _, file := range files {
		in := fmt.Sprintf("SHOW BINLOG EVENTS IN '%s'", file)
		all := p.equalCells(t, in, in)
		for _, row := range all.Rows {
			rows, kinds[row[2]] = rows+1, true
		}
		middle := all.Rows[len(all.Rows)/2][1]
		for _, clause := range []string{" FROM " + middle + " LIMIT 20", " FROM " + middle + " LIMIT 2, 3", " LIMIT 4 OFFSET 1", " FROM 0 LIMIT 1", " FROM 99999999"} {
			p.equalCells(t, in+clause, in+clause)
		}
	}
	t.Logf("compared %d events of %d kinds in %d files", rows, len(kinds), len(files))
	if len(kinds) < 15 {
		t.Errorf("the log has only these kinds of event: %v", kinds)
	}
}

func (p pair) variables(t *testing.T) {
	const notOwn = ` WHERE Variable_name NOT IN ('server_id', 'server_uuid', 'port', 'hostname', 'max_connections', 'version_comment',
		'gtid_owned', 'protocol_compression_algorithms') AND Variable_name NOT LIKE 'report\_%' AND NOT (Variable_name LIKE 'relay\_%' AND Variable_name NOT LIKE 'relay\_log%')`
	all := p.equal(t, "SHOW GLOBAL VARIABLES"+notOwn)
	if len(all.Rows) < 400 {
		t.Errorf("only %d variables were compared", len(all.Rows))
	}
	for _, statement := range []string{
		"SHOW VARIABLES LIKE 'BINLOG\\_ROW%'", "SHOW SESSION VARIABLES LIKE 'gtid_mod_'", "SHOW VARIABLES LIKE 'none'",
		"SHOW VARIABLES WHERE variable_name = 'SQL_MODE' OR (`Value` = 'CRC32' AND Variable_name <> 'innodb_checksum_algorithm')",
		"SHOW GLOBAL VARIABLES WHERE Variable_name RLIKE '^BINLOG_(row|format)' AND Value NOT REGEXP '[0-9]'",
		"SHOW STATUS LIKE 'Ssl_version'", "SHOW SESSION STATUS WHERE Variable_name IN ('Compression', 'none')",
	} {
		p.equal(t, statement)
	}
}

func (p pair) expressions(t *testing.T) {
	const a, b = "3e11fa47-71ca-11e1-9e33-c80aa9429562", "8a94f357-aab4-11df-86ab-c80aa9429562"
	for _, s := range []harness.Session{p.mysqld, p.relay} {
		s.Exec(t, "SET @x = 7, @Y := 'text', wait_timeout = 1234, autocommit = 0, @z = @@global.binlog_checksum")
	}
	for _, list := range []string{
		"1, -2, 'a', NULL, 1.50, TRUE, 1 + 2 * 3, @x, @y, @z, @none, 18446744073709551615",
		"@@log_bin, @@GLOBAL.gtid_mode, @@global.gtid_executed, @@gtid_purged AS purged, @@lower_case_table_names, @@long_query_time, VERSION()",
		"@@wait_timeout, @@global.wait_timeout, @@session.autocommit, @@enforce_gtid_consistency, @@time_zone",
		"1 = 1, 'A' = 'a', 2 < '10', NULL = 1, NULL <=> NULL, 1 IN (2, NULL), 'x' NOT IN ('y'), NULL OR 1, NULL AND 0, NOT 0, @none IS NULL",
		"IF(0, 'a', 'b'), IFNULL(NULL, 3), COALESCE(NULL, NULL), CONCAT('a', 1), UPPER('a'), LENGTH('é'), 'abc' LIKE 'A_%', DATABASE()",
		"TIME_TO_SEC(TIMEDIFF(NOW(), UTC_TIMESTAMP())), TIMEDIFF(NOW(), UTC_TIMESTAMP())",
		"DATE_SUB('2027-03-31 10:00:00', INTERVAL 1 MONTH), '2027-01-01 00:00:00' + INTERVAL 36 HOUR",
		fmt.Sprintf("GTID_SUBSET('%[1]s:2-3', '%[1]s:1-9'), GTID_SUBSET('%[1]s:1,%[2]s:1', '%[1]s:1-9'), GTID_SUBSET('', '')", a, b),
		fmt.Sprintf("GTID_SUBTRACT('%[2]s:1-5, %[1]s:1-9', '%[1]s:3-4') AS rest, GTID_SUBTRACT(NULL, '')", strings.ToUpper(a), b),
		"-1.5, - -1.50, -0.0, 1.5 * 0.20 - 3, -1e3, 1e15, -'2', -18446744073709551615, 'abc' RLIKE 'B', NULL RLIKE 'a'",
		"1 LIMIT 0", "1 FROM DUAL WHERE @x = 7",
	} {
		p.equalCells(t, "SELECT "+list, "SELECT "+list)
	}
	const typed = "SELECT @@server_id, @@gtid_mode, @@log_bin, UNIX_TIMESTAMP(), NOW(), GTID_SUBSET('', ''), -1.5, 1e3, @@warning_count"
	p.equalColumns(t, typed, typed)
	for _, statement := range []string{
		"SELECT GTID_SUBSET('x', '')", "SELECT x", "SET server_id = 5", "SHOW BINLOG EVENTS FROM x", "KILL 4000000000", "SELECT @@no_such_thing",
	} {
		p.equalError(t, statement)
	}
	p.equal(t, "SHOW WARNINGS")
	p.equalColumns(t, "SHOW COUNT(*) ERRORS", "SHOW COUNT(*) ERRORS")
}

// replica puts a real replica beside the relay, and then behind it.
func (p pair) replica(t *testing.T, primary *harness.MySQL, relay *harness.Relay) {
	replica := harness.StartMySQL(t, primary.Version, "--gtid-mode="+primary.Value(t, "SELECT @@gtid_mode"), "--report-host=reported", "--replicate-wild-ignore-table=%.%")
	end := primary.LogStatus(t)
	replica.FollowFrom(t, primary.Repl(), end.Position)
	replica.WaitApplied(t, primary)

	status, replicas := primary.Spell("SHOW REPLICA STATUS"), "SHOW REPLICAS"
	if primary.Version == harness.MySQL57 {
		replicas = "SHOW SLAVE HOSTS"
	}
	beside := pair{replica.Connect(t), p.relay}
	beside.equalColumns(t, status, status)
	if primary.Version == harness.MySQL80 {
		beside.equalColumns(t, "SHOW SLAVE STATUS", "SHOW SLAVE STATUS")
	}
	harness.Eventually(t, func() error {
		want, got := beside.mysqld.Query(t, status), p.relay.Query(t, status)
		for i, name := range want.Columns {
			// The rest are about relay logs, filters and retries, which differ between any two replicas.
			if slices.ContainsFunc([]string{"_Host", "_User", "_Port", "Source_Log_", "Master_Log_", "_Running", "Errno", "Error", "Seconds_", "_Server_Id", "_UUID", "Until_"},
				func(part string) bool { return strings.Contains(name, part) }) && !strings.HasSuffix(name, "_State") && got.Rows[0][i] != want.Rows[0][i] {
				return fmt.Errorf("%s in %s: got %q, want %q", name, status, got.Rows[0][i], want.Rows[0][i])
			}
		}
		return nil
	})

	p.equalColumns(t, replicas, replicas)
	p.equalColumns(t, "SHOW PROCESSLIST", "SHOW PROCESSLIST")
	listed := p.mysqld.Query(t, replicas).Rows
	want := listed[slices.IndexFunc(listed, func(row []string) bool { return row[1] == "reported" })]
	want[3] = relay.Value(t, "SELECT @@server_id")
	replica.FollowFrom(t, relay.Endpoint, end.Position)
	harness.Eventually(t, func() error {
		if got := p.relay.Query(t, replicas).Rows; len(got) != 1 || !slices.Equal(got[0], want) {
			return fmt.Errorf("%s: got %q, want %q", replicas, got, want)
		}
		if got := fmt.Sprint(p.relay.Query(t, "SHOW FULL PROCESSLIST").Rows); !harness.ContainsAll(got, "Binlog Dump", "has sent all binlog") {
			return fmt.Errorf("SHOW PROCESSLIST: got %s", got)
		}
		return nil
	})
}
