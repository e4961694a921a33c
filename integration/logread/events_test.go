package logread

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func binlogPaths(t *testing.T, m *harness.MySQL) (paths []string) {
	for _, name := range m.Query(t, "SHOW BINARY LOGS").Column(0) {
		paths = append(paths, m.BinlogPath(name))
	}
	return paths
}

var (
	peerEvent = regexp.MustCompile(`(?m)^#\d{6} .* end_log_pos (\d+) (?:CRC32 \w+ )?\t([\w-]+)`)
	peerStart = regexp.MustCompile(`(?m)^# at (\d+)$`)
	peerRow   = regexp.MustCompile(`(?m)^### (INSERT|UPDATE|DELETE) `)

	// peerTypes gives the names in SHOW BINLOG EVENTS for those of mysqlbinlog.
	peerTypes = map[string]string{
		"Start": "Format_desc", "Previous-GTIDs": "Previous_gtids", "GTID": "Gtid", "Anonymous_GTID": "Anonymous_Gtid", "XA": "XA_prepare",
		"User_var": "User var", "Rand": "RAND", "Transaction_Payload": "Transaction_payload",
	}
	// mysqlbinlog gives this kind no heading of the usual form.
	peerLoadBlock = regexp.MustCompile(`\t?\n#(Begin_load_query|Append_block)`)
)

func mysqlbinlog(t *testing.T, m *harness.MySQL, args ...string) string {
	options := []string{"--no-defaults", "-vv", "--base64-output=decode-rows", "--local-load=" + t.TempDir()}
	return harness.Output(t, exec.Command(m.Version.Program(t, "mysqlbinlog"), append(options, args...)...))
}

// peerListing returns the place and type of each event that mysqlbinlog shows,
// and the operation of each row.
func peerListing(t *testing.T, m *harness.MySQL, paths ...string) (events, rows []string) {
	for _, path := range paths {
		text := peerLoadBlock.ReplaceAllString(mysqlbinlog(t, m, path), "\t$1")
		// It holds back the heading, but not the start, of what precedes a statement.
		starts, headings := peerStart.FindAllStringSubmatch(text, -1), peerEvent.FindAllStringSubmatch(text, -1)
		slices.SortStableFunc(headings, func(a, b []string) int { return cmp.Or(len(a[1])-len(b[1]), strings.Compare(a[1], b[1])) })
		for i, match := range headings {
			events = append(events, starts[i][1]+"-"+match[1]+" "+cmp.Or(peerTypes[match[2]], match[2]))
		}
		for _, match := range peerRow.FindAllStringSubmatch(text, -1) {
			rows = append(rows, match[1])
		}
	}
	return events, rows
}

// peerPosition is where MySQL's tools say that an event starts. For one inside a
// compressed transaction that is the transaction's end, where nothing of it is.
func (e event) peerPosition() int64 {
	if e.Compressed {
		return e.End
	}
	return e.Position
}

func ownListing(t *testing.T, args ...string) (listed, rows []string) {
	for _, e := range events(t, args...) {
		listed = append(listed, fmt.Sprint(e.peerPosition(), "-", e.End, " ", strings.TrimSuffix(e.Type, "_tagged_log_event")))
		rows = append(rows, slices.Repeat([]string{strings.ToUpper(e.Op)}, len(e.Rows))...)
	}
	return listed, rows
}

func equalLists(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: item %d is %q, want %q", what, i, got[i], want[i])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%s: %d items, want %d", what, len(got), len(want))
	}
}

