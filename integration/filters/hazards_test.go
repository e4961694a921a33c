package filters

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// hazardOutcomes says why mode "safe" stops at each case in hazards.sql that does
// not simply work. None goes wrong in silence, and none reaches the applier.
var hazardOutcomes = map[string]string{
	"H8":  "CREATE TABLE makes shop.h8, which is kept, depend on audit.log",
	"H9":  "CREATE VIEW makes shop.h9, which is kept, depend on audit.log",
	"H10": "CREATE TABLE makes shop.h10, which is kept, depend on shop.visits",
	"H11": "INSERT in statement format writes shop.items, which is kept, and reads audit.log",
	"H12": "UPDATE writes both shop.items, which is kept, and audit.log",
	"H13": "writes shop.h13, which is kept, and through a trigger, view or function uses database audit",
	"H15": "RENAME TABLE writes both shop.h15, which is kept, and audit.h15",
	"H16": "RENAME TABLE writes both shop.h16, which is kept, and audit.h16",
	"H18": "EXCHANGE PARTITION writes both shop.h18, which is kept, and audit.h18",
	"H22": "INSERT in statement format writes shop.items, which is kept, and reads audit.h22",
}

func TestHazardsInSafeMode(t *testing.T) {
	t.Parallel()
	parts := regexp.MustCompile(`(?m)^-- H\d+ `).Split(harness.HazardsSQL, -1)
	if len(parts) != 1+22 {
		t.Fatalf("hazards.sql has %d cases", len(parts)-1)
	}
	sets := []ruleSet{"wild_ignore_table=audit.%", "do_db=shop", "ignore_db=audit", "wild_do_table=shop.%"}
	if !long {
		sets = sets[:2]
	}
	primary, replica := harness.StartMySQL(t, harness.MySQL84), harness.StartMySQL(t, harness.MySQL84)
	for _, rules := range sets {
		primary.Wipe(t)
		s := newSite(t, primary, map[string]string{"u": (rules + " ignore_table=shop.visits").toml()})
		primary.Script(t, parts[0])
		s.follow(t, replica, "u", harness.ByPosition)
		for i, script := range parts[1:] {
			name := fmt.Sprintf("H%d", i+1)
			t.Run(string(rules)+"/"+name, func(t *testing.T) {
				primary.Script(t, "-- "+script)
				if broken, want := s.outcome(t, replica), hazardOutcomes[name]; want == "" {
					harness.Check(t, broken)
				} else {
					s.requireStop(t, broken, want)
					undoHazard(t, s, replica)
				}
				s.requireKept(t, replica, func(n harness.TableName) bool { return inShop(n) && n.Table != "visits" })
			})
		}
	}
}

// undoHazard takes the replica past the case, and makes the kept tables equal again.
func undoHazard(t *testing.T, s *site, replica *harness.MySQL) {
	replica.FollowFrom(t, s.as("u"), s.primary.LogStatus(t).Position)
	s.primary.Exec(t, "USE shop", "DROP VIEW IF EXISTS h9", "DROP TABLE IF EXISTS h8, h10, h13, h15, h16, h18",
		"TRUNCATE items", "INSERT INTO items VALUES (1, 1)")
	harness.Check(t, s.outcome(t, replica))
}

func TestOperatorPassesOrSkipsAStop(t *testing.T) {
	t.Parallel()
	const rules = "ignore_table = ['shop.hidden']\n"
	primary, replica := harness.StartMySQL(t, harness.MySQL84), harness.StartMySQL(t, harness.MySQL84)
	s := newSite(t, primary, map[string]string{"u": rules})
	primary.Exec(t, "CREATE DATABASE shop", "USE shop", "CREATE TABLE t (v TEXT)", "CREATE TABLE hidden (v TEXT)", "INSERT t VALUES ('a')", "INSERT hidden VALUES ('a')")
	link := s.follow(t, replica, "u", harness.ByGTID)

	stoppedAt := func() string {
		return s.requireStop(t, replica.WaitBroken(t), "[filters.u]", "skip", "pass", `ignore_table \"shop.hidden\"`)
	}
	primary.Exec(t, "USE shop", "SET binlog_format = STATEMENT", "UPDATE t, hidden SET t.v = 'b', hidden.v = '"+secret+"'")
	skip := fmt.Sprintf("skip = [%q]\n", stoppedAt())
	_, err := s.as("u").TryQuery("SHOW BINLOG EVENTS IN '" + primary.LogStatus(t).File + "'")
	if err == nil || !strings.Contains(err.Error(), "writes both shop.t, which is kept, and <hidden>, which ignore_table excludes") {
		t.Errorf("SHOW BINLOG EVENTS gives %v", err)
	}
	s.setFilter(t, rules+skip)
	replica.StartReplica(t)
	replica.WaitApplied(t, primary)

	primary.Exec(t, "DROP TABLE shop.hidden", "RENAME TABLE shop.t TO shop.hidden")
	s.setFilter(t, rules+skip+fmt.Sprintf("pass = [%q]", stoppedAt()))
	replica.StartReplica(t)
	replica.WaitApplied(t, primary)
	if v := replica.Value(t, "SELECT v FROM shop.hidden"); v != "a" {
		t.Errorf("the renamed table holds %q", v)
	}
	requireUnsent(t, link, secret)
	if strings.Contains(s.relay.Log(), secret) {
		t.Error("the relay logged a statement's data")
	}
}

