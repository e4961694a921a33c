package snapshot

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
	"github.com/mysql-relay/relay/integration/harness/random"
)

const (
	fullMetadata = "--binlog-row-metadata=FULL"
	// marker is in every value that a replica must not get.
	marker = "SECRET"
)

const tenantFilter = `
[users.tenant]
password = "tenant-s3cret"
filter = "tenant"

[filters.tenant]
rewrite_db = ["shop->mine"]
wild_do_table = ["mine.%", "types.%"]
ignore_table = ["mine.audit"]
rows = [{ table = "mine.orders", where = "tenant IN (1, 2) AND placed >= '2024-01-05'" }, { table = "types.%", where = "n <> 3" }]
masks = [
  { table = "mine.orders", column = "email", with = "hash" },
  { table = "mine.orders", column = "card", with = "null" },
  { table = "mine.orders", column = "note", value = "gone" },
  { table = "mine.%s", column = "customer", with = "hash" },
  { table = "mine.orders", column = "born", with = "hash" },
]
mask_key = "a key for the tests, long enough"
`

var shop = []string{
	"CREATE DATABASE shop CHARSET utf8mb4", "CREATE DATABASE other", "USE shop",
	"CREATE TABLE customers (customer INT PRIMARY KEY)",
	`CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, tenant INT, placed DATE, customer BIGINT, email VARCHAR(80) CHARSET latin1 UNIQUE,
		card VARCHAR(30), note TEXT, born DATE, total INT, twice INT AS (total * 2) STORED)`,
	"CREATE TABLE ledger (amount INT)",
	"CREATE TABLE hit (at INT) ENGINE = MyISAM",
	"CREATE TABLE audit (what TEXT)", "INSERT INTO audit VALUES ('" + marker + "')",
	"CREATE TABLE other.t (what TEXT)", "INSERT INTO other.t VALUES ('" + marker + "')",
	"INSERT INTO customers VALUES (1), (200), (70000)",
	"CREATE FUNCTION half(x INT) RETURNS INT DETERMINISTIC RETURN x DIV 2",
	"CREATE PROCEDURE tidy() BEGIN DELETE FROM shop.ledger WHERE amount = 0; SELECT 'é;'; END",
	"CREATE VIEW z_inner AS SELECT id, half(total) AS h FROM orders", "CREATE VIEW a_outer AS SELECT h FROM z_inner",
	"CREATE VIEW hidden AS SELECT * FROM audit", "CREATE VIEW a_hidden AS SELECT * FROM hidden",
	"CREATE TRIGGER shop.booked AFTER INSERT ON shop.orders FOR EACH ROW INSERT INTO ledger VALUES (NEW.total)",
	"CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM ledger",
}

func shopChange(s *random.Source) []string {
	insert := fmt.Sprintf("INSERT INTO shop.orders (tenant, placed, customer, email, card, note, born, total) VALUES "+
		"(%s, '2024-01-%02d', %s, CONCAT('%[4]s é', UUID()), '%[4]s', '%[4]s', '1980-01-01' + INTERVAL %d DAY, %d)",
		random.Pick(s, "1", "2", "3", "NULL"), 1+s.IntN(20), random.Pick(s, "1", "200", "70000"), marker, s.IntN(9000), s.IntN(100))
	some := fmt.Sprintf("WHERE id %% 11 = %d ORDER BY id DESC LIMIT 3", s.IntN(11))
	return random.Pick(s,
		[]string{"BEGIN", insert, "UPDATE shop.orders SET total = total + 1 " + some, "INSERT INTO shop.audit VALUES ('" + marker + "')", "COMMIT"},
		[]string{insert}, []string{"UPDATE shop.orders SET tenant = tenant % 3 + 1 " + some},
		[]string{"DELETE FROM shop.orders " + strings.Replace(some, "LIMIT 3", "LIMIT 1", 1)}, []string{"INSERT INTO shop.hit VALUES (1)"})
}

// load writes until it is stopped. waitFor lets so many more transactions pass.
func load(t *testing.T, primary *harness.MySQL, next ...func() []string) (waitFor func(int64), stop func()) {
	var done atomic.Int64
	var stopped atomic.Bool
	var writers sync.WaitGroup
	for _, next := range next {
		session := primary.Connect(t)
		session.Exec(t, random.Session)
		writers.Go(func() {
			for ; !stopped.Load(); done.Add(1) {
				for _, statement := range next() {
					const deadlock = 1213
					if _, err := session.TryQuery(statement); harness.ErrorCode(err) == deadlock {
						break
					} else if err != nil {
						t.Errorf("%.200s: %v", statement, err)
					}
				}
			}
		})
	}
	stop = func() { stopped.Store(true); writers.Wait() }
	t.Cleanup(stop)
	return func(n int64) {
		n += done.Load()
		harness.WaitTrue(t, "the load to go on", func() bool { return done.Load() >= n })
	}, stop
}

