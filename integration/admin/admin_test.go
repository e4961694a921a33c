package admin

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

const users = `
[users.dba]
password = "dba-pw"
admin = true
[users.reader]
password = "reader-pw"
[users.shop]
password = "shop-pw"
filter = "shop"
[filters.shop]
wild_do_table = ["shop.%"]
ignore_table = ["shop.hidden"]
`

// startRelay returns a relay whose Endpoint is an admin's.
func startRelay(t *testing.T, upstream string) *harness.Relay {
	t.Helper()
	relay := harness.NewRelay(t, harness.RelayConfig{Upstream: upstream, Tables: users})
	relay.Endpoint = relay.As("dba", "dba-pw")
	relay.Start(t)
	return relay
}

func wantError(t *testing.T, e harness.Endpoint, statement string, code int, parts ...string) {
	t.Helper()
	if _, err := e.TryQuery(statement); harness.ErrorCode(err) != code || !harness.ContainsAll(err.Error(), parts...) {
		t.Errorf("%s: got %v, want error %d with %q", statement, err, code, parts)
	}
}

// waitStatus waits until SHOW REPLICA STATUS has the given values, as name and value in turn.
func waitStatus(t *testing.T, relay *harness.Relay, pairs ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		status := relay.Query(t, "SHOW REPLICA STATUS").Record(0)
		for pair := range slices.Chunk(pairs, 2) {
			if status[pair[0]] != pair[1] {
				return fmt.Errorf("%s is %q, want %q (%s)", pair[0], status[pair[0]], pair[1], status["Last_IO_Error"])
			}
		}
		return nil
	})
}

// TestOperating runs its parts in turn on one primary, each with a relay of its own.
func TestOperating(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84)
	for name, part := range map[string]func(*testing.T, *harness.MySQL){
		"purge": purge, "stop and start": stopAndStart, "change source": changeSource, "filtered user": filteredUser,
		"monitoring": monitoring, "check": check,
	} {
		t.Run(name, func(t *testing.T) {
			primary.Wipe(t)
			part(t, primary)
		})
	}
}

func purge(t *testing.T, primary *harness.MySQL) {
	relay := startRelay(t, primary.Addr())
	primary.Exec(t, "CREATE DATABASE a", "FLUSH LOGS", "CREATE DATABASE b", "FLUSH LOGS", "CREATE TABLE b.t (v LONGTEXT)",
		"INSERT INTO b.t VALUES (REPEAT('a', 30e6))", "FLUSH LOGS", "FLUSH LOGS")
	relay.WaitStored(t, primary)
	wantLogs := func(first int) {
		t.Helper()
		if got, want := relay.BinaryLogs(t), primary.BinaryLogs(t)[first-1:]; !slices.Equal(got, want) || len(relay.Files(t)) != len(want) {
			t.Fatalf("got %q and %d files, want %q", got, len(relay.Files(t)), want)
		}
	}
	for _, statement := range []string{
		"PURGE BINARY LOGS TO 'binlog.000002'", "PURGE BINARY LOGS BEFORE NOW()", "STOP SLAVE", "START REPLICA", "CHANGE MASTER TO MASTER_PORT = 1", "RESET REPLICA ALL",
	} {
		wantError(t, relay.As("reader", "reader-pw"), statement, 1227, "admin = true")
	}
	wantError(t, relay.Endpoint, "PURGE BINARY LOGS TO 'binlog.000009'", 1373)
	wantError(t, relay.Endpoint, "PURGE BINARY LOGS BEFORE 'soon'", 1210)
	relay.Exec(t, "PURGE BINARY LOGS BEFORE NOW() - INTERVAL 1 HOUR", "PURGE BINARY LOGS BEFORE '2001-01-01'")
	wantLogs(1)

	relay.Exec(t, "PURGE MASTER LOGS TO 'binlog.000002'")
	wantLogs(2)
	if got, want := relay.Value(t, "SELECT @@gtid_purged"), primary.Value(t, "SELECT @@server_uuid")+":1"; got != want {
		t.Errorf("gtid_purged is %q, want %q", got, want)
	}

	// This reader stands in the third file, whose event is more than its socket holds.
	stalled := relay.Dump(t, harness.DumpRequest{From: harness.Position{File: "binlog.000003", Offset: 4}})
	_, err := stalled.Next()
	harness.Check(t, err)
	const all = "PURGE BINARY LOGS BEFORE DATE_ADD(NOW(), INTERVAL 1 DAY)"
	if got := fmt.Sprint(relay.Query(t, all, "SHOW WARNINGS").Rows); !harness.ContainsAll(got, "Warning 1867", "binlog.000003") {
		t.Errorf("got warnings %s", got)
	}
	wantLogs(3)
	stalled.Close()
	harness.Eventually(t, func() error {
		if warnings := relay.Query(t, all, "SHOW WARNINGS").Rows; len(warnings) > 0 {
			return fmt.Errorf("%q", warnings)
		}
		return nil
	})
	wantLogs(5)
}

func stopAndStart(t *testing.T, primary *harness.MySQL) {
	relay := startRelay(t, primary.Addr())
	waitStatus(t, relay, "Replica_IO_Running", "Yes", "Seconds_Behind_Source", "0")
	relay.Exec(t, "STOP REPLICA SQL_THREAD")
	waitStatus(t, relay, "Replica_IO_Running", "Yes")

	relay.WaitStored(t, primary)
	relay.Exec(t, "STOP REPLICA", "STOP SLAVE IO_THREAD FOR CHANNEL ''")
	before := relay.LogStatus(t)
	primary.Exec(t, "CREATE DATABASE a")
	waitStatus(t, relay, "Replica_IO_Running", "No", "Seconds_Behind_Source", harness.Null, "Last_IO_Errno", "0")
	if _, err := relay.Dump(t, harness.DumpRequest{}).All(); err != nil || relay.LogStatus(t) != before {
		t.Errorf("a stopped relay must serve, and store nothing: %v", err)
	}
	relay.Exec(t, "START SLAVE", "START REPLICA")
	harness.EqualFiles(t, primary, relay)
}

