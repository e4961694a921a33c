package snapshot

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/filter/where"
	"github.com/mysql-relay/relay/integration/harness"
	"github.com/mysql-relay/relay/integration/harness/random"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/rows"
)

// family is columns that can be compared with each other, and their constants.
type family struct {
	columns   map[string]string
	constants []string // which are also the values of the rows
	unstored  []string
}

// The string columns have collations that compare as the relay says it does.
var families = []family{
	{
		map[string]string{"ti": "TINYINT", "iu": "INT UNSIGNED", "bi": "BIGINT", "bu": "BIGINT UNSIGNED"},
		[]string{"0", "1", "-1", "7", "-7", "10", "127", "-128", "4294967295", "9223372036854775807", "-9223372036854775808", "18446744073709551615"},
		[]string{"6.5", "-0.5", "7.0", "18446744073709551616", "-9223372036854775809", "TRUE"},
	},
	{
		map[string]string{"d1": "DECIMAL(4,2)", "d2": "DECIMAL(30,10)", "du": "DECIMAL(3,3) UNSIGNED", "di": "INT"},
		[]string{"0", "1", "-1", "1.5", "-1.50", "0.999", "99.99", "-99.99", "0.0000000001", "12345678901234567890.5"},
		[]string{"1.504", "-1.496", "99.995", "-100", "0.001"}, // not -0.001: MySQL takes 0.00 for less
	},
	{
		map[string]string{"da": "DATE", "dn": "DATE NOT NULL", "dt": "DATETIME(3) NOT NULL", "ts": "TIMESTAMP NULL"},
		[]string{"'0000-00-00'", "'2024-02-29'", "'2024-03-01'", "'2024-02-29 12:00:00'", "'2024-02-29 12:00:00.5'", "'1999-12-31 23:59:59'"},
		[]string{"'2024-02-29 12:00:00.5001'", "'9999-12-31'", "'1000-01-01'"},
	},
	{map[string]string{"t0": "TIME", "t2": "TIME(2)"}, []string{"'00:00:00'", "'-00:00:00.25'", "'-01:00:00'", "'100:00:00'", "'09:30:00'"}, []string{"'9:30:00.001'"}},
	{
		map[string]string{"vc": "VARCHAR(9) COLLATE utf8mb4_0900_bin", "ch": "CHAR(9) COLLATE utf8mb4_0900_bin", "tx": "TEXT COLLATE utf8mb4_0900_bin",
			"en": "ENUM('b','a','é','') COLLATE utf8mb4_0900_bin"},
		[]string{"''", "'a'", "'A'", "'a '", "'ab'", "'b'", "'é'", `'it''s\\'`, "'🧦'"}, []string{`"z"`},
	},
	{map[string]string{"l1": "VARCHAR(9) COLLATE latin1_bin"}, []string{"'a'", "'A'", "'é'", "'É'"}, nil},
	{map[string]string{"bn": "BINARY(3)"}, []string{"'a'", "X'610000'", "'abc'", "X'000000'", "X'ff'"}, []string{"'abcd'", "X'61000000'", "''"}},
	{map[string]string{"ye": "YEAR"}, []string{"0", "1901", "2024"}, []string{"3000", "100"}},
	{map[string]string{"e2": "ENUM('x','y')"}, []string{"0", "1", "2"}, []string{"3"}},
	{map[string]string{"bt": "BIT(9)"}, []string{"0", "1", "511"}, []string{"512"}},
}