func grant(t *testing.T, m *harness.MySQL, privileges string) {
	m.Exec(t, "SET sql_log_bin = 0", "GRANT "+privileges+" ON *.* TO "+harness.ReplUser)
}

func startRelay(t *testing.T, primary *harness.MySQL, tables string) *harness.Relay {
	relay := harness.NewRelay(t, harness.RelayConfig{Upstream: primary.Addr(), Tables: tables})
	relay.Endpoint = relay.As("tenant", "tenant-s3cret")
	relay.Start(t)
	return relay
}

var coordinate = regexp.MustCompile(`(?m)^-- CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE='(.*)', SOURCE_LOG_POS=(\d+);$`)

func follow(t *testing.T, replica *harness.MySQL, relay *harness.Relay, dump string, mode harness.Mode) {
	replica.Script(t, dump)
	if mode == harness.ByGTID {
		replica.Follow(t, relay.Endpoint, mode)
		return
	}
	match := coordinate.FindStringSubmatch(dump)
	offset, _ := strconv.ParseInt(match[2], 10, 64)
	replica.FollowFrom(t, relay.Endpoint, harness.Position{File: match[1], Offset: offset})
}

func TestSnapshotUnderLoad(t *testing.T) {
	t.Run("8.4", func(t *testing.T) { snapshotUnderLoad(t, harness.MySQL84, 1, harness.Modes...) })
	t.Run("8.0", func(t *testing.T) { snapshotUnderLoad(t, harness.MySQL80, 2, harness.ByGTID) })
	t.Run("9.6", func(t *testing.T) { snapshotUnderLoad(t, harness.MySQL96, 3, harness.ByPosition) })
}

