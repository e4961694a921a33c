package filters

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// hazardOutcomes says what mode "safe" makes of each case in hazards.sql that
// does not simply work: the relay stops the stream, or the replica reports that
// something kept needs something excluded. None goes wrong in silence.
var hazardOutcomes = map[string]string{
	"H8":  "SQL thread stopped with error 1049",
	"H9":  "SQL thread stopped with error 1049",
	"H10": "SQL thread stopped with error 1824",
	"H11": "INSERT in statement format writes shop.items, which is kept, and reads audit.log",
	"H12": "UPDATE writes both shop.items, which is kept, and audit.log",
	"H13": "SQL thread stopped with error 1146",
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
				broken, want := s.outcome(t, replica), hazardOutcomes[name]
				if (broken == nil) != (want == "") || broken != nil && !strings.Contains(broken.Error(), want) {
					t.Fatalf("got %v, want %q", broken, want)
				}
				if broken != nil {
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
		broken := replica.WaitBroken(t).Error()
		match := regexp.MustCompile(`stopped before (\S+);`).FindStringSubmatch(broken)
		if match == nil || !harness.ContainsAll(broken, "[filters.u]", "skip", "pass", `ignore_table "shop.hidden"`) {
			t.Fatalf("the replica says: %s", broken)
		}
		return match[1]
	}
	primary.Exec(t, "USE shop", "SET binlog_format = STATEMENT", "UPDATE t, hidden SET t.v = 'b', hidden.v = '"+secret+"'")
	skip := fmt.Sprintf("skip = [%q]\n", stoppedAt())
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