func (f family) names() (names []string) {
	for name := range f.columns {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// mishandledList matches the IN lists for which MySQL disagrees with its own =.
// It wraps numbers round at the ends of BIGINT, and loses a TIME beside a NULL.
var mishandledList = regexp.MustCompile(`1844674407370955161|5809|^[bi]u .*-|^t\d .*NULL`)

func randomCondition(s *random.Source, depth int) string {
	if depth > 0 && s.IntN(3) > 0 {
		return fmt.Sprintf(random.Pick(s, "(%s AND %s)", "(%s OR %s)", "NOT (%s AND %s)", "(NOT %s OR %s)", "%s AND NOT (%s)"),
			randomCondition(s, depth-1), randomCondition(s, depth-1))
	}
	i := random.Pick(s, 0, 1, 2, 4, s.IntN(len(families)), s.IntN(len(families)))
	f := families[i]
	column := func() string { return random.Pick(s, f.names()...) }
	constant := func() string { return random.Pick(s, slices.Concat(f.constants, f.unstored, []string{"NULL"})...) }
	subject, not := column(), random.Pick(s, "", "NOT ")
	if i == 0 && s.IntN(2) == 0 {
		subject += " % " + random.Pick(s, "2", "-3", "0", "10", column())
	}
	operator := random.Pick(s, "=", "<>", "!=", "<", "<=", ">", ">=", "<=>")
	switch s.IntN(7) {
	case 0:
		return fmt.Sprintf("%s IS %sNULL", subject, not)
	case 1:
		list := strings.Join([]string{constant(), constant(), constant()}, ", ")
		if mishandledList.MatchString(subject + " " + list) {
			list = f.constants[0] + ", " + f.constants[1]
		}
		return fmt.Sprintf("%s %sIN (%s)", subject, not, list)
	case 2:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", subject, not, constant(), constant())
	case 3:
		return fmt.Sprintf("%s %s %s", subject, operator, column())
	case 4:
		return fmt.Sprintf("%s %s %s", constant(), operator, subject)
	default:
		return fmt.Sprintf("%s %s %s", subject, operator, constant())
	}
}

// loggedRows returns the one table in a server's log, and the rows inserted into it.
func loggedRows(t *testing.T, m *harness.MySQL) (table *rows.Table, all [][]rows.Value) {
	format := binlog.Format{Checksum: true}
	for _, raw := range harness.ReadEvents(t, m.BinlogPath("binlog.000001")) {
		switch e := binlog.Event(raw); {
		case e.Kind() == binlog.KindTableMap:
			head, err := format.ParseTableMap(e)
			harness.Check(t, err)
			table, err = rows.ParseTable("d", "t", head.Columns)
			harness.Check(t, err)
		case e.Kind().IsRows():
			var event rows.Event
			var w rows.Walker
			harness.Check(t, event.Parse(rows.FormatOf(e.Kind()), format.Body(e)))
			for w.Reset(table, &event); w.Next(); {
				all = append(all, slices.Clone(w.After.Values))
			}
		}
	}
	return table, all
}

// expectedRefusal matches the errors for what MySQL would not compare exactly.
var expectedRefusal = regexp.MustCompile(`digits after the second|a time before|BETWEEN (NULL AND|.* AND NULL)`)

func comparePredicates(t *testing.T, v harness.Version, seed uint64, count int) {
	m, s := harness.StartMySQL(t, v, fullMetadata), random.New(seed, v)
	session := m.Connect(t)
	definitions, values := []string{"id INT"}, make([]string, 60)
	for id := range values {
		values[id] = fmt.Sprint(id)
	}
	for _, f := range families {
		for _, name := range f.names() {
			definitions = append(definitions, name+" "+f.columns[name])
			for id := range values {
				values[id] += ", " + random.Pick(s, append(f.constants, "NULL")...)
			}
		}
	}
	session.Exec(t, "SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00'", "CREATE DATABASE d", "CREATE TABLE d.t ("+strings.Join(definitions, ", ")+")",
		"INSERT INTO d.t VALUES ("+strings.Join(values, "), (")+")")
	table, logged := loggedRows(t, m)

	selective, wrong := 0, 0
	for range count {
		text := randomCondition(s, s.IntN(3))
		expr, err := where.Compile(text)
		var predicate *where.Predicate
		if err == nil {
			predicate, err = expr.Bind(table)
		}
		if err != nil {
			if !expectedRefusal.MatchString(err.Error()) {
				t.Fatalf("%s: %v", text, err)
			}
			continue
		}
		var got []string
		for id, row := range logged {
			if match, _ := predicate.Match(row); match {
				got = append(got, fmt.Sprint(id))
			}
		}
		want := session.Query(t, "SELECT id FROM d.t WHERE "+text+" ORDER BY id").Column(0)
		if !slices.Equal(got, want) {
			if t.Errorf("%s:\n got %v\nwant %v", text, got, want); wrong > 25 {
				return
			}
			wrong++
		}
		if len(want) > 0 && len(want) < len(logged) {
			selective++
		}
	}
	if selective < count/2 {
		t.Errorf("only %d of %d predicates told rows apart", selective, count)
	}
}

func TestPredicatesSelectWhatMySQLDoes(t *testing.T) { comparePredicates(t, harness.MySQL84, 1, 4000) }
