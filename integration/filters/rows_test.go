package filters

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

const fullMetadata = "--binlog-row-metadata=FULL"

const predicate = "(tenant IN (7, 9) OR tenant IS NULL AND region = 'eu') AND NOT amount BETWEEN 10.5 AND 20 " +
	"AND (day >= '2024-01-03' OR n % 3 = 1 OR city <> 'Köln')"

const restrictedRules = `mask_key = "a long random key"
rows = [{ table = "shop.orders%", where = "` + predicate + `" }]
masks = [
  { table = "shop.%", column = "email", with = "hash" },
  { table = "shop.orders%", column = "phone", with = "null" },
  { table = "shop.orders%", column = "note", value = "hidden" },
  { table = "shop.orders%", column = "doc", value = '{"a": 0}' },
]`

const emails = 20

// orderTables are one table with a key and one without.
var orderTables = []string{"orders", "orders_keyless"}

// The column state holds the secret marker exactly while a row is outside the predicate.
const setState = "state = IF(" + predicate + ", 'kept', 'SECRET')"

func randomOrders(random *rand.Rand, transactions int) string {
	w := &scriptWriter{Rand: random}
	const columns = `n INT, tenant INT, region ENUM('eu', 'us'), amount DECIMAL(6,2), day DATE, city VARCHAR(9) CHARSET latin1 COLLATE latin1_bin,
		email VARCHAR(60), phone CHAR(20), note TEXT, doc JSON, open JSON, state VARCHAR(9)`
	w.add("CREATE DATABASE shop; USE shop; CREATE TABLE emails (n INT PRIMARY KEY, email VARCHAR(60) UNIQUE)")
	w.add("CREATE TABLE orders (%s, PRIMARY KEY (n), KEY ((LOWER(email)))) PARTITION BY HASH (n) PARTITIONS 2; CREATE TABLE orders_keyless (%[1]s)", columns)
	email := func(n int) string { return fmt.Sprintf("'SECRET%d@example.com'", n) }
	for n := range emails {
		w.add("INSERT emails VALUES (%d, %s)", n, email(n))
	}
	assign := func(column string) string {
		values := map[string][]string{
			"tenant": {"7", "9", "8", "7"}, "region": {"'eu'", "'us'"}, "amount": {"-1", "10.49", "10.5", "20.01", "99"},
			"day": {"'2024-01-02'", "'2024-01-03'"}, "city": {"'Köln'", "'köln'"}, "email": {email(w.IntN(emails)), email(w.IntN(emails))},
			"open":  {`JSON_OBJECT('a b', JSON_ARRAY(1, 2.50, DATE '2024-01-02', NULL, -3e0), 'c', 0, 'long', REPEAT('x', 300))`},
			"phone": {"'SECRET phone'"}, "note": {"REPEAT('SECRET', 500)"}, "doc": {`JSON_OBJECT('a', 'SECRET 0', 'b', REPEAT('SECRET', 50))`},
		}[column]
		return column + " = " + pick(w.Rand, slices.Concat(values, values, values, []string{"NULL"})...)
	}
	all, added := strings.Fields("tenant region amount day city email phone note doc open"), 0
	for i := range transactions {
		table := pick(w.Rand, orderTables...)
		if w.IntN(25) == 0 {
			added++
			w.add("ALTER TABLE %s %s", table, pick(w.Rand, fmt.Sprintf("ADD c%d INT DEFAULT 5 FIRST", added), "MODIFY tenant BIGINT AFTER doc", "MODIFY email VARCHAR(300) FIRST"))
		}
		w.add("SET binlog_transaction_compression = %d, binlog_rows_query_log_events = %d, binlog_row_value_options = '%s'; BEGIN",
			w.IntN(3)/2, w.IntN(2), pick(w.Rand, "", "PARTIAL_JSON"))
		for j := range 1 + w.IntN(4) {
			switch some := fmt.Sprintf("n %% 4 = %d", w.IntN(4)); w.IntN(8) {
			case 0, 1, 2:
				var assignments []string
				for _, column := range all {
					assignments = append(assignments, assign(column))
				}
				w.add("INSERT %s SET n = %d, %s, %s", table, i*5+j, strings.Join(assignments, ", "), setState)
			case 3:
				w.add("DELETE FROM %s WHERE %s ORDER BY n LIMIT 2", table, some)
			case 4:
				w.add("UPDATE %s SET tenant = ELT(1 + (n + %d) %% 3, 7, 8, 9), doc = JSON_REPLACE(doc, '$.a', 'SECRET %d'), open = %s, %s", table, i, i%10,
					pick(w.Rand, `JSON_SET(open, '$.c', n, '$."a b"[last]', TRUE)`, `JSON_REMOVE(open, '$."a b"[1]')`, `JSON_SET(open, '$.d', 'new', '$."a b"[9]', 1)`), setState)
			default:
				w.add("UPDATE %s SET %s, %s WHERE %s", table, assign(pick(w.Rand, all...)), setState, some)
			}
		}
		w.add("COMMIT")
	}
	return w.String()
}

