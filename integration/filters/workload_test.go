package filters

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// ruleSet is replicate-* options, as "do_db=a,b ignore_table=a.t".
type ruleSet string

func (r ruleSet) toml() string {
	var text strings.Builder
	for rule := range strings.FieldsSeq(string(r)) {
		key, values, _ := strings.Cut(rule, "=")
		fmt.Fprintf(&text, "%s = ['%s']\n", key, strings.ReplaceAll(values, ",", "', '"))
	}
	return cmp.Or(text.String(), "do_db = []\n")
}

// apply gives a replica the rules as its own, and no others.
func (r ruleSet) apply(t *testing.T, replica *harness.MySQL) {
	var clauses []string
	for key := range strings.FieldsSeq("do_db ignore_db do_table ignore_table wild_do_table wild_ignore_table rewrite_db") {
		_, values, _ := strings.Cut(" "+string(r)+" ", " "+key+"=")
		values, _, _ = strings.Cut(values, " ")
		switch {
		case values == "":
		case key == "rewrite_db":
			values = "(" + strings.NewReplacer(",", "), (", "->", ", ").Replace(values) + ")"
		case strings.HasPrefix(key, "wild"):
			values = "'" + strings.ReplaceAll(values, ",", "', '") + "'"
		}
		clauses = append(clauses, fmt.Sprintf("REPLICATE_%s = (%s)", key, values))
	}
	replica.Exec(t, "CHANGE REPLICATION FILTER "+strings.Join(clauses, ", "))
}

// objects lists all that replication creates, other than rows.
func objects(t *testing.T, m *harness.MySQL) (all []string) {
	const own = " NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
	for _, query := range []string{
		"SELECT schema_name, default_collation_name FROM information_schema.schemata",
		"SELECT table_schema, table_name, table_comment FROM information_schema.tables WHERE table_schema" + own,
		"SELECT table_schema, table_name, column_name, column_type FROM information_schema.columns WHERE table_schema" + own,
		"SELECT table_schema, table_name, index_name FROM information_schema.statistics WHERE table_schema" + own,
		"SELECT routine_schema, routine_name, routine_comment FROM information_schema.routines WHERE routine_schema" + own,
		"SELECT trigger_schema, trigger_name FROM information_schema.triggers",
		"SELECT event_schema, event_name, event_comment FROM information_schema.events",
		"SELECT user, host, max_user_connections FROM mysql.user",
		"SELECT user, db, select_priv, insert_priv FROM mysql.db",
		"SELECT user, db, table_name FROM mysql.tables_priv",
	} {
		for _, row := range m.Query(t, query).Rows {
			all = append(all, fmt.Sprintf("%q", row))
		}
	}
	return all
}

// compareWithNative has one replica filter for itself, and another sit behind the relay.
func compareWithNative(t *testing.T, primary *harness.MySQL, sets []ruleSet, options ...string) {
	filters := map[string]string{}
	for i, rules := range sets {
		filters["u"+strconv.Itoa(i)] = "mode = 'mysql'\n" + rules.toml()
	}
	s := newSite(t, primary, filters)
	native, behind := harness.StartMySQL(t, primary.Version, options...), harness.StartMySQL(t, primary.Version, options...)
	for i, rules := range sets {
		t.Run(string(rules), func(t *testing.T) {
			for _, replica := range []*harness.MySQL{native, behind} {
				replica.Wipe(t)
				if strings.Contains(string(rules), "->store") { // MySQL does not rename CREATE DATABASE
					replica.Exec(t, "SET sql_log_bin = 0", "CREATE DATABASE store")
				}
			}
			rules.apply(t, native)
			native.Follow(t, primary.Repl(), harness.ByPosition)
			behind.Follow(t, s.as("u"+strconv.Itoa(i)), harness.Modes[i%2])
			harness.Check(t, s.outcome(t, native))
			harness.Check(t, s.outcome(t, behind))

			want := native.Contents(t)
			if len(want) == 0 {
				t.Fatal("the rules keep nothing")
			}
			harness.Check(t, want.Diff(behind.Contents(t)))
			wantObjects, gotObjects := objects(t, native), objects(t, behind)
			for _, object := range slices.Concat(wantObjects, gotObjects) {
				if in := slices.Contains(gotObjects, object); in != slices.Contains(wantObjects, object) {
					t.Errorf("%s is on only one replica; behind the relay: %v", object, in)
				}
			}
		})
	}
	s.relay.WaitLog(t, `where mode`, "safe")
}

