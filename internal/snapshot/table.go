package snapshot

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/catalog"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/encode"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// statementSize is the length at which an INSERT takes no more rows.
const statementSize = 512 << 10

// table is a table that the filter keeps.
type table struct {
	objectName
	definition    definition
	source        string // its quoted name on the primary
	size          int64
	transactional bool
	borrowsRows   bool // from other tables, as MERGE and FEDERATED do

	*catalog.Table
	shape *filter.Shape
}

// bind ties the filter's rows and masks to the table, and so finds before any
// output whether they can be enforced.
func (s *snapshot) bind(t *table) (err error) {
	if t.Table, err = catalog.Describe(s.reader, t.database, t.name); err != nil {
		return err
	}
	// The catalog would hide the columns that the account may not read.
	if err := run(s.reader, "SELECT * FROM "+t.source+" LIMIT 0"); err != nil {
		return err
	}
	if s.filter.Restricts(t.database, t.name) {
		if err := s.mendLabels(t); err != nil {
			return err
		}
	}
	if t.shape, err = s.filter.Shape(&t.Table.Table); err != nil {
		return err
	}
	return t.CheckDerived(t.shape.Masks)
}

// mendLabels reads from the rows the ENUM labels that the catalog shows with a
// '?', which may stand for an emoji that a row filter tests.
func (s *snapshot) mendLabels(t *table) error {
	for _, c := range t.Columns {
		if c.Type != rows.Enum || !slices.ContainsFunc(c.Labels, func(label string) bool { return strings.Contains(label, "?") }) {
			continue
		}
		used, err := s.reader.Query(fmt.Sprintf("SELECT DISTINCT CAST(%s AS UNSIGNED), %[1]s FROM %s", literal.Name(c.Name), t.source))
		if err != nil {
			return err
		}
		for _, row := range used {
			if i, _ := strconv.Atoi(row[0]); i > 0 && i <= len(c.Labels) {
				c.Labels[i-1] = row[1]
			}
		}
	}
	return nil
}

// selection returns the expression that gives a column as [encode.Value] takes it.
func selection(c *literal.Column) string {
	switch c.Type {
	case rows.Enum, rows.Set, rows.Bit, rows.Year:
		return "CAST(" + c.Quoted + " AS UNSIGNED)"
	case rows.Float, rows.Double: // or it is printed with too few digits
		return c.Quoted + " * 1e0"
	default:
		return c.Quoted
	}
}

func (s *snapshot) writeTable(out *bufio.Writer, t *table) error {
	if _, err := out.WriteString(t.definition.sql); err != nil || t.borrowsRows {
		return err
	}
	w := rowWriter{out: out, table: t, columns: literal.Columns(&t.Table.Table), row: make([]rows.Value, len(t.Columns))}
	var selected, assigned []string
	for i := range w.columns {
		if selected = append(selected, selection(&w.columns[i])); !t.Generated[i] {
			assigned = append(assigned, w.columns[i].Quoted)
		}
	}
	w.head = fmt.Sprintf("INSERT INTO %s (%s) VALUES\n", literal.Name(s.filter.Rename(t.database), t.name), strings.Join(assigned, ", "))

	var result mysql.Result
	err := s.reader.ExecuteSelectStreaming("SELECT "+strings.Join(selected, ", ")+" FROM "+t.source, &result, func(fields []mysql.FieldValue) error {
		if err := w.decode(fields); err != nil {
			return err
		}
		s.done += int64(len(w.stored))
		s.Terminal.Progress(s.done, max(s.done, s.total))
		return w.add()
	}, nil)
	if err == nil {
		err = w.flush()
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", t.source, err)
	}
	// The SELECT has kept DDL off since it began, but some may have come before it.
	now, err := s.defineTable(t.objectName)
	if err == nil && now != t.definition {
		return fmt.Errorf("table %s: %w", t.source, errRedefined)
	}
	return err
}

// rowWriter writes the rows of one table that the filter keeps, masked.
type rowWriter struct {
	out     *bufio.Writer
	table   *table
	columns []literal.Column
	head    string

	row     []rows.Value
	stored  []byte // what row points into
	encoder literal.Encoder
	values  []byte // of the INSERT being gathered
}

// decode puts a row of a result into the form that it has in the log.
func (w *rowWriter) decode(fields []mysql.FieldValue) (err error) {
	if len(fields) != len(w.row) {
		return fmt.Errorf("the server sent %d columns for %d", len(fields), len(w.row))
	}
	w.stored = w.stored[:0]
	for i := range fields {
		c, field, start := w.columns[i].Column, &fields[i], len(w.stored)
		switch field.Type {
		case mysql.FieldValueTypeNull:
			w.row[i] = rows.Value{State: rows.Null}
			continue
		case mysql.FieldValueTypeSigned, mysql.FieldValueTypeUnsigned:
			w.stored = c.EncodeUint(w.stored, field.AsUint64())
		case mysql.FieldValueTypeFloat:
			w.stored = c.EncodeFloat(w.stored, field.AsFloat64())
		default:
			if w.stored, err = encode.Value(w.stored, c, field.AsString()); err != nil {
				return fmt.Errorf("column %s: %w", c.Name, err)
			}
		}
		w.row[i] = rows.Value{Data: w.stored[start:], State: rows.Present}
	}
	return nil
}

func (w *rowWriter) add() error {
	if kept, err := w.table.shape.Match(w.row); !kept || err != nil {
		return err
	}
	w.table.shape.Mask(w.row)
	if len(w.values) > 0 {
		w.values = append(w.values, ",\n"...)
	}
	w.values = append(w.values, '(')
	separator := ""
	for i, v := range w.row {
		if !w.table.Generated[i] {
			w.values, separator = w.encoder.AppendValue(append(w.values, separator...), &w.columns[i], v), ", "
		}
	}
	if w.values = append(w.values, ')'); len(w.values) >= statementSize || len(w.encoder.Preamble) > 0 {
		return w.flush()
	}
	return nil
}

func (w *rowWriter) flush() error {
	err := w.encoder.Err()
	if err == nil && len(w.values) > 0 {
		_, err = fmt.Fprintf(w.out, "%s%s%s;\n", w.encoder.Preamble, w.head, w.values)
	}
	w.encoder.Reset()
	w.values = w.values[:0]
	return err
}
