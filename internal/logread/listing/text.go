package listing

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
)

// indent starts every line that belongs to the event above it.
const indent = "\n    "

// printable quotes a name that could be misread, or could steer a terminal.
func printable(name string) string {
	misleads := func(r rune) bool { return r == ' ' || r == '"' || r == ',' || r == '=' || !strconv.IsPrint(r) }
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, misleads) {
		return strconv.Quote(name)
	}
	return name
}

func tableName(database, name string) string { return printable(database) + "." + printable(name) }

func (p *Printer) textTable(t *logread.Table) *table {
	return &table{tableName(t.Database, t.Name), p.values.columnsOf(t, func(name string) string { return " " + printable(name) + "=" })}
}

func (p *Printer) appendText(e *logread.Entry) error {
	b := append(p.buffer, p.file.Of(e.Position.File, printable)...) //nolint:gocritic // it is stored back below
	b = rows.AppendUint(append(b, ':'), uint64(e.Position.Offset))
	b = rows.AppendUint(append(b, '-'), uint64(e.End))
	b = append(append(b, "  "...), p.stamp.Of(e.Event.Timestamp(), logread.LocalTime)...)
	b = append(append(b, "  "...), e.Event.Kind().String()...)
	var err error
	switch {
	case e.Table != nil:
		t := p.table(e.Table)
		if b = append(append(b, "  "...), t.heading...); e.Event.Kind().IsRows() {
			b, err = p.appendTextRows(b, t, e)
		}
	case e.Event.Kind().IsGTID():
		if id := e.Transaction.GTID; !id.IsZero() {
			b = logread.AppendGTID(append(b, "  "...), id, &p.gtidOrigin)
		}
	default:
		b, err = p.appendTextDetail(b, e)
	}
	p.buffer = append(b, '\n') //nolint:gocritic // b began as p.buffer
	return err
}

func (p *Printer) appendTextDetail(b []byte, e *logread.Entry) ([]byte, error) {
	if _, value, err := p.detail(e); len(value) > 0 || err != nil {
		return appendLines(append(b, "  "...), value), err
	}
	text, _, err := p.statementOf(e)
	if e.IsStatement() && len(e.Query.Database) > 0 {
		b = append(append(append(b, "  ["...), p.database.Of(e.Database(), printable)...), ']')
	}
	if len(text) > 0 {
		b = appendLines(append(b, "  "...), text)
	}
	return b, err
}

// appendLines indents text, so that it cannot pass for an event, and escapes
// what a terminal would act on.
func appendLines(dst, text []byte) []byte {
	for {
		plain := charset.SkipPlain(text, 0, '\\')
		if dst, text = append(dst, text[:plain]...), text[plain:]; len(text) == 0 {
			return dst
		}
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\n':
			dst = append(dst, indent...)
		case r == '\r' || isControl(r) || r == utf8.RuneError && size == 1:
			size = 1
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
}

func (p *Printer) appendTextRows(b []byte, t *table, e *logread.Entry) ([]byte, error) {
	w := &p.walker
	for w.Reset(e.Table.Table, &e.Rows); w.Next(); {
		b = append(append(b, indent...), e.Rows.Op.String()...)
		switch e.Rows.Op {
		case rows.Insert:
			b = p.appendImage(b, t, w.After.Values)
		case rows.Delete:
			b = p.appendImage(b, t, w.Before.Values)
		default:
			for i := range t.columns {
				b = p.appendTextChange(b, &t.columns[i], w.Before.Values[i], w.After.Values[i])
			}
		}
	}
	return b, w.Err()
}

func (p *Printer) appendTextChange(b []byte, c *column, before, after rows.Value) []byte {
	switch {
	case before.State == rows.Absent && after.State == rows.Absent:
		return b
	case before.State == rows.Absent:
		b = append(append(b, c.label...), '?')
	default:
		b = p.values.append(append(b, c.label...), c, before)
	}
	if after.State == rows.Absent || after.State == before.State && bytes.Equal(after.Data, before.Data) {
		return b
	}
	return p.values.append(append(b, " -> "...), c, after)
}