func testRowsAndMasks(t *testing.T, version harness.Version, seed uint64) {
	s := newSite(t, harness.StartMySQL(t, version, fullMetadata), map[string]string{"u": restrictedRules})
	s.primary.Script(t, randomOrders(rand.New(rand.NewPCG(seed, 7)), 100))
	replica := harness.StartMySQL(t, version)
	for _, mode := range harness.Modes {
		link := harness.StartProxy(t, s.relay.Addr())
		link.Record()
		link.SetTamper(cutAtRandom(mode, seed, 40))
		replica.Wipe(t)
		replica.Follow(t, link.Via(s.as("u")), mode)
		harness.Check(t, s.outcome(t, replica))
		requireUnsent(t, link, secret)
		if link.Connections() < 5 {
			t.Errorf("only %d connections", link.Connections())
		}
		for _, table := range orderTables {
			// A hashed email is right if it still joins the same row of emails.
			query := "SELECT n, tenant, region, amount, day, city, state, open, JSON_TYPE(open->'$.\"a b\"[2]'), email IS NULL, (SELECT e.n FROM shop.emails e WHERE e.email = o.email), %s FROM shop." + table + " o WHERE %s ORDER BY n"
			want := s.primary.Query(t, "SET NAMES utf8mb4", fmt.Sprintf(query, `NULL, 'hidden', CAST('{"a": 0}' AS JSON)`, predicate)).Rows
			got := replica.Query(t, "SET NAMES utf8mb4", fmt.Sprintf(query, "phone, note, doc", "TRUE")).Rows
			if len(want) == 0 || fmt.Sprint(len(want)) == s.primary.Value(t, "SELECT COUNT(*) FROM shop."+table) {
				t.Fatalf("the predicate selects all or nothing of %s", table)
			}
			if !slices.EqualFunc(want, got, slices.Equal) {
				t.Errorf("%s by %s:\n got %v\nwant %v", table, mode, got, want)
			}
		}
	}
}

var versionsWithNames = harness.Versions[1:]

func TestRowsAndMasks(t *testing.T) {
	t.Parallel()
	for i, version := range versionsWithNames {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			testRowsAndMasks(t, version, uint64(i))
		})
	}
}

func TestRowsAndMasksFailClosed(t *testing.T) {
	t.Parallel()
	const rules = `mask_key = "key"
rows = [{ table = "shop.t", where = "tenant = 7" }]
masks = [{ table = "shop.t", column = "email", with = "null" }]`
	const insert = "INSERT t VALUES (2, 7, 'SECRET', NULL)"
	s := newSite(t, harness.StartMySQL(t, harness.MySQL84, fullMetadata), map[string]string{"u": rules})
	replica := harness.StartMySQL(t, harness.MySQL84)
	create := []string{
		"SET sql_log_bin = 0", "DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop", "USE shop",
		"CREATE TABLE t (id INT PRIMARY KEY, tenant INT, email VARCHAR(20), doc TEXT)", "CREATE TABLE other (v TEXT)",
	}
	unlogged := func(statement string) string { return "SET sql_log_bin = 0; " + statement + "; SET sql_log_bin = 1; " }
	for script, reason := range map[string]string{
		unlogged("ALTER TABLE t RENAME COLUMN email TO mail") + insert:                                    "no column email",
		unlogged("ALTER TABLE t RENAME COLUMN tenant TO owner") + insert:                                  "tenant",
		unlogged("ALTER TABLE t MODIFY email VARCHAR(20) NOT NULL") + insert:                              "NOT NULL",
		"SET GLOBAL binlog_row_metadata = MINIMAL; " + insert + "; SET GLOBAL binlog_row_metadata = FULL": "binlog_row_metadata",
		"SET binlog_row_image = MINIMAL; UPDATE t SET email = 'SECRET 2'":                                 "binlog_row_image",
		"SET binlog_row_image = NOBLOB; UPDATE t SET tenant = 7":                                          "lacks column doc",
		"ALTER TABLE t RENAME COLUMN tenant TO owner, RENAME COLUMN id TO tenant":                         "which a rows rule uses",
		"SET binlog_format = STATEMENT; " + insert:                                                        "INSERT in statement format uses shop.t",
		"SET binlog_format = STATEMENT; INSERT other SELECT 'x' FROM t WHERE email = 'SECRET'":            "INSERT in statement format uses shop.t",
		"ALTER TABLE t RENAME COLUMN email TO mail; " + insert:                                            "masked column email",
		"ALTER TABLE t ADD mail VARCHAR(20) AS (UPPER(email)); UPDATE t SET tenant = 7":                   "masked column email",
		unlogged("CREATE TABLE T LIKE t") + "INSERT T SET id = 2, email = 'SECRET'":                       "looks meant for shop.T",
		"RENAME TABLE t TO u; INSERT u SET id = 2, email = 'SECRET'":                                      "different rows or masks",
	} {
		t.Run(reason, func(t *testing.T) {
			s.primary.Exec(t, append(create, "INSERT t VALUES (1, 8, 'SECRET', '')")...)
			replica.StopReplica(t)
			replica.Exec(t, create...)
			link := harness.StartProxy(t, s.relay.Addr())
			link.Record()
			replica.FollowFrom(t, link.Via(s.as("u")), s.primary.LogStatus(t).Position)
			s.primary.Exec(t, "INSERT shop.other VALUES ('before')")
			before := s.primary.LogStatus(t).Position
			s.primary.Script(t, "USE shop; "+script)
			if s.requireStop(t, replica.WaitBroken(t), reason); strings.Contains(s.relay.Log(), secret) {
				t.Error("the relay logged a statement's data")
			}
			if at := replica.ReplicaStatus(t).Received(); at != before {
				t.Errorf("the replica has received up to %v, and the transaction starts at %v", at, before)
			}
			requireUnsent(t, link, secret)
		})
	}
}