func TestEventsAgreeWithMysqlbinlog(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.RunWorkload(t)
	m.Exec(t, "SET gtid_next = 'AUTOMATIC:tagged'", "INSERT INTO shop.settings VALUES ('tagged', '1')", "FLUSH BINARY LOGS")
	paths := binlogPaths(t, m)

	got, gotRows := ownListing(t, paths...)
	want, wantRows := peerListing(t, m, paths...)
	equalLists(t, "events", got, want)
	equalLists(t, "rows", gotRows, wantRows)
	t.Logf("%d events and %d rows agree", len(want), len(wantRows))

	t.Run("and with the server", func(t *testing.T) {
		var got, want []string
		for _, e := range events(t, paths[1]) {
			got = append(got, fmt.Sprint(e.peerPosition(), e.Type, " ", e.End))
		}
		for _, row := range m.Query(t, "SHOW BINLOG EVENTS IN 'binlog.000002'").Rows {
			want = append(want, row[1]+row[2]+" "+row[4])
		}
		equalLists(t, "events", got, want)
	})

	t.Run("as text", func(t *testing.T) {
		text := relay(t, append([]string{"events"}, paths...)...)
		equal(t, "events", len(regexp.MustCompile(`(?m)^\S`).FindAllString(text, -1)), len(want))
		for _, part := range []string{
			"Update_rows  shop.customers\n    UPDATE id=3 -> 30 name=\"Chen\" credit=0.00\n",
			`l1="café" bn=0x00ff0000 vb=0x000102`, `e="it's gone" -> "paid" st="a,i" -> ""`,
			"Rows_query  INSERT INTO orders VALUES (5,1,60)\n", `UPDATE id=1 tt=? -> "minimal"`,
			"Query  [shop]  CREATE TABLE 货運 ", `"gift cards"`, "User var  SET @`price` = 1.50\n",
			`{"diffs":[{"op":"replace","path":"$.colour","value":"tan"},{"op":"remove","path":"$.sizes[0]"}]}`,
		} {
			if !strings.Contains(text, part) {
				t.Errorf("the listing lacks %q", part)
			}
		}
	})

	t.Run("without loss of precision", func(t *testing.T) {
		listing := relay(t, "events", "--json", "--table", "numbers,moments,shop.products", paths[0])
		for _, part := range []string{
			`"b":-9223372036854775808,"bu":18446744073709551615,"f":1.5,"d":-2.25e+100,"dc":"-12345678901234567890.000000000000000000000000000001"`,
			`"b17":65537,"b64":18446744073709551615`, `"t":"-838:59:59","t3":"-00:00:00.001"`, `"dt6":"2024-02-29 12:00:00.000001","y":2155`,
			`"doc":"null","price":"0.00","gross":"0.000","colour":null`,
		} {
			if !strings.Contains(listing, part) {
				t.Errorf("the listing lacks %s", part)
			}
		}
	})

	t.Run("summed up", func(t *testing.T) {
		var summary struct {
			Transactions int
			Tables       []struct{ Inserts, Updates, Deletes int }
			Largest      []struct{ Tables []struct{ Table string } }
		}
		harness.Check(t, json.Unmarshal([]byte(relay(t, append([]string{"events", "--summary", "--json"}, paths...)...)), &summary))
		count := 0
		for _, table := range summary.Tables {
			count += table.Inserts + table.Updates + table.Deletes
		}
		equal(t, "rows", count, len(wantRows))
		equal(t, "transactions", summary.Transactions, strings.Count(strings.Join(want, "\n")+"\n", " Gtid\n"))
		equal(t, "the largest", summary.Largest[0].Tables[0].Table, "texts")
		if text := relay(t, "events", "--summary", "-t", "hr.staff", paths[0], paths[1]); !regexp.MustCompile(`\nhr.staff +3 +2 +0 +2 `).MatchString(text) {
			t.Errorf("summary:\n%s", text)
		}
	})
}