// snapshotUnderLoad seeds replicas while the primary is written to. They must end
// as the primary's own WHERE has it, and as one that followed from the start.
func snapshotUnderLoad(t *testing.T, v harness.Version, seed uint64, modes ...harness.Mode) {
	primary, source := harness.StartMySQL(t, v, fullMetadata), random.New(seed, v)
	primary.Exec(t, append([]string{"SET NAMES utf8mb4", "CREATE DATABASE types"}, shop...)...)
	var tables []*random.Table
	for i := range 3 {
		tables = append(tables, source.Table("types", i, 0, true))
		primary.Exec(t, random.Session, tables[i].Create(), tables[i].Insert(20))
	}
	grant(t, primary, "SELECT, RELOAD, SHOW VIEW, TRIGGER, EVENT")
	relay := startRelay(t, primary, tenantFilter)

	first, second := random.New(seed+100, v), random.New(seed+200, v)
	waitFor, stop := load(t, primary, func() []string { return shopChange(first) }, func() []string { return shopChange(second) },
		func() []string { return []string{random.Pick(source, tables...).Change(), "DO SLEEP(0.005)"} })
	var dumps []string
	for range modes {
		waitFor(150)
		result := harness.Execute(t, relay.Command(t, "snapshot", "--filter", "tenant"))
		if result.ExitCode != 0 || strings.Contains(result.Stdout, marker) || strings.Count(result.Stderr, "is left out: it reads") != 2 {
			t.Fatalf("exit code %d, %d secrets, and %s", result.ExitCode, strings.Count(result.Stdout, marker), result.Stderr)
		}
		dumps = append(dumps, result.Stdout)
	}
	waitFor(150)
	stop()

	// The views that read what is excluded would stop a replica that saw them made.
	replica := harness.StartMySQL(t, v)
	var withheld []string
	for _, row := range primary.Query(t, "SHOW BINLOG EVENTS LIMIT 80").Rows {
		if withheld = append(withheld, row[5]); strings.Contains(row[5], "hidden` AS") {
			replica.Exec(t, withheld[len(withheld)-2], "BEGIN", "COMMIT")
		}
	}
	replica.Follow(t, relay.Endpoint, harness.ByGTID)
	replica.WaitApplied(t, primary)
	shopOf := func(m *harness.MySQL) harness.Contents {
		contents := m.Contents(t)
		for name := range contents {
			if name.Database != "mine" {
				delete(contents, name)
			}
		}
		return contents
	}
	streamed := shopOf(replica)

	for i, mode := range modes {
		replica.Wipe(t)
		follow(t, replica, relay, dumps[i], mode)
		replica.WaitApplied(t, primary)
		if err := streamed.Diff(shopOf(replica)); err != nil {
			t.Errorf("%s: seeded and streamed replicas differ: %v", mode, err)
		}
		for onReplica, onPrimary := range map[string]string{
			"SELECT id, tenant, card, note, twice FROM mine.orders JOIN mine.customers USING (customer) ORDER BY id": "SELECT id, tenant, NULL, 'gone', twice " +
				"FROM shop.orders WHERE tenant IN (1, 2) AND placed >= '2024-01-05' ORDER BY id",
			"SELECT COUNT(*), SUM(amount) FROM mine.ledger": "SELECT COUNT(*), SUM(amount) FROM shop.ledger",
			"SELECT COUNT(*) FROM mine.hit":                 "SELECT COUNT(*) FROM shop.hit",
			"SELECT COUNT(*) > 0 FROM mine.a_outer":         "SELECT 1",
			"SELECT STATUS FROM information_schema.EVENTS":  "SELECT 'DISABLED'",
			"SELECT ROUTINE_DEFINITION FROM information_schema.ROUTINES WHERE ROUTINE_NAME = 'tidy'": "SELECT " +
				"REPLACE(ROUTINE_DEFINITION, 'shop', '`mine`') FROM information_schema.ROUTINES WHERE ROUTINE_NAME = 'tidy'",
			"SELECT TRIGGER_NAME FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = 'mine'": "SELECT 'booked'",
		} {
			if got, want := replica.Query(t, onReplica).Rows, primary.Query(t, onPrimary).Rows; len(want) == 0 || !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("%s: %s:\n got %.500s\nwant %.500s", mode, onReplica, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
		got, want := replica.Connect(t), primary.Connect(t)
		got.Exec(t, random.Session)
		want.Exec(t, random.Session, "BEGIN")
		for _, table := range tables {
			want.Exec(t, "DELETE FROM "+table.Name+" WHERE n = 3")
			if err := (harness.Contents{{}: table.Read(t, want, false)}).Diff(harness.Contents{{}: table.Read(t, got, false)}); err != nil {
				t.Errorf("%s: %s: %v", mode, table.Name, err)
			}
		}
		want.Exec(t, "ROLLBACK")
	}
}

// On 5.7, with name rules alone, and with an account that cannot take the global lock.
func TestSnapshotOfPlainFilter(t *testing.T) {
	primary, replica := harness.StartMySQL(t, harness.MySQL57), harness.StartMySQL(t, harness.MySQL57)
	source := random.New(1, harness.MySQL57)
	table := source.Table("shop", 1, 0, true)
	primary.Exec(t, slices.Concat(shop, []string{random.Session, table.Create(), table.Insert(20)})...)
	for i := range 110 { // more than one query asks about
		primary.Exec(t, fmt.Sprintf("CREATE TABLE shop.n%d (c%[1]d INT ZEROFILL)", i), fmt.Sprintf("INSERT INTO shop.n%d VALUES (%[1]d)", i))
	}
	grant(t, primary, "SELECT, LOCK TABLES")
	relay := startRelay(t, primary, "[users.tenant]\npassword = 'tenant-s3cret'\nfilter = 'tenant'\n[filters.tenant]\ndo_db = ['shop']")

	waitFor, stop := load(t, primary, func() []string { return shopChange(source) })
	waitFor(100)
	result := harness.Execute(t, relay.Command(t, "snapshot", "--filter", "tenant"))
	if result.ExitCode != 0 || !harness.ContainsAll(result.Stderr, "lacks TRIGGER, EVENT", "view `shop`.`a_outer` is left out") {
		t.Fatalf("exit code %d: %s", result.ExitCode, result.Stderr)
	}
	waitFor(100)
	stop()
	follow(t, replica, relay, result.Stdout, harness.ByGTID)
	replica.WaitApplied(t, primary)
	want := primary.Contents(t)
	delete(want, harness.TableName{Database: "other", Table: "t"})
	harness.Check(t, want.Diff(replica.Contents(t)))
}

func TestSnapshotFailsClosed(t *testing.T) {
	primary := harness.StartMySQL(t, harness.MySQL84, fullMetadata)
	primary.Exec(t, "SET NAMES utf8mb4", "CREATE DATABASE d CHARSET utf8mb4",
		"CREATE TABLE d.t (id INT PRIMARY KEY, email VARCHAR(50) NOT NULL, domain VARCHAR(50) AS (SUBSTRING_INDEX(email, '@', -1)), mood ENUM('🙂', 'ok'))",
		"CREATE TABLE d.u (email VARCHAR(50), login VARCHAR(50) DEFAULT (LOWER(email)))",
		"INSERT INTO d.t (id, email, mood) VALUES (1, 'a@"+marker+"', 1), (2, 'b@"+marker+"', 2)")
	relay := harness.NewRelay(t, harness.RelayConfig{Upstream: primary.Addr(), Tables: `
		[filters.renamed]
		masks = [{ table = "d.t", column = "mail", value = "x" }]
		[filters.null]
		masks = [{ table = "d.t", column = "email", with = "null" }]
		[filters.derived]
		masks = [{ table = "d.t", column = "email", value = "x" }]
		[filters.default]
		masks = [{ table = "d.u", column = "email", value = "x" }]
		[filters.misspelt]
		rows = [{ table = "d.t", where = "id = 1" }]
		masks = [{ table = "d.T", column = "email", value = "x" }]
		[filters.nothing]
		do_db = ["e"]
		[filters.sad]
		rows = [{ table = "d.t", where = "mood <> '🙂'" }]`})
	relay.WriteConfig(t)
	refused := func(filter, why string) {
		t.Helper()
		if r := harness.Execute(t, relay.Command(t, "snapshot", "--filter", filter)); r.ExitCode != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, why) {
			t.Errorf("%s: want a refusal with %q, got %+v", filter, why, r)
		}
	}
	refused("sad", "needs SELECT, RELOAD")
	grant(t, primary, "SELECT")
	refused("sad", "needs SELECT, RELOAD")
	grant(t, primary, "RELOAD, XA_RECOVER_ADMIN, BACKUP_ADMIN")
	refused("", "--filter NAME")
	refused("sed", `"sad"`)
	refused("renamed", "no column mail")
	refused("null", "NOT NULL")
	refused("derived", "domain is generated from email")
	refused("default", "login is made of email")
	refused("misspelt", `no table that matches masks for "d.T"`)
	refused("nothing", "no database")
	if dump := harness.Output(t, relay.Command(t, "snapshot", "--filter", "sad")); strings.Contains(dump, "'a@") || !strings.Contains(dump, "'b@") {
		t.Errorf("a label beyond utf8mb3 was misjudged:\n%s", dump)
	}
	primary.Exec(t, "XA START 'x'", "DELETE FROM d.t", "XA END 'x'", "XA PREPARE 'x'")
	refused("sad", "XA transaction stays prepared")
}

// An ALTER of a table that is yet to be dumped either waits, or fails the dump
// before any of its rows.
func TestDDLDuringSnapshot(t *testing.T) {
	primary := harness.StartMySQL(t, harness.MySQL84)
	primary.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.a (b LONGBLOB)", "INSERT INTO d.a VALUES (REPEAT('x', 2000000))",
		"CREATE TABLE d.z (open TEXT, secret TEXT)", "INSERT INTO d.z VALUES ('', '"+marker+"')")
	relay := harness.NewRelay(t, harness.RelayConfig{Upstream: primary.Addr(), Tables: "[filters.d]\nmasks = [{ table = 'd.z', column = 'secret', with = 'null' }]"})
	relay.WriteConfig(t)
	alterMidway := func(alter string) (dump string, dumpErr, alterErr error) {
		cmd := relay.Command(t, "snapshot", "--filter", "d")
		out, err := cmd.StdoutPipe()
		harness.Check(t, err)
		harness.Check(t, cmd.Start())
		_, err = out.Read(make([]byte, 1)) // it now waits, in the first table, for more to be read
		harness.Check(t, err)
		_, alterErr = primary.TryQuery("SET lock_wait_timeout = 1", alter)
		rest, err := io.ReadAll(out)
		harness.Check(t, err)
		return string(rest[max(0, len(rest)-200):]), cmd.Wait(), alterErr
	}

	const swap = "ALTER TABLE d.z RENAME COLUMN open TO secret, RENAME COLUMN secret TO open"
	grant(t, primary, "SELECT, RELOAD")
	if end, dumpErr, alterErr := alterMidway(swap); alterErr != nil || dumpErr == nil || strings.Contains(end, marker) || !strings.HasSuffix(end, "is not whole';\n") {
		t.Errorf("without the backup lock: %v, %v, %s", alterErr, dumpErr, end)
	}
	grant(t, primary, "BACKUP_ADMIN")
	if end, dumpErr, alterErr := alterMidway("ALTER TABLE d.z ADD y INT"); alterErr == nil || dumpErr != nil || !strings.Contains(end, "GTID_PURGED") {
		t.Errorf("with the backup lock: %v, %v, %s", alterErr, dumpErr, end)
	}
}
