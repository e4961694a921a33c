package listing

import (
	"encoding/hex"

	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

func quote(text string) string {
	return string(jsonb.AppendString(make([]byte, 0, len(text)+2), []byte(text)))
}

func (p *Printer) jsonTable(t *logread.Table) *table {
	return &table{
		heading: `,"database":` + quote(t.Database) + `,"table":` + quote(t.Name),
		columns: p.values.columnsOf(t, func(name string) string { return "," + quote(name) + ":" }),
	}
}

var operations = [...]string{rows.Insert: `,"op":"insert"`, rows.Update: `,"op":"update"`, rows.Delete: `,"op":"delete"`}

func (p *Printer) appendJSON(e *logread.Entry) error {
	b := append(append(p.buffer, `{"file":`...), p.file.Of(e.Position.File, quote)...)
	b = rows.AppendUint(append(b, `,"position":`...), uint64(e.Position.Offset))
	b = rows.AppendUint(append(b, `,"end_position":`...), uint64(e.End))
	b = append(append(b, `,"time":"`...), p.stamp.Of(e.Event.Timestamp(), utcTime)...)
	b = append(append(b, `","type":"`...), e.Event.Kind().String()...)
	b = rows.AppendUint(append(b, `","server_id":`...), uint64(e.Event.ServerID()))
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
	if name, value, err := p.detail(e); name != "" {
		return jsonb.AppendString(append(append(append(b, `,"`...), name...), `":`...), value), err
	}
	text, decoded, err := p.statementOf(e)
	if e.IsStatement() && len(e.Query.Database) > 0 {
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
			b = p.appendJSONImage(append(b, `"before":`...), t, w.Before.Values)
		}
		if e.Rows.Op != rows.Delete {
			b = p.appendJSONImage(append(b, `"after":`...), t, w.After.Values)
		}
		b = append(closeList(b, '}'), ',')
	}
	return closeList(b, ']'), w.Err()
}

func (p *Printer) appendJSONImage(b []byte, t *table, image []rows.Value) []byte {
	start := len(b)
	if b = p.appendImage(b, t, image); len(b) == start {
		return append(b, "{},"...)
	}
	b[start] = '{' // in place of the first label's comma
	return append(b, "},"...)
}

// closeList ends a list each of whose items is followed by a comma.
func closeList(b []byte, bracket byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, bracket)
}
