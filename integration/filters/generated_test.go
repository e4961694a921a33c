package filters

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

var (
	someDatabases = []string{"a", "ab", "a_"}
	someTables    = []string{"a", "t", "t1", "m"} // m is MyISAM
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// marker is in every value that is written to a table, and in no other.
func marker(table string) string { return "<" + secret + " " + table + ">" }

// randomRules is a rule set, with the test's own reading of what it keeps.
type randomRules struct {
	lists   map[string][]string
	renames map[string]string
}

func newRandomRules(random *rand.Rand) randomRules {
	r := randomRules{lists: map[string][]string{}, renames: map[string]string{}}
	databases := slices.Clone(someDatabases)
	if random.IntN(2) == 0 {
		i := random.IntN(len(databases))
		databases[i] = pick(random, "z", "abc", longName)
		r.renames[someDatabases[i]] = databases[i]
		r.lists["rewrite_db"] = []string{someDatabases[i] + "->" + databases[i]}
	}
	for range 1 + random.IntN(4) {
		key := pick(random, "do_db", "ignore_db", "do_table", "ignore_table", "ignore_table", "wild_do_table", "wild_ignore_table")
		rule := pick(random, databases...)
		switch {
		case strings.HasPrefix(key, "wild"):
			rule = pick(random, rule, rule+"%", "%") + "." + pick(random, "%", "t%", "_", "t_")
		case strings.HasSuffix(key, "table"):
			rule += "." + pick(random, someTables...)
		case slices.Contains(slices.Concat(r.lists["do_db"], r.lists["ignore_db"]), rule):
			continue
		}
		r.lists[key] = append(r.lists[key], rule)
	}
	return r
}

func (r randomRules) toml() string {
	var rules []string
	for key, list := range r.lists {
		rules = append(rules, key+"="+strings.Join(list, ","))
	}
	slices.Sort(rules)
	return ruleSet(strings.Join(rules, " ")).toml()
}

// keeps takes a name after renaming.
func (r randomRules) keeps(name harness.TableName) bool {
	if do := r.lists["do_db"]; len(do) > 0 && !slices.Contains(do, name.Database) || len(do) == 0 && slices.Contains(r.lists["ignore_db"], name.Database) {
		return false
	}
	for _, key := range []string{"do_table", "ignore_table", "wild_do_table", "wild_ignore_table"} {
		for _, rule := range r.lists[key] {
			pattern := regexp.QuoteMeta(rule)
			if strings.HasPrefix(key, "wild") {
				pattern = strings.NewReplacer("%", ".*", "_", ".").Replace(pattern)
			}
			if regexp.MustCompile("^" + pattern + "$").MatchString(name.Database + "." + name.Table) {
				return strings.Contains(key, "do")
			}
		}
	}
	return len(r.lists["do_table"])+len(r.lists["wild_do_table"]) == 0
}

// scriptWriter makes up transactions that no rule set has to stop at.
type scriptWriter struct {
	*rand.Rand
	strings.Builder
	database string // the default one
}

func (w *scriptWriter) add(format string, args ...any) { fmt.Fprintf(w, format+";\n", args...) }

// table returns a table's full name, and one way to write it.
func (w *scriptWriter) table(among []string) (full, spelled string) {
	database, table := pick(w.Rand, someDatabases...), pick(w.Rand, among...)
	if full = database + "." + table; database == w.database {
		return full, pick(w.Rand, table, "`"+table+"`", full)
	}
	return full, pick(w.Rand, full, "`"+database+"` . /* x */ `"+table+"`")
}

func (w *scriptWriter) create(table string) {
	engine := map[bool]string{true: "MyISAM", false: "InnoDB"}[strings.HasSuffix(table, ".m")]
	w.add("CREATE TABLE %s (n INT, v TEXT COMMENT '%s') ENGINE = %s", table, marker(table), engine)
	w.add("INSERT %s (n, v) VALUES (0, '%s'), (1, '%[2]s')", table, marker(table))
}

func (w *scriptWriter) change(among []string, rowFormat bool) {
	full, table := w.table(among)
	otherFull, other := w.table(among)
	switch n := w.IntN(4); w.IntN(6) {
	case 0:
		w.add("SET @v = '%s'", marker(full))
		w.add("INSERT %s (n, v) VALUES (%d, @v)", table, n)
	case 1:
		w.add("INSERT %s (n, v) VALUES (%d, REPEAT('%s', %d)), (0, NULL)", table, n, marker(full), pick(w.Rand, 1, 1, 600, 3000))
	case 2:
		w.add("DELETE FROM %s WHERE n = %d AND v <> '%s'", table, n+1, marker(full))
	case 3, 4:
		if rowFormat && full != otherFull {
			w.add("UPDATE %s x, %s y SET x.v = '%s%d', y.v = '%s%[4]d' WHERE x.n = y.n", table, other, marker(full), w.Uint32(), marker(otherFull))
			return
		}
		fallthrough
	default:
		w.add("UPDATE %s SET v = '%s%d' WHERE n = %d", table, marker(full), w.Uint32(), n)
	}
}

func (w *scriptWriter) transaction(i int) {
	w.database = pick(w.Rand, someDatabases...)
	format := pick(w.Rand, "ROW", "ROW", "STATEMENT")
	w.add("USE %s", w.database)
	w.add("SET binlog_format = %s, binlog_rows_query_log_events = %d, binlog_transaction_compression = %d", format, w.IntN(2), w.IntN(4)/3)
	innoDB := someTables[:len(someTables)-1]
	full, table := w.table(someTables)
	switch xid := strconv.Quote(strconv.Itoa(i)); w.IntN(20) {
	case 0:
		w.add("ALTER TABLE %s ADD c%d INT COMMENT '%s'", table, i, marker(full))
	case 1:
		if otherFull, other := w.table(someTables); otherFull != full {
			w.add("DROP TABLE %s, %s", table, other)
			w.create(full)
			w.create(otherFull)
		}
	case 2:
		w.add(pick(w.Rand, "FLUSH BINARY LOGS", "FLUSH TABLES"))
	case 3, 4:
		w.change(someTables[len(innoDB):], false)
	case 5, 6:
		w.add("XA START %s", xid)
		for range 2 {
			// A replica cannot prepare statements that happen to change nothing (error 3898).
			if full, table := w.table(innoDB); format == "STATEMENT" {
				w.add("INSERT %s (n, v) VALUES (2, '%s')", table, marker(full))
			} else {
				w.change(innoDB, true)
			}
		}
		w.add("XA END %s; XA PREPARE %[1]s; XA %s %[1]s", xid, pick(w.Rand, "COMMIT", "ROLLBACK"))
	default:
		w.add("BEGIN")
		for range 1 + w.IntN(4) {
			if w.change(innoDB, format == "ROW"); w.IntN(5) == 0 {
				w.add("SAVEPOINT s")
			}
		}
		w.add("COMMIT")
	}
}

func randomScript(random *rand.Rand, transactions int) string {
	w := &scriptWriter{Rand: random}
	for _, database := range someDatabases {
		w.add("CREATE DATABASE %s", database)
		for _, table := range someTables {
			w.create(database + "." + table)
		}
	}
	for i := range transactions {
		w.transaction(i)
	}
	return w.String()
}

func TestGeneratedRulesAndTransactions(t *testing.T) {
	t.Parallel()
	seeds, sets := uint64(1), 8
	if long {
		seeds, sets = 8, 12
	}
	primary, replica := harness.StartMySQL(t, harness.MySQL84), harness.StartMySQL(t, harness.MySQL84)
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 3))
		rules, filters := make([]randomRules, sets), map[string]string{}
		for i := range rules {
			rules[i] = newRandomRules(random)
			filters["u"+strconv.Itoa(i)] = rules[i].toml()
		}
		primary.Wipe(t)
		s := newSite(t, primary, filters)
		primary.Script(t, randomScript(random, 150))
		for i, r := range rules {
			t.Run(fmt.Sprintf("seed %d: %s", seed, r.toml()), func(t *testing.T) {
				link := s.follow(t, replica, "u"+strconv.Itoa(i), harness.Modes[i%2])
				harness.Check(t, s.outcome(t, replica))
				want, hidden := harness.Contents{}, []string{}
				for name, rows := range primary.Contents(t) {
					for sent := range renamed(harness.Contents{name: nil}, r.renames) {
						if r.keeps(sent) {
							want[sent] = rows
						} else {
							hidden = append(hidden, marker(name.Database+"."+name.Table))
						}
					}
				}
				harness.Check(t, want.Diff(replica.Contents(t)))
				requireUnsent(t, link, hidden...)
			})
		}
	}
}
