package logread

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

var (
	suite   harness.T
	servers = map[harness.Version]*harness.MySQL{}
)

func TestMain(m *testing.M) {
	code := 0
	failed := harness.Run(func(t harness.T) {
		suite = t
		code = m.Run()
	})
	os.Exit(max(code, failed))
}

// server returns a server with nothing in it, which the tests use in turn.
func server(t *testing.T, v harness.Version) *harness.MySQL {
	t.Helper()
	if m := servers[v]; m != nil {
		m.Wipe(t)
		return m
	}
	var options []string
	if v != harness.MySQL57 {
		options = append(options, "--binlog-row-metadata=FULL")
	}
	servers[v] = harness.StartMySQL(suite, v, options...)
	return servers[v]
}

// logOf runs statements on one connection, and returns a closed file that holds
// them and nothing else.
func logOf(t *testing.T, m *harness.MySQL, statements ...string) string {
	t.Helper()
	m.Exec(t, "FLUSH BINARY LOGS")
	path := m.BinlogPath(m.LogStatus(t).File)
	m.Exec(t, slices.Concat([]string{"SET NAMES utf8mb4"}, statements, []string{"FLUSH BINARY LOGS"})...)
	return path
}

// upstream returns the flags that name m as the server to ask about tables.
func upstream(t *testing.T, m *harness.MySQL) []string {
	t.Helper()
	m.Exec(t, "SET sql_log_bin = 0", "CREATE USER IF NOT EXISTS asker IDENTIFIED BY 'asks'", "GRANT SELECT ON *.* TO asker")
	t.Setenv("RELAY_UPSTREAM_PASSWORD", "asks")
	return []string{"--upstream", m.Addr(), "--user", "asker"}
}

func relay(t *testing.T, args ...string) string {
	t.Helper()
	return harness.Output(t, harness.RelayCommand(t, args...))
}

// refused requires a failure that prints nothing but a message with all of parts.
func refused(t *testing.T, args []string, parts ...string) {
	t.Helper()
	result := harness.Execute(t, harness.RelayCommand(t, args...))
	if result.ExitCode != 1 || result.Stdout != "" || !harness.ContainsAll(result.Stderr, parts...) {
		t.Errorf("relay %q: want a refusal with %q, got %+v", args, parts, result)
	}
}

// event is a line of relay events --json.
type event struct {
	File, Time, Type, GTID, Database, Table, Op, Statement string

	Position   int64
	End        int64 `json:"end_position"`
	Compressed bool
	Rows       []struct{ Before, After map[string]json.RawMessage }
}

func parseEvents(t *testing.T, listing string) (events []event) {
	t.Helper()
	for line := range strings.Lines(listing) {
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		events = append(events, e)
	}
	return events
}

func events(t *testing.T, args ...string) []event {
	t.Helper()
	return parseEvents(t, relay(t, append([]string{"events", "--json"}, args...)...))
}

// inserted lists the ids of the rows that events insert.
func inserted(events []event) string {
	var ids []string
	for _, e := range events {
		for _, row := range e.Rows {
			ids = append(ids, string(row.After["id"]))
		}
	}
	return strings.Join(ids, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// pipe runs a script as people do: in the client of the server's version, with
// no option that would help. Its character set is one that hides quotes.
func pipe(t *testing.T, m *harness.MySQL, script string) harness.Result {
	t.Helper()
	cmd := m.Client(t, m.Version, "mysql", "--default-character-set=gbk")
	cmd.Stdin = strings.NewReader(script)
	return harness.Execute(t, cmd)
}

// apply is pipe for a script that must succeed and print nothing.
func apply(t *testing.T, m *harness.MySQL, script string) {
	t.Helper()
	if result := pipe(t, m, script); result.ExitCode != 0 || result.Stdout != "" {
		t.Fatalf("the script failed: %.2000s%.2000s", result.Stderr, result.Stdout)
	}
}
