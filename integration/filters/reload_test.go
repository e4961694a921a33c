package filters

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

const (
	withoutA = "ignore_table = ['shop.a']"
	withoutB = "ignore_table = ['shop.b']"
	growing  = withoutA + "\nrewrite_db = ['grow->" + longName + "']"
)

// newShop empties the servers and gives the user "u" a filter, or none. All
// tables exist on the replica, and none has a key.
func newShop(t *testing.T, primary, replica *harness.MySQL, rules string, mode harness.Mode) (*site, *harness.Proxy) {
	primary.Wipe(t)
	s := newSite(t, primary, map[string]string{"u": rules})
	tables := []string{"SET sql_log_bin = 0"}
	for _, database := range []string{"shop", "grow", longName} {
		tables = append(tables, "CREATE DATABASE "+database, "USE "+database,
			"CREATE TABLE a (n INT)", "CREATE TABLE b (n INT)", "CREATE TABLE m (n INT) ENGINE = MyISAM")
	}
	primary.Exec(t, tables...)
	link := harness.StartProxy(t, s.relay.Addr())
	replica.Wipe(t)
	replica.Exec(t, tables...)
	replica.Follow(t, link.Via(s.as("u")), mode)
	return s, link
}

func requireCounts(t *testing.T, replica *harness.MySQL, want string) {
	t.Helper()
	if got := replica.Value(t, "SELECT CONCAT('a=', (SELECT COUNT(*) FROM shop.a), ' b=', (SELECT COUNT(*) FROM shop.b))"); got != want {
		t.Fatalf("the replica has %s rows, want %s", got, want)
	}
}

// stopInside runs a transaction, and stops the replica's receiver after its
// first rows, or else before its COMMIT.
func stopInside(t *testing.T, s *site, replica *harness.MySQL, link *harness.Proxy, statements ...string) {
	t.Helper()
	harness.Check(t, s.outcome(t, replica))
	replica.Exec(t, replica.Spell("STOP REPLICA IO_THREAD"))
	start := s.primary.LogStatus(t).Position
	s.primary.Exec(t, statements...)
	c, rows := newCutter(harness.ByPosition, 0), 0
	c.chooses = func(e harness.Event, _ int) bool {
		if e.Type() == replication.WRITE_ROWS_EVENTv2 {
			rows++
			return false
		}
		return rows > 0 || bytes.Contains(e, []byte("COMMIT"))
	}
	cut := make(chan struct{})
	link.SetTamper(func(connection int, offset int64, chunk []byte) int {
		select {
		case <-cut:
			return 0
		default:
		}
		keep := c.tamper(connection, offset, chunk)
		if keep < len(chunk) {
			close(cut)
		}
		return keep
	})
	replica.StartReplica(t)
	<-cut
	harness.WaitTrue(t, "the replica to notice the cut", func() bool { return replica.ReplicaStatus(t)["Replica_IO_Running"] == "Connecting" })
	replica.Exec(t, replica.Spell("STOP REPLICA IO_THREAD"))
	if link.SetTamper(nil); replica.ReplicaStatus(t).Received() == start {
		t.Fatal("the replica has nothing of the transaction")
	}
}

var bothTables = []string{"USE shop", "BEGIN", "INSERT a VALUES (1)", "INSERT b VALUES (1)", "INSERT a VALUES (2)", "INSERT b VALUES (2)", "COMMIT"}

func testFilterChangesInsideTransaction(t *testing.T, primary, replica *harness.MySQL) {
	for name, tc := range map[string]struct{ before, after, want string }{
		"changed": {withoutA, withoutB, "a=2 b=0"},
		"added":   {"", withoutA, "a=0 b=2"},
		"removed": {withoutA, "", "a=2 b=2"},
		"alias":   {growing, withoutB, "a=2 b=0"},
		"same":    {growing, growing, "a=0 b=2"},
	} {
		t.Run(name, func(t *testing.T) {
			s, link := newShop(t, primary, replica, tc.before, harness.ByPosition)
			statements := bothTables
			if tc.before == growing {
				statements = slices.Insert(slices.Clone(bothTables), 6, slices.Repeat([]string{"INSERT grow.b VALUES (1)"}, 6)...)
			}
			stopInside(t, s, replica, link, statements...)
			s.relay.Stop(t)
			s.filters["u"] = tc.after
			s.relay.Config.Tables = s.tables()
			s.relay.Start(t)
			replica.StartReplica(t)
			harness.Check(t, s.outcome(t, replica))
			requireCounts(t, replica, tc.want)
			if rolledBack := strings.Contains(s.relay.Log(), "rolled back"); rolledBack != (tc.before != tc.after) {
				t.Errorf("rolled back: %v", rolledBack)
			}
		})
	}
	t.Run("an emptied statement is now kept", func(t *testing.T) {
		s, link := newShop(t, primary, replica, withoutA, harness.ByPosition)
		stopInside(t, s, replica, link, "ALTER TABLE shop.a ADD m INT")
		s.setFilter(t, withoutB)
		replica.StartReplica(t)
		harness.Check(t, s.outcome(t, replica))
		replica.Query(t, "SELECT m FROM shop.a")
	})
}