// TestRanges compares every kind of range with mysqlbinlog's, on files and
// through the index of a relay's log.
func TestRanges(t *testing.T) {
	m := server(t, harness.MySQL84)
	statements := []string{"SET timestamp = 2100000000", "CREATE DATABASE d",
		"CREATE TABLE d.t (id INT PRIMARY KEY, pad LONGBLOB)", "CREATE TABLE d.u (id INT PRIMARY KEY, pad LONGBLOB)"}
	for id := 1; id <= 30; id++ {
		// The padding spreads the rows over several entries of the index.
		statements = append(statements, fmt.Sprintf("SET timestamp = %d", 2100000000+60*id),
			fmt.Sprintf("INSERT INTO d.%c VALUES (%d, REPEAT('x', 300000))", "tu"[id%2], id))
		if id%10 == 0 {
			statements = append(statements, "FLUSH BINARY LOGS")
		}
	}
	m.Exec(t, statements...)
	r := harness.StartRelay(t, harness.RelayConfig{Upstream: m.Addr(), Tables: `
		[filters.odd]
		ignore_table = ["e.t"]
		rewrite_db = ["d->e"]
		rows = [{ table = "e.u", where = "id % 5 = 0" }]
		masks = [{ table = "e.u", column = "pad", value = "hidden" }]`})
	r.WaitStored(t, m)
	paths, uuid := binlogPaths(t, m), m.Value(t, "SELECT @@server_uuid")
	t.Setenv("TZ", "Asia/Kathmandu") // where 2100000000 is 2036-07-18 19:05:00

	start := map[string]string{} // of the transaction that inserts each id
	var opening event
	for _, e := range events(t, paths...) {
		if e.Type == "Gtid" {
			opening = e
		}
		start[inserted([]event{e})] = fmt.Sprint(opening.Position)
	}
	peerIDs := regexp.MustCompile(`(?m)^###   @1=(\d+)`)
	for _, c := range []struct {
		flags []string
		want  string
	}{
		{[]string{"--start-position", start["9"], "--stop-datetime", "2036-07-18 19:17:00"}, "9 10 11"},
		{[]string{"--start-datetime", "2036-07-18 19:33:00"}, "28 29 30"},
		{[]string{"--start-datetime", "2036-07-18 19:24:01", "--stop-position", start["22"]}, "20 21"},
		{[]string{"--include-gtids", uuid + ":4:18-19:33"}, "1 15 16 30"},
		{[]string{"--exclude-gtids", uuid + ":1-11:13-31"}, "9 29 30"},
		{[]string{"--include-gtids", uuid + ":10-14", "--exclude-gtids", uuid + ":12"}, "7 8 10 11"},
	} {
		equal(t, fmt.Sprint(c.flags), inserted(events(t, slices.Concat(c.flags, paths[:3])...)), c.want)

		peer := strings.Join(peerIDs.FindAllString(mysqlbinlog(t, m, slices.Concat(c.flags, paths[:3])...), -1), " ")
		equal(t, fmt.Sprint("mysqlbinlog ", c.flags), strings.ReplaceAll(peer, "###   @1=", ""), c.want)

		if i := slices.Index(c.flags, "--stop-position"); i >= 0 {
			c.flags[i+1] = "binlog.000003:" + c.flags[i+1]
		}
		equal(t, fmt.Sprint("--config ", c.flags), inserted(events(t, append(c.flags, "--config", r.ConfigPath)...)), c.want)
	}
	config := []string{"--config", r.ConfigPath}
	between := []string{"--start-position", "binlog.000002:" + start["17"], "--stop-position", "binlog.000003:" + start["24"]}
	equal(t, "one table", inserted(events(t, slices.Concat(config, between, []string{"--database", "d", "--table", "u"})...)), "17 19 21 23")
	equal(t, "no table", relay(t, slices.Concat([]string{"events", "--database", "other"}, config)...), "")
	refused(t, append([]string{"events", "--start-position", "binlog.000009:4"}, config...), "binlog.000009 is not among the files")
	refused(t, append([]string{"events", "--start-position", "99999999"}, config...), "past the end")
	refused(t, []string{"events", "--start-position", "5", paths[0]}, "no event starts at", "at 4 and")

	t.Run("through a filter", func(t *testing.T) {
		config := append([]string{"--filter", "odd"}, config...)
		equal(t, "the relay's log", inserted(events(t, config...)), "5 15 25")
		equal(t, "a file", inserted(events(t, append(config, paths[1])...)), "15")
		script := relay(t, slices.Concat([]string{"sql", "--plain"}, config, between[:2])...)
		if !strings.Contains(script, "INSERT INTO `e`.`u` (`id`, `pad`) VALUES (25, 'hidden');") || strings.Contains(script, "xxx") {
			t.Errorf("script: %.2000s", script)
		}
	})

	t.Run("followed", func(t *testing.T) {
		follower := harness.Background(t, r.Command(t, "events", "--follow", "--start-datetime", "2036-07-18 19:34:30"))
		follower.WaitLog(t, "INSERT id=30")
		m.Exec(t, "INSERT INTO d.t VALUES (31, '')")
		follower.WaitLog(t, "INSERT id=31")
		r.Stop(t)
		m.Exec(t, "FLUSH BINARY LOGS", "INSERT INTO d.t VALUES (32, '')")
		r.Start(t)
		follower.WaitLog(t, "INSERT id=32")
		follower.Signal(os.Interrupt)
		equal(t, "exit code", follower.Wait(t).ExitCode(), 0)
		equal(t, "rows", strings.Count(follower.Log(), "INSERT id="), 3)
	})
}

func TestLogsWithoutMetadata(t *testing.T) {
	m := harness.StartMySQL(t, harness.MySQL57, harness.NoGTIDs, harness.NoChecksums, "--log-bin-use-v1-row-events")
	m.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id TINYINT UNSIGNED PRIMARY KEY, name VARCHAR(9) CHARSET latin1, e ENUM('a','b'))")
	path := logOf(t, m, "INSERT INTO d.t VALUES (200, 'é', 'b')")
	ask := func(args ...string) []string { return append(args, upstream(t, m)...) }

	for want, args := range map[string][]string{
		"INSERT @1=-56 (200) @2=0xe9 @3=2\n":                            {"events", path},
		`{"@1":{"signed":-56,"unsigned":200},"@2":{"hex":"e9"},"@3":2}`: {"events", "--json", path},
		`INSERT id=200 name="é" e="b"`:                                  ask("events", path),
		"VALUES (200, X'e9', 2);":                                       ask("sql", path),
		"DELETE FROM `d`.`t` WHERE `id`=200 AND":                        ask("sql", "--undo", path),
	} {
		if got := relay(t, args...); !strings.Contains(got, want) {
			t.Errorf("%q: no %q in\n%s", args, want, got)
		}
	}
	refused(t, []string{"sql", path}, "no column names for d.t", "binlog_row_metadata=FULL", "--upstream")

	altered := logOf(t, m, "INSERT INTO d.t VALUES (1, '', 'a')", "ALTER TABLE d.t CHANGE name title VARCHAR(9) CHARSET latin1")
	refused(t, ask("sql", altered), "ALTER TABLE on d.t", "may not be those of the changes before")
	m.Exec(t, "ALTER TABLE d.t MODIFY title VARCHAR(10) CHARSET latin1")
	refused(t, ask("sql", path), "column 2 of d.t is", "VARCHAR(10", "on the server")
	m.Exec(t, "DROP TABLE d.t")
	refused(t, ask("sql", path), "no such table")
}
