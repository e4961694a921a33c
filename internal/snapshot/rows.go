package snapshot

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/encode"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// statementSize is the length at which an INSERT takes no more rows.
const statementSize = 512 << 10

// copyRows writes the rows of a table that the filter keeps, masked.
func (s *snapshot) copyRows(out *bufio.Writer, t *table) error {
	w := rowWriter{out: out, table: t, columns: literal.Columns(&t.Table.Table), row: make([]rows.Value, len(t.Columns))}
	var selected, assigned []string
	for i := range w.columns {
		selected, w.isRead = append(selected, selection(&w.columns[i])), append(w.isRead, t.shape.Reads(i))
		if !t.Generated[i] {
			assigned = append(assigned, w.columns[i].Quoted)
		}
	}
	w.head = fmt.Sprintf("INSERT INTO %s (%s) VALUES\n", literal.Name(s.filter.Rename(t.database), t.name), strings.Join(assigned, ", "))

	err := s.reader.ExecuteSelectStreaming("SELECT "+strings.Join(selected, ", ")+" FROM "+t.source, new(mysql.Result), func(fields []mysql.FieldValue) error {
		for i := range fields {
			s.done += int64(len(fields[i].AsString()))
		}
		s.Terminal.Progress(s.done, max(s.done, s.total))
		return w.add(fields)
	}, keepAsText)
	if err != nil {
		return err
	}
	return w.flush()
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

// keepAsText keeps the client library from parsing numbers.
func keepAsText(result *mysql.Result) error {
	for _, field := range result.Fields {
		field.Type = mysql.MYSQL_TYPE_VAR_STRING
	}
	return nil
}

// rowWriter turns the rows of a result into INSERTs.
type rowWriter struct {
	out     *bufio.Writer
	table   *table
	columns []literal.Column
	isRead  []bool // by the filter, for each column
	head    string

	row     []rows.Value // set where isRead
	stored  []byte       // what row points into
	encoder literal.Encoder
	values  []byte // of the INSERT being gathered
}

func (w *rowWriter) add(fields []mysql.FieldValue) error {
	if kept, err := w.applyFilter(fields); !kept || err != nil {
		return err
	}
	if len(w.values) > 0 {
		w.values = append(w.values, ",\n"...)
	}
	text, separator := append(w.values, '('), "" //nolint:gocritic // it is stored back below
	for i := range w.columns {
		if w.table.Generated[i] {
			continue
		}
		text, separator = append(text, separator...), ", "
		if !w.isRead[i] {
			if copied, ok := w.appendAsSent(text, &w.columns[i], &fields[i]); ok {
				text = copied
				continue
			}
			if err := w.store(i, &fields[i]); err != nil {
				return err
			}
		}
		text = w.encoder.AppendValue(text, &w.columns[i], w.row[i])
	}
	if w.values = append(text, ')'); len(w.values) >= statementSize || len(w.encoder.Preamble) > 0 { //nolint:gocritic // text began as w.values
		return w.flush()
	}
	return nil
}

func (w *rowWriter) applyFilter(fields []mysql.FieldValue) (kept bool, err error) {
	if len(fields) != len(w.row) {
		return false, fmt.Errorf("the server sent %d columns for %d", len(fields), len(w.row))
	}
	w.stored = w.stored[:0]
	for i, isRead := range w.isRead {
		if isRead {
			if err := w.store(i, &fields[i]); err != nil {
				return false, err
			}
		}
	}
	if kept, err = w.table.shape.Match(w.row); kept {
		w.table.shape.Mask(w.row)
	}
	return kept, err
}

// store puts a value into the form that it has in the log.
func (w *rowWriter) store(i int, field *mysql.FieldValue) (err error) {
	if field.Type == mysql.FieldValueTypeNull {
		w.row[i] = rows.Value{State: rows.Null}
		return nil
	}
	c, start := w.columns[i].Column, len(w.stored)
	if w.stored, err = encode.Value(w.stored, c, field.AsString()); err != nil {
		return fmt.Errorf("column %s: %w", c.Name, err)
	}
	w.row[i] = rows.Value{Data: w.stored[start:], State: rows.Present}
	return nil
}

// appendAsSent writes a value without storing it first, if the server would read
// its own text back unchanged.
func (w *rowWriter) appendAsSent(dst []byte, c *literal.Column, field *mysql.FieldValue) (_ []byte, ok bool) {
	switch text := field.AsString(); {
	case field.Type == mysql.FieldValueTypeNull:
		return dst, false
	case c.Type.IsInteger() || c.Type == rows.Decimal:
		return append(dst, text...), true
	case c.Type.IsString():
		return w.encoder.AppendValue(dst, c, rows.Value{Data: text, State: rows.Present}), true
	case c.Type.IsTemporal():
		return append(append(append(dst, '\''), text...), '\''), true
	case c.Type == rows.Double:
		if dst = append(dst, text...); bytes.IndexByte(text, 'e') < 0 { // it would be a DECIMAL, which has no -0
			dst = append(dst, "e0"...)
		}
		return dst, true
	case c.Type == rows.JSON && jsonb.ReadsBack(text):
		return w.encoder.AppendJSONText(dst, text), true
	default:
		return dst, false
	}
}

func (w *rowWriter) flush() error {
	err := w.encoder.Err()
	if err == nil && len(w.values) > 0 {
		_, _ = w.out.Write(w.encoder.Preamble) // the writer keeps its first error
		_, _ = w.out.WriteString(w.head)
		_, err = w.out.Write(append(w.values, ";\n"...))
	}
	w.encoder.Reset()
	w.values = w.values[:0]
	return err
}
