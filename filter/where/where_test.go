package where

import (
	"strings"
	"testing"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/encode"
)

// What is selected is judged against a real server, in integration/snapshot.

func sample(t testing.TB) (*rows.Table, []rows.Value) {
	table := &rows.Table{Database: "d", Name: "t", HasNames: true}
	var row []rows.Value
	for _, c := range []struct {
		name, value string
		typ         rows.Type
	}{{"id", "7", rows.Int}, {"price", "1.5", rows.Decimal}, {"day", "2024-02-29", rows.Date}, {"name", "Ada", rows.VarChar}, {"ratio", "1", rows.Double}, {"year", "2024", rows.Year}} {
		column, _ := rows.NewColumn(c.typ, 9, 2)
		column.Name, column.Collation = c.name, 8
		data, err := encode.Value(nil, &column, []byte(c.value))
		if err != nil {
			t.Fatal(err)
		}
		table.Columns, row = append(table.Columns, column), append(row, rows.Value{Data: data, State: rows.Present})
	}
	return table, row
}

func bind(text string, table *rows.Table) (*Predicate, error) {
	expr, err := Compile(text)
	if err != nil {
		return nil, err
	}
	return expr.Bind(table)
}

var refusals = map[string]string{
	"":                                "syntax error",
	"id = ":                           "syntax error",
	"id = 1; DROP TABLE t":            "not an SQL expression",
	"id = 1, id = 2":                  "join conditions with AND",
	"id":                              "`id` is not supported",
	"t.id = 1":                        "plain column names",
	"name LIKE 'a%'":                  "LIKE 'a%' is not supported",
	"id + 1 = 2":                      "is not supported",
	"id IN (SELECT 1)":                "is not supported",
	"id = 1e3":                        "is not supported",
	"id % 1.5 = 0":                    "is not supported",
	"day > NOW()":                     "NOW() is not supported",
	"name = _latin1'a'":               "is not supported",
	"id = 1 /*T! OR 1 = 1 */":         "version comments",
	"id = " + strings.Repeat("9", 90): "too long",
	"gone = NULL":                     "no column gone",
	"price % 2 = 0":                   "takes integers",
	"id = 'seven'":                    "only with a number",
	"name = 7":                        "only with a string",
	"name = '🧦'":                      "lacks a character",
	"name = id":                       "cannot be compared with id",
	"day = '2023-02-29'":              "valid value",
	"day = 20240229":                  "valid value",
	"ratio > 0":                       "only with IS NULL",
	"year = 24":                       "four digits",
}

func TestRefusals(t *testing.T) {
	table, _ := sample(t)
	for text, want := range refusals {
		if _, err := bind(text, table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

const everyKind = "ID IN ('7', 9) AND MOD(id, 2) = 1 AND price BETWEEN 1 AND 2 AND day = DATE '2024-02-29' AND NOT name <=> 'ada' AND ratio IS NOT NULL"

func TestMatchDoesNotAllocate(t *testing.T) {
	table, row := sample(t)
	p, err := bind(everyKind, table)
	if err != nil {
		t.Fatal(err)
	}
	var match bool
	if n := testing.AllocsPerRun(10, func() { match, _ = p.Match(row) }); n != 0 || !match {
		t.Errorf("%v allocations, match %t", n, match)
	}
	row[3] = rows.Value{}
	if _, err := p.Match(row); err == nil || !strings.Contains(err.Error(), "lacks column name") {
		t.Errorf("an image without a column: %v", err)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(everyKind)
	for text := range refusals {
		f.Add(text)
	}
	table, row := sample(f)
	f.Fuzz(func(t *testing.T, text string) {
		p, err := bind(text, table)
		opposite, err2 := bind("NOT ("+text+"\n)", table)
		if err != nil || err2 != nil {
			return
		}
		a, _ := p.Match(row)
		if b, _ := opposite.Match(row); a && b {
			t.Fatalf("%s and its opposite both hold", text)
		}
	})
}