func changeSource(t *testing.T, primary *harness.MySQL) {
	const password = `n'ew"pass`
	primary.Exec(t, `CREATE USER second IDENTIFIED BY 'n''ew"pass'`, "GRANT REPLICATION SLAVE ON *.* TO second")
	relay, detour := startRelay(t, primary.Addr()), harness.StartProxy(t, primary.Addr())
	relay.WaitStored(t, primary)
	following := func(port int, user string) {
		t.Helper()
		waitStatus(t, relay, "Replica_IO_Running", "Yes", "Source_Port", fmt.Sprint(port), "Source_User", user)
	}
	change := fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'second', MASTER_PASSWORD = 'wrong', MASTER_AUTO_POSITION = 1", detour.Port)
	wantError(t, relay.Endpoint, change, 3021, "STOP REPLICA")
	relay.Exec(t, "STOP REPLICA")
	wantError(t, relay.Endpoint, "CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE = 'binlog.000001'", 1210, "by itself")
	wantError(t, relay.Endpoint, "CHANGE REPLICATION SOURCE TO SOURCE_PORT = 99999", 1210, "host:port")
	wantError(t, relay.Endpoint, "CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 60", 1235)
	relay.Exec(t, change, "START REPLICA")
	waitStatus(t, relay, "Replica_IO_Running", "Connecting", "Last_IO_Errno", "1045")
	relay.Exec(t, "STOP REPLICA", `CHANGE REPLICATION SOURCE TO SOURCE_PASSWORD = 'n\'ew"pass', SOURCE_SSL = 1`, "START REPLICA")
	following(detour.Port, "second")

	relay.Kill()
	relay.Start(t)
	following(detour.Port, "second")
	primary.Exec(t, "CREATE DATABASE a")
	harness.EqualFiles(t, primary, relay)
	if shown := harness.Output(t, relay.Command(t, "status")) + get(t, relay, "/status") + relay.Log(); strings.Contains(shown, password[:4]) || !strings.Contains(shown, "overrides the file's addresses") {
		t.Errorf("the change must show, and its password must not:\n%s", shown)
	}

	relay.Exec(t, "STOP REPLICA", "RESET REPLICA ALL", "START REPLICA")
	following(primary.Port, harness.ReplUser)

	// An edit of the file's addresses is the later word, and stays so when it is undone.
	relay.Exec(t, "STOP REPLICA", change)
	for _, port := range []int{harness.StartProxy(t, primary.Addr()).Port, primary.Port} {
		relay.Config.Upstream = fmt.Sprint("127.0.0.1:", port)
		relay.WriteConfig(t)
		relay.Signal(syscall.SIGHUP)
		waitStatus(t, relay, "Source_Port", fmt.Sprint(port), "Source_User", harness.ReplUser)
	}
}

func filteredUser(t *testing.T, primary *harness.MySQL) {
	relay := startRelay(t, primary.Addr())
	primary.Exec(t, "SET binlog_rows_query_log_events = ON", "CREATE DATABASE shop", "CREATE DATABASE hidden_db",
		"CREATE TABLE shop.orders (v TEXT)", "CREATE TABLE shop.hidden (v TEXT)", "CREATE TABLE hidden_db.t (v TEXT)", "CREATE USER hidden_user",
		"BEGIN", "INSERT INTO shop.hidden VALUES ('hidden')", "INSERT INTO shop.orders VALUES ('kept')", "COMMIT",
		"XA START 'hidden'", "INSERT INTO shop.hidden VALUES ('hidden')", "XA END 'hidden'", "XA PREPARE 'hidden'", "XA COMMIT 'hidden'",
		"SET binlog_transaction_compression = ON", "INSERT INTO hidden_db.t VALUES (REPEAT('hidden', 99))", "INSERT INTO shop.orders VALUES (REPEAT('a', 999))",
		"SET binlog_format = STATEMENT", "SET @v = 'hidden'", "INSERT INTO hidden_db.t VALUES (@v)")
	relay.WaitStored(t, primary)
	relay.Connect(t).Exec(t, "USE hidden_db") // another user's session

	statements := []string{"SHOW RELAYLOG EVENTS", "SHOW FULL PROCESSLIST", "SHOW REPLICA STATUS", "SHOW VARIABLES", "SHOW STATUS", "SHOW BINARY LOG STATUS"}
	for _, position := range relay.Query(t, "SHOW BINLOG EVENTS").Column(1) {
		statements = append(statements, "SHOW BINLOG EVENTS FROM "+position+" LIMIT 2")
	}
	shop := relay.As("shop", "shop-pw").Connect(t)
	for _, statement := range statements {
		if got := fmt.Sprint(shop.Query(t, statement).Rows); strings.Contains(got, "hidden") || strings.Contains(got, "User var") || strings.Contains(got, "XA ") {
			t.Errorf("%s shows excluded data: %s", statement, got)
		}
	}
	if got := fmt.Sprint(shop.Query(t, "SHOW BINLOG EVENTS").Rows); strings.Count(got, "(shop.orders)") != 2 || !strings.Contains(got, "CREATE TABLE shop.orders") {
		t.Errorf("the kept events are missing from %s", got)
	}
}
