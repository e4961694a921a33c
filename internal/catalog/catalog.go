// Package catalog asks a server what its tables look like now, and says it in
// the terms of a TABLE_MAP event.
package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// Querier is a connection whose results are in UTF-8.
type Querier interface {
	Query(statement string) (rows [][]string, err error)
}

// ErrNoTable reports a table that does not exist, or that the account cannot see.
var ErrNoTable = errors.New("the server has no such table, or this account lacks SELECT on it")

// Table is a table as the server has it.
type Table struct {
	rows.Table
	// Generated marks the columns that cannot be assigned. No TABLE_MAP does.
	Generated []bool

	expressions []string // of generated columns and of defaults
}

const columnsQuery = `SELECT c.TABLE_SCHEMA, c.TABLE_NAME, c.COLUMN_NAME, c.DATA_TYPE, c.COLUMN_TYPE, c.IS_NULLABLE, c.COLUMN_KEY, c.EXTRA,
	COALESCE(c.CHARACTER_OCTET_LENGTH, c.NUMERIC_PRECISION), COALESCE(c.NUMERIC_SCALE, c.DATETIME_PRECISION),
	(SELECT ID FROM information_schema.COLLATIONS l WHERE l.COLLATION_NAME = c.COLLATION_NAME)
	/*!50706 , IF(c.EXTRA LIKE 'DEFAULT_GENERATED%%', c.COLUMN_DEFAULT, c.GENERATION_EXPRESSION) */
	FROM information_schema.COLUMNS c WHERE %s ORDER BY c.ORDINAL_POSITION`

// definition is one row of columnsQuery.
type definition struct {
	database, table, name, dataType, fullType, nullable, key, extra string
	length, scale, collation                                        uint64
	expression                                                      string
}

func readDefinition(row []string) definition {
	row = append(row, make([]string, 12)...) // 5.6 has no expressions
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 10, 64) // 0 for NULL
		return n
	}
	return definition{row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], number(row[8]), number(row[9]), number(row[10]), row[11]}
}

// IsAmong returns a condition that finds tables in information_schema. Under some
// collations it also finds those whose names differ in case.
func IsAmong(database string, names []string) string {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = inHex(name)
	}
	return "TABLE_SCHEMA = " + inHex(database) + " AND TABLE_NAME IN (" + strings.Join(list, ", ") + ")"
}

// inHex writes a name so that no sql_mode can misread it.
func inHex(name string) string { return fmt.Sprintf("_utf8 X'%x'", name) }

// Describe returns a table's present shape.
func Describe(server Querier, database, name string) (*Table, error) {
	tables, err := DescribeAll(server, database, []string{name})
	if err != nil {
		return nil, err
	}
	return tables[0], nil
}

// DescribeAll is Describe for several tables, with one query.
func DescribeAll(server Querier, database string, names []string) ([]*Table, error) {
	result, err := server.Query(fmt.Sprintf(columnsQuery, IsAmong(database, names)))
	if err != nil {
		return nil, fmt.Errorf("reading the columns of %s.%s: %w", database, names[0], err)
	}
	tables := make([]*Table, len(names))
	for i, name := range names {
		tables[i] = &Table{Table: rows.Table{Database: database, Name: name, HasNames: true, HasSigns: true}}
	}
	for _, row := range result {
		d := readDefinition(row)
		if i := slices.Index(names, d.table); i >= 0 && d.database == database {
			if err := tables[i].add(d); err != nil {
				return nil, err
			}
		}
	}
	for _, t := range tables {
		if len(t.Columns) == 0 {
			return nil, fmt.Errorf("%v: %w", &t.Table, ErrNoTable)
		}
	}
	return tables, nil
}

func (t *Table) add(d definition) error {
	c, err := d.column()
	if err != nil {
		return fmt.Errorf("column %s of %v: %w", d.name, &t.Table, err)
	}
	if d.key == "PRI" {
		t.Key = append(t.Key, len(t.Columns))
	}
	t.Columns = append(t.Columns, c)
	t.Generated = append(t.Generated, strings.Contains(d.extra, " GENERATED"))
	t.expressions = append(t.expressions, d.expression)
	return nil
}

// CheckDerived fails if the expression or default of a column would give away
// one that is masked, or if a seed and the stream would differ on it. The log
// cannot show what values come from. Omitted columns are among the masked.
func (t *Table) CheckDerived(masked, omitted func(column int) bool) error {
	for i, expression := range t.expressions {
		name := t.Columns[i].Name
		switch {
		case omitted(i) && !t.Generated[i]:
			return fmt.Errorf("table %v: column %s is not generated, so a replica cannot recompute it; give it another mask", &t.Table, name)
		case masked(i) && !omitted(i) && t.Generated[i]:
			return fmt.Errorf(`table %v: column %s is generated, so a replica computes it; mask what it is generated from, and give it with = "recompute"`, &t.Table, name)
		case masked(i):
			continue
		}
		for j, source := range t.Columns {
			if !masked(j) || !strings.Contains(strings.ToLower(expression), strings.ToLower(literal.Name(source.Name))) {
				continue
			}
			if t.Generated[i] {
				return fmt.Errorf(`table %v: column %s is generated from %s, which is masked; give it the mask with = "recompute"`, &t.Table, name, source.Name)
			}
			return fmt.Errorf("table %v: the default of column %s is made of %s, which is masked; mask it too", &t.Table, name, source.Name)
		}
	}
	return nil
}