func TestReloads(t *testing.T) {
	t.Parallel()
	primary, replica := harness.StartMySQL(t, harness.MySQL84), harness.StartMySQL(t, harness.MySQL84)
	testFilterChangesInsideTransaction(t, primary, replica)

	t.Run("what cannot be rolled back is refused", func(t *testing.T) {
		s, link := newShop(t, primary, replica, withoutA, harness.ByPosition)
		start := primary.LogStatus(t).Position
		stopInside(t, s, replica, link, "INSERT shop.m VALUES (1)")
		s.setFilter(t, withoutB)
		replica.StartReplica(t)
		if broken := replica.WaitBroken(t).Error(); !harness.ContainsAll(broken, "another filter", fmt.Sprint("SOURCE_LOG_POS = ", start.Offset)) {
			t.Fatal(broken)
		}
		s.setFilter(t, withoutA)
		replica.StartReplica(t)
		harness.Check(t, s.outcome(t, replica))
		if n := replica.Value(t, "SELECT COUNT(*) FROM shop.m"); n != "1" {
			t.Errorf("under its old filter again, the replica has %s rows", n)
		}
	})

	t.Run("a running stream switches between transactions", func(t *testing.T) {
		s, _ := newShop(t, primary, replica, "", harness.ByPosition)
		for _, step := range []struct{ rules, want string }{{"", "a=2 b=2"}, {withoutA, "a=2 b=4"}, {withoutB, "a=4 b=4"}, {"", "a=6 b=6"}} {
			s.setFilter(t, step.rules)
			primary.Exec(t, bothTables...)
			harness.Check(t, s.outcome(t, replica))
			requireCounts(t, replica, step.want)
		}
		if n := strings.Count(s.relay.Log(), "dump started"); n != 1 {
			t.Errorf("the replica connected %d times", n)
		}
	})

	t.Run("reloads and cuts together never mix two filters", func(t *testing.T) {
		s, link := newShop(t, primary, replica, withoutA, harness.ByPosition)
		link.SetTamper(cutAtRandom(harness.ByPosition, 1, 15))
		const rounds, batch = 12, 15
		for round := range rounds {
			var script strings.Builder
			for n := round * batch; n < (round+1)*batch; n++ {
				fmt.Fprintf(&script, "BEGIN; INSERT a VALUES (%d); INSERT b VALUES (%[1]d); INSERT a VALUES (%[1]d); INSERT b VALUES (%[1]d); COMMIT;", n)
			}
			primary.Script(t, "USE shop;"+script.String())
			s.setFilter(t, []string{withoutB, "", withoutA}[round%3])
		}
		harness.Check(t, s.outcome(t, replica))
		whole := replica.Value(t, `SELECT COUNT(*) FROM (SELECT n FROM (SELECT n, 1 AS weight FROM shop.a UNION ALL SELECT n, 100 FROM shop.b) x
			GROUP BY n HAVING SUM(weight) IN (2, 200, 202)) y`)
		if t.Logf("%d rollbacks", strings.Count(s.relay.Log(), "rolled back")); whole != fmt.Sprint(rounds*batch) {
			t.Errorf("%s of %d transactions arrived whole under one filter", whole, rounds*batch)
		}
	})

	t.Run("an event larger than a packet is rewritten", func(t *testing.T) {
		s, _ := newShop(t, primary, replica, withoutA, harness.ByPosition)
		primary.Exec(t, "USE shop", "ALTER TABLE b ADD v LONGBLOB", "INSERT a VALUES (1)", "INSERT b (n) VALUES (1)",
			"UPDATE b, a SET b.v = REPEAT('x', 17 << 20), a.n = 2", "INSERT b (n) VALUES (2)")
		harness.Check(t, s.outcome(t, replica))
		if got := replica.Value(t, "SELECT CONCAT(COUNT(*), ' ', MAX(LENGTH(v)) >> 20) FROM shop.b"); got != "2 17" {
			t.Errorf("rows and megabytes: %s", got)
		}
	})

	t.Run("a bad file changes nothing, and a removed user is disconnected", func(t *testing.T) {
		s, _ := newShop(t, primary, replica, withoutA, harness.ByGTID)
		s.filters["u"] = "ignore_table = ['b']"
		s.reload(t, "the old one stays")
		primary.Exec(t, bothTables...)
		replica.WaitApplied(t, primary)
		delete(s.filters, "u")
		s.reload(t, "reloaded the configuration")
		primary.Exec(t, bothTables...)
		harness.WaitTrue(t, "access to be denied", func() bool { return replica.ReplicaStatus(t)["Last_IO_Errno"] == "1045" })
		requireCounts(t, replica, "a=0 b=2")
	})

	for _, mode := range harness.Modes {
		t.Run("XA halves across files and a restart, by "+string(mode), func(t *testing.T) {
			s, _ := newShop(t, primary, replica, withoutA, mode)
			for _, table := range []string{"a", "b"} {
				xid := " '" + table + "'"
				primary.Exec(t, "XA START"+xid, "INSERT shop."+table+" VALUES (1)", "XA END"+xid, "XA PREPARE"+xid)
				primary.Rotate(t)
			}
			replica.WaitApplied(t, primary)
			s.relay.Kill()
			primary.Exec(t, "XA COMMIT 'a'", "XA COMMIT 'b'")
			s.relay.Start(t)
			replica.WaitApplied(t, primary)
			requireCounts(t, replica, "a=0 b=1")
		})

		t.Run("only excluded traffic still moves a replica, by "+string(mode), func(t *testing.T) {
			s, _ := newShop(t, primary, replica, withoutA, mode)
			primary.Exec(t, "INSERT shop.a VALUES (1)", "ALTER TABLE shop.a ADD m INT",
				"CREATE TRIGGER shop.g BEFORE INSERT ON shop.a FOR EACH ROW SET NEW.m = 1", "DROP TRIGGER shop.g", "CREATE TABLE shop._a_gho LIKE shop.a",
				"INSERT shop._a_gho SELECT * FROM shop.a", "RENAME TABLE shop.a TO shop._a_del, shop._a_gho TO shop.a", "DROP TABLE shop._a_del")
			harness.Check(t, s.outcome(t, replica))
			harness.Check(t, replica.Executed(t, primary.LogStatus(t).GTIDs))
			requireCounts(t, replica, "a=0 b=0")
		})
	}

	t.Run("a relay cannot mirror a filtered stream", func(t *testing.T) {
		s, _ := newShop(t, primary, replica, withoutA, harness.ByGTID)
		harness.StartRelay(t, harness.RelayConfig{Upstream: s.relay.Addr(), User: "u", Password: password}).WaitLog(t, "has a filter")
	})
}

// A filter that is added while a plain stream stands inside a transaction must
// wait for the end of that transaction.
func TestFilterAddedToAStalledStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.StartMySQL(t, harness.MySQL84), map[string]string{"u": ""})
	large := "INSERT a WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT REPEAT('x', 60000) FROM n"
	s.primary.Exec(t, "CREATE DATABASE shop", "USE shop", "CREATE TABLE a (v TEXT)", large, "INSERT a VALUES ('later')")
	s.relay.WaitStored(t, s.primary)
	stream := s.as("u").Dump(t, harness.DumpRequest{})
	stream.Until(t, replication.WRITE_ROWS_EVENTv2)
	s.setFilter(t, withoutA)
	events, err := stream.All()
	harness.Check(t, err)
	rows, commits := 1, 0
	for _, e := range events {
		switch e.Type() {
		case replication.WRITE_ROWS_EVENTv2:
			rows++
		case replication.XID_EVENT:
			commits++
		}
	}
	if rows != 500 || commits != 2 {
		t.Errorf("got %d rows events and %d commits, want the first transaction whole and the second empty", rows, commits)
	}
}
