// Package listing prints a log's events with their rows decoded, as text or as
// JSON, and sums them up by table.
package listing

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/progress"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

// flushAt is how much output is gathered for one write.
const flushAt = 64 << 10

// Printer is a [logread.Visitor] that lists events. Call Flush at the end.
type Printer struct {
	out      io.Writer
	terminal *progress.Terminal
	buffer   []byte
	values   values
	walker   rows.Walker
	// findsNames is set if a server may know the names that the log lacks.
	findsNames bool

	// The text of what rarely changes from one event to the next.
	stamp      logread.Cached[uint32]
	file       logread.Cached[string]
	gtidOrigin logread.Cached[gtid.Origin]
	database   logread.Cached[string]

	scratch []byte
}

// Options choose the layout.
type Options struct {
	JSON bool
	// FindNames asks the job's server for the column names that the log lacks.
	FindNames bool
}

// NewPrinter returns a Printer that writes to out.
func NewPrinter(out io.Writer, terminal *progress.Terminal, options Options) *Printer {
	return &Printer{
		out: out, terminal: terminal, findsNames: options.FindNames,
		values: values{asJSON: options.JSON, documents: jsonb.Printer{InString: options.JSON}, decoders: map[charset.Charset]decoder{}},
	}
}

func utcTime(stamp uint32) string { return time.Unix(int64(stamp), 0).UTC().Format(time.RFC3339) }

// Visit prints one event.
func (p *Printer) Visit(e *logread.Entry) error {
	start := len(p.buffer)
	var err error
	if p.values.asJSON {
		err = p.appendJSON(e)
	} else {
		err = p.appendText(e)
	}
	if err == nil {
		err = p.values.err
	}
	if err != nil {
		p.buffer = p.buffer[:start]
		return fmt.Errorf("%v: %w", e.Position, err)
	}
	if len(p.buffer) >= flushAt {
		return p.Flush()
	}
	return nil
}

// EndTransaction does nothing: the events show where a transaction ends.
func (p *Printer) EndTransaction(*logread.Transaction) error { return nil }

// Flush writes what has been gathered.
func (p *Printer) Flush() error {
	_, err := p.out.Write(p.buffer)
	p.buffer = p.buffer[:0]
	return err
}

func (p *Printer) table(t *logread.Table) *table {
	return logread.Memo(t, func(t *logread.Table) *table {
		if p.findsNames {
			if err := t.FindNames(); err != nil {
				p.terminal.Notice("%v", err)
			}
		}
		if p.values.asJSON {
			return p.jsonTable(t)
		}
		return p.textTable(t)
	})
}

// appendImage appends the values that an image holds, each after its label.
func (p *Printer) appendImage(b []byte, t *table, image []rows.Value) []byte {
	for i, v := range image {
		if c := &t.columns[i]; v.State != rows.Absent {
			b = p.values.append(append(b, c.label...), c, v)
		}
	}
	return b
}

// statementOf returns the SQL that an event holds or stands for, in UTF-8 if
// that is possible, and whether it was.
func (p *Printer) statementOf(e *logread.Entry) (text []byte, decoded bool, err error) {
	switch body := e.Body(); {
	case e.Control != logread.NoControl:
		return e.Query.Text, true, nil
	case e.IsQuery():
		text, decoded = p.values.decoderOf(e.TextCollation())(e.Query.Text)
		return text, decoded, nil
	case e.Event.Kind() == binlog.KindRowsQuery && len(body) > 0:
		text, decoded = decodeUTF8(body[1:]) // after a length that is cut to one byte
		return text, decoded, nil
	default:
		setting, err := e.Setting()
		p.scratch = append(p.scratch[:0], setting...)
		return p.scratch, true, err
	}
}

// detail returns the one field that some kinds of event have, with its name.
func (p *Printer) detail(e *logread.Entry) (name string, value []byte, err error) {
	switch body := e.Body(); e.Event.Kind() {
	case binlog.KindFormatDescription:
		return "server_version", []byte(e.Format.ServerVersion), nil
	case binlog.KindPreviousGTIDs:
		set, err := e.Format.ParsePreviousGTIDs(e.Event)
		return "gtids", []byte(set.String()), err
	case binlog.KindRotate:
		next, err := e.Format.ParseRotate(e.Event)
		return "next", []byte(next.String()), err
	case binlog.KindXid:
		if len(body) >= 8 {
			p.scratch = rows.AppendUint(p.scratch[:0], binary.LittleEndian.Uint64(body))
			return "xid", p.scratch, nil
		}
	case binlog.KindXAPrepare:
		if e.IsPrepare() {
			return "prepared", []byte(e.Transaction.XID), nil
		}
		return "committed", []byte(e.Transaction.XID), nil
	case binlog.KindIncident:
		return "message", body[min(3, len(body)):], nil
	default:
	}
	return "", nil, nil
}
