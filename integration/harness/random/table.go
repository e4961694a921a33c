package random

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/integration/harness"
)

// Table is a table that a Source has drawn. Its column n is a small integer by
// which changes pick their rows.
type Table struct {
	source  *Source
	Name    string // quoted, with its database
	Columns []Column
	key     []string
}

// oddNames break careless quoting.
var oddNames = []string{"t", "select", "a b", "back`tick", `dou"ble`, "it's", `sl\ash`, "商品", "a.b", "new\nline", "50%_", "*/;--"}

// Table draws a table of the given number of columns, or if that is 0 with one
// of each type. It has a primary key if keyed is set.
func (s *Source) Table(database string, number, width int, keyed bool) *Table {
	t := &Table{source: s, Name: harness.QuoteName(database) + "." + harness.QuoteName(fmt.Sprint(Pick(s, oddNames...), number))}
	for t.Columns = s.Columns(); len(t.Columns) < width; {
		t.Columns = append(t.Columns, s.Columns()...)
	}
	s.Shuffle(len(t.Columns), func(i, j int) { t.Columns[i], t.Columns[j] = t.Columns[j], t.Columns[i] })
	if width > 0 {
		t.Columns = t.Columns[:width]
	}
	for _, extra := range []Column{
		{Type: "BIGINT AS (n * 3) STORED", Generated: true},
		{Type: "VARCHAR(20) AS (CONCAT('v', n)) VIRTUAL", Generated: true},
		{Type: "TIMESTAMP(6) NULL ON UPDATE CURRENT_TIMESTAMP(6)", Value: func() string { return "'2020-01-01'" }},
	} {
		if s.IntN(3) == 0 {
			t.Columns = slices.Insert(t.Columns, s.IntN(len(t.Columns)+1), extra)
		}
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Name = harness.QuoteName(fmt.Sprint(Pick(s, oddNames...), i)); keyed && c.Keyable && len(t.key) < 3 {
			t.key = append(t.key, c.Name)
		}
	}
	if t.Columns = append(t.Columns, s.picker()); keyed && len(t.key) < 3 {
		t.key = append(t.key, "n")
	}
	return t
}

// TableOf returns a table of just one column besides n.
func (s *Source) TableOf(database string, number int, c Column, keyed bool) *Table {
	c.Name = "c"
	t := &Table{source: s, Name: harness.QuoteName(database) + fmt.Sprint(".t", number), Columns: []Column{c, s.picker()}}
	if keyed && c.Keyable {
		t.key = []string{c.Name}
	}
	return t
}

func (s *Source) picker() Column {
	return Column{Name: "n", Type: "INT", Value: func() string { return fmt.Sprint(s.IntN(7)) }}
}

// Create returns the CREATE TABLE statement.
func (t *Table) Create() string {
	var parts []string
	for _, c := range t.Columns {
		if strings.HasSuffix(c.Type, ")") && strings.HasPrefix(c.Type, "TIMESTAMP") && !strings.Contains(c.Type, "NULL") {
			c.Type += map[bool]string{true: " NOT NULL DEFAULT 0", false: " NULL"}[slices.Contains(t.key, c.Name)]
		}
		parts = append(parts, c.Name+" "+c.Type)
	}
	if t.key != nil {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(t.key, ", ")+")")
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)", t.Name, strings.Join(parts, ", "))
}

func (t *Table) assignable() []Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c Column) bool { return c.Generated })
}

func (t *Table) value(c Column) string {
	if t.source.IntN(6) == 0 && c.Name != "n" && !slices.Contains(t.key, c.Name) {
		return "NULL"
	}
	return c.Value()
}

// Insert returns a statement that adds up to count rows, some of them twice
// where there is no key.
func (t *Table) Insert(count int) string {
	var names, rows []string
	for _, c := range t.assignable() {
		names = append(names, c.Name)
	}
	for len(rows) < count {
		var values []string
		for _, c := range t.assignable() {
			values = append(values, t.value(c))
		}
		rows = append(rows, slices.Repeat([]string{"(" + strings.Join(values, ", ") + ")"}, Pick(t.source, 1, 1, 2))...)
	}
	return fmt.Sprintf("INSERT IGNORE INTO %s (%s) VALUES %s", t.Name, strings.Join(names, ", "), strings.Join(rows, ", "))
}

// Change returns an INSERT, UPDATE or DELETE.
func (t *Table) Change() string {
	s, columns := t.source, t.assignable()
	where := fmt.Sprintf("WHERE n = %d LIMIT %d", s.IntN(7), Pick(s, 1, 1, 100))
	var assignments []string
	switch s.IntN(6) {
	case 0, 1:
		return t.Insert(Pick(s, 1, 4))
	case 2:
		return "DELETE FROM " + t.Name + " " + where
	case 3: // as the server can log in part
		for _, c := range columns {
			if c.Type == "JSON" {
				assignments = append(assignments, fmt.Sprintf("%s = "+Pick(s,
					"JSON_SET(%[1]s, '$.n', %[2]s)", "JSON_REMOVE(JSON_REPLACE(%[1]s, '$.pad', 'q', '$.n', %[2]s), '$.list[0]')",
					"JSON_SET(JSON_REMOVE(%[1]s, '$.x', '$.list[1]'), '$.n', %[2]s)"), c.Name, s.element(0)))
			}
		}
	}
	for _, i := range s.Perm(len(columns))[:min(len(columns), Pick(s, 1, 1, 3, 100))] {
		if c := columns[i]; len(assignments) == 0 || c.Type != "JSON" {
			assignments = append(assignments, c.Name+" = "+t.value(c))
		}
	}
	return fmt.Sprintf("UPDATE IGNORE %s SET %s %s", t.Name, strings.Join(assignments, ", "), where)
}

// Read returns every row in a form that shows any difference in any bit. It
// includes the types inside JSON if jsonTypes is set.
func (t *Table) Read(tb harness.T, session harness.Session, jsonTypes bool) (rows []string) {
	tb.Helper()
	var expressions []string
	for _, c := range t.Columns {
		expression := "HEX(CAST(%s AS BINARY))"
		switch kind, _, _ := strings.Cut(c.Type, "("); {
		case kind == "FLOAT" || kind == "DOUBLE":
			expression = "%s * 1e0"
		case kind == "ENUM":
			expression = "%s + 0"
		case kind == "JSON" && jsonTypes:
			expression = "CONCAT_WS(' ', %[1]s, JSON_TYPE(%[1]s), JSON_TYPE(%[1]s->'$.n'), JSON_TYPE(%[1]s->'$.x'), JSON_TYPE(%[1]s->'$.x[0]'))"
		case kind == "JSON":
			expression = "%s"
		}
		expressions = append(expressions, fmt.Sprintf(expression, c.Name))
	}
	for _, row := range session.Query(tb, "SELECT "+strings.Join(expressions, ", ")+" FROM "+t.Name).Rows {
		rows = append(rows, strings.ReplaceAll(strings.Join(row, "|"), strings.Repeat("p", 100), "…"))
	}
	slices.Sort(rows)
	return rows
}