// A trigger runs with its statement or not at all, so in statement format one
// that crosses the filter would lose or leak rows in silence.
func TestStatementsThatCrossTheFilterUnseen(t *testing.T) {
	t.Parallel()
	versions := []harness.Version{harness.MySQL84}
	if long {
		versions = harness.Versions
	}
	for _, version := range versions {
		t.Run(string(version), func(t *testing.T) {
			s := newSite(t, harness.StartMySQL(t, version), map[string]string{
				"u": "ignore_db = ['audit']", "masked": "masks = [{ table = 'shop.t', column = 'n', with = 'null' }]",
			})
			s.primary.Exec(t, "SET sql_log_bin = 0", "CREATE DATABASE shop", "CREATE DATABASE audit",
				"CREATE TABLE shop.t (n INT)", "CREATE TABLE audit.t (n INT)", "CREATE TABLE audit.plain (n INT)",
				"CREATE TRIGGER audit.g AFTER INSERT ON audit.t FOR EACH ROW INSERT shop.t VALUES (NEW.n)",
				"CREATE VIEW shop.v AS SELECT * FROM audit.plain",
				"CREATE FUNCTION shop.f() RETURNS INT DETERMINISTIC BEGIN INSERT audit.plain VALUES (1); RETURN 1; END")
			for _, tc := range []struct{ user, statement, reason string }{
				{"u", "INSERT shop.t VALUES (1)", ""},
				{"u", "INSERT audit.plain VALUES (1)", ""},
				{"u", "INSERT audit.t VALUES (1)", "writes audit.t, which is excluded, and through a trigger, view or function uses database shop"},
				{"u", "INSERT shop.v VALUES (1)", "writes shop.v, which is kept, and through"},
				{"u", "SELECT shop.f()", "writes shop.f, which is kept, and through"},
				{"masked", "INSERT audit.t VALUES (1)", "uses database shop, where rows or masks apply"},
			} {
				for _, database := range []string{"shop", "audit"} {
					from := s.primary.LogStatus(t).Position
					s.primary.Exec(t, "USE "+database, "SET binlog_format = STATEMENT", tc.statement)
					if err := s.drain(t, tc.user, from); tc.reason == "" {
						harness.Check(t, err)
					} else {
						s.requireStop(t, err, tc.reason)
					}
				}
			}
		})
	}
}

func TestRewriteDBLeavesAliasesAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.StartMySQL(t, harness.MySQL84), map[string]string{"u": "rewrite_db = ['shop->store']"})
	s.primary.Script(t, `CREATE DATABASE shop; USE shop; SET binlog_format = STATEMENT;
		CREATE TABLE shop.t (id INT PRIMARY KEY, n INT); CREATE TABLE shop.shop (id INT, CHECK (shop.id > 0));
		INSERT shop.t VALUES (1, 1), (2, 2), (3, 3); INSERT shop.shop VALUES (3);
		UPDATE shop.t JOIN (SELECT 1 AS id, 10 AS m) shop USING (id) SET n = shop.m;
		UPDATE shop.t JOIN (SELECT 2 AS id, 20 AS m) shop USING (id) SET n = shop.m;
		INSERT shop.t VALUES (1, 5) AS shop ON DUPLICATE KEY UPDATE n = t.n + shop.n;
		INSERT shop.t SELECT shop.* FROM JSON_TABLE('[4]', '$[*]' COLUMNS (a INT PATH '$', b INT PATH '$')) shop;
		DELETE FROM shop.* USING shop.t shop JOIN shop.shop s USING (id);
		CREATE VIEW shop.v AS SELECT shop.n FROM (SELECT n FROM shop.t) shop;`)
	replica := harness.StartMySQL(t, harness.MySQL84)
	s.follow(t, replica, "u", harness.ByGTID)
	harness.Check(t, s.outcome(t, replica))
	const query = "SELECT GROUP_CONCAT(n ORDER BY n) FROM %s.v"
	if got, want := replica.Value(t, fmt.Sprintf(query, "store")), s.primary.Value(t, fmt.Sprintf(query, "shop")); got != want {
		t.Errorf("the replica has %s, and the primary %s", got, want)
	}
}
