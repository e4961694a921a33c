package listing

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

func quote(text string) string { return string(jsonb.AppendString(nil, []byte(text))) }

func jsonTable(t *logread.Table) *table {
	return &table{
		heading: fmt.Sprintf(`,"database":%s,"table":%s`, quote(t.Database), quote(t.Name)),
		columns: columnsOf(t, func(name string) string { return quote(name) + ":" }),
	}
}

var operations = [...]string{rows.Insert: `,"op":"insert"`, rows.Update: `,"op":"update"`, rows.Delete: `,"op":"delete"`}

func (p *Printer) appendJSON(e *logread.Entry) error {
	b := append(append(p.buffer, `{"file":`...), p.file.Of(e.Position.File, quote)...)
	b = strconv.AppendInt(append(b, `,"position":`...), int64(e.Position.Offset), 10)
	b = strconv.AppendInt(append(b, `,"end_position":`...), int64(e.End), 10)
	b = append(append(b, `,"time":"`...), p.stamp.Of(e.Event.Timestamp(), utcTime)...)
	b = append(append(b, `","type":"`...), e.Event.Kind().String()...)
	b = strconv.AppendUint(append(b, `","server_id":`...), uint64(e.Event.ServerID()), 10)
	if t := e.Transaction; t != nil && !t.GTID.IsZero() {
		b = append(logread.AppendGTID(append(b, `,"gtid":"`...), t.GTID, &p.gtidOrigin), '"')
	}
	if e.Inflated {
		b = append(b, `,"compressed":true`...)
	}
	var err error
	switch {
	case e.Table != nil:
		t := p.table(e.Table)
		if b = append(b, t.heading...); e.Event.Kind().IsRows() {
			b, err = p.appendJSONRows(b, t, e)
		}
	case !e.Event.Kind().IsGTID():
		b, err = p.appendJSONDetail(b, e)
	}
	p.buffer = append(b, "}\n"...) //nolint:gocritic // b began as p.buffer
	return err
}

func (p *Printer) appendJSONDetail(b []byte, e *logread.Entry) ([]byte, error) {
	if name, value, err := detail(e); name != "" {
		return jsonb.AppendString(append(append(append(b, `,"`...), name...), `":`...), []byte(value)), err
	}
	text, decoded, err := p.statementOf(e)
	if e.Statement != nil && len(e.Query.Database) > 0 {
		b = jsonb.AppendString(append(b, `,"database":`...), e.Query.Database)
	}
	if len(text) > 0 {
		b = jsonb.AppendString(append(b, `,"statement":`...), text)
	}
	if !decoded {
		b = append(hex.AppendEncode(append(b, `,"statement_hex":"`...), text), '"')
	}
	return b, err
}

func (p *Printer) appendJSONRows(b []byte, t *table, e *logread.Entry) ([]byte, error) {
	w := &p.walker
	b = append(append(b, operations[e.Rows.Op]...), `,"rows":[`...)
	for w.Reset(e.Table.Table, &e.Rows); w.Next(); {
		b = append(b, '{')
		if e.Rows.Op != rows.Insert {
			b = p.appendJSONImage(append(b, `"before":{`...), t, w.Before.Values)
		}
		if e.Rows.Op != rows.Delete {
			b = p.appendJSONImage(append(b, `"after":{`...), t, w.After.Values)
		}
		b = append(closeList(b, '}'), ',')
	}
	return closeList(b, ']'), w.Err()
}

func (p *Printer) appendJSONImage(b []byte, t *table, image []rows.Value) []byte {
	for i, v := range image {
		if c := &t.columns[i]; v.State != rows.Absent {
			b = append(p.values.append(append(b, c.label...), c, v), ',')
		}
	}
	return append(closeList(b, '}'), ',')
}

// closeList ends a list each of whose items is followed by a comma.
func closeList(b []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(b, []byte(",")), bracket)
}