var singleRules = []ruleSet{"", "do_db=shop", "ignore_db=audit", "wild_do_table=shop.%", "wild_ignore_table=audit.%", "ignore_table=shop.visits"}

// Under these a native replica meets errors, so both are told to pass over them.
// Each keeps a row of every XA transaction, since error 3898 cannot be passed over.
var combinedRules = []ruleSet{
	"rewrite_db=shop->store do_db=store,hr ignore_table=store.visits",
	`do_table=shop.settings,audit.log ignore_table=shop.stock,shop.d3 wild_do_table=shop.%,shop_1.% wild_ignore_table=shop.s%`,
	"ignore_db=hr wild_ignore_table=audit.%,mysql.% rewrite_db=shop->store",
	"do_table=shop.settings,shop.notes,shop.stock,shop.items,shop.h14,audit.h18,mysql.user",
	"rewrite_db=shop->hr,hr->shop wild_ignore_table=%.h1_,%.___",
	"do_db=audit,shop wild_do_table=%.h%,%.items,%.settings,%.notes ignore_table=audit.h14,audit.h16",
}

func TestMySQLModeEqualsNativeReplica(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84)
	primary.RunWorkload(t)
	compareWithNative(t, primary, singleRules)
	compareWithNative(t, primary, combinedRules[:combinedInCI], "--replica-skip-errors=all")
}

func TestSafeModeKeepsTheWorkloadWhole(t *testing.T) {
	t.Parallel()
	audit := []string{"only audit", "before savepoint", "secret in rows query", "424242", "yyyyyyyy", "raw_hits", "stale_ai"}
	cases := map[string]struct {
		rules   ruleSet
		keep    func(harness.TableName) bool
		markers []string
	}{
		"do_db":       {"do_db=shop", inShop, append(audit, "Kofi", "$A$005$")},
		"wild_ignore": {"wild_ignore_table=audit.% ignore_table=shop.visits", func(n harness.TableName) bool { return n.Database != "audit" && n.String() != "`shop`.`visits`" }, audit},
	}
	filters := map[string]string{"renamed": "rewrite_db = ['shop->a store', 'audit->a']"}
	for user, tc := range cases {
		filters[user] = tc.rules.toml()
	}
	s := newSite(t, harness.StartMySQL(t, harness.MySQL84), filters)
	s.primary.RunWorkload(t)
	replica := harness.StartMySQL(t, harness.MySQL84)
	for user, tc := range cases {
		link := s.follow(t, replica, user, harness.ByPosition)
		replica.WaitApplied(t, s.primary)
		s.requireKept(t, replica, tc.keep)
		requireUnsent(t, link, tc.markers...)
	}

	s.follow(t, replica, "renamed", harness.ByPosition)
	harness.Check(t, s.outcome(t, replica))
	harness.Check(t, renamed(s.primary.Contents(t), map[string]string{"shop": "a store", "audit": "a"}).Diff(replica.Contents(t)))
	// The trigger's body has to follow too.
	replica.Exec(t, "INSERT INTO `a store`.orders VALUES (77, 1, 1)")
	if n := replica.Value(t, "SELECT COUNT(*) FROM a.log WHERE what = 'order' AND ref = 77"); n != "1" {
		t.Errorf("the renamed trigger wrote %s rows", n)
	}
}

func renamed(contents harness.Contents, databases map[string]string) harness.Contents {
	result := harness.Contents{}
	for name, rows := range contents {
		name.Database = cmp.Or(databases[name.Database], name.Database)
		result[name] = rows
	}
	return result
}
