// Package events produces the rows of SHOW BINLOG EVENTS.
package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/server/result"
)

// Columns are those of SHOW BINLOG EVENTS.
var Columns = []result.Column{
	{Name: "Log_name", Type: result.Text}, {Name: "Pos", Type: result.Uint}, {Name: "Event_type", Type: result.Text},
	{Name: "Server_id", Type: result.Uint32}, {Name: "End_log_pos", Type: result.Uint}, {Name: "Info", Type: result.Text},
}

// Listing says which events of one file to list.
type Listing struct {
	// Open returns a reader at the start of the file. It is called, and the
	// reader closed, while the rows are produced.
	Open func() (*relaylog.Reader, error)
	Name string
	// From is the least offset. Of the events there, Skip are passed over and Limit listed.
	From        binlog.Offset
	Skip, Limit uint64
	// Filter, if set, makes it a list of what a dump under that filter sends.
	Filter *filter.Filter
	// History tells the filter whether an XA COMMIT ends a transaction that it excludes.
	History filter.History
	// Logger is told the whole reason of a stop, which may name what the client must not learn.
	Logger *zap.Logger
}

// Failure words an error as MySQL does.
func Failure(cause any) *mysql.MyError {
	return result.Errorf(mysql.ER_ERROR_WHEN_EXECUTING_COMMAND, "Error when executing command SHOW BINLOG EVENTS: %v", cause)
}

var errEnough = errors.New("no more rows are wanted")

// Write reads the file as far as it reaches when the listing starts, an event at a time.
func (l Listing) Write(ctx context.Context, rows *result.RowWriter) error {
	reader, err := l.Open()
	if err != nil {
		return Failure(err)
	}
	defer reader.Close()
	ls := lister{Listing: l, describer: newDescriber(reader.Format()), reader: reader, rows: rows}
	switch err := ls.run(ctx); {
	case err == nil, errors.Is(err, errEnough):
		return nil
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return context.Cause(ctx)
	default:
		return Failure(err)
	}
}

type lister struct {
	Listing
	*describer

	reader  *relaylog.Reader
	payload binlog.PayloadReader
	rows    *result.RowWriter
	info    []byte
}

func (l *lister) run(ctx context.Context) (err error) {
	r := l.reader
	if l.Limit == 0 || l.From >= r.Limit() {
		return nil
	}
	if l.From >= r.HeadEnd() {
		start, _, err := r.TransactionAround(l.From)
		if err != nil {
			return err
		}
		r.SeekTo(start)
	}
	var rewriter *filter.Rewriter
	if l.Filter != nil {
		rewriter = l.Filter.NewRewriter()
		rewriter.History, rewriter.Tick = l.History, ctx.Err
		defer rewriter.Rest()
	}
	for err == nil && r.Offset() < r.Limit() {
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case rewriter != nil:
			err = l.listFiltered(rewriter)
		default:
			err = l.listEvent()
		}
	}
	return err
}

func (l *lister) listEvent() error {
	r := l.reader
	start := r.Offset()
	e, err := r.Peek()
	if err != nil {
		return r.Fault(err)
	}
	end := start + binlog.Offset(e.Size())
	switch {
	case start < l.From, l.Skip > 0 && e.Kind() != binlog.KindPayload, e.Kind().IsRows(): // their heads are enough
		r.Skip(e)
	case e.Kind() == binlog.KindPayload:
		return l.listPayload(e, r.Stream(e), start, end)
	default:
		if e, err = r.Next(); err != nil {
			return r.Fault(err)
		}
	}
	return l.list(r.Format(), e, start, end)
}

// listPayload lists a compressed transaction and, as MySQL does, the events
// inside it, all at its end.
func (l *lister) listPayload(head binlog.Event, whole io.ReaderAt, start, end binlog.Offset) error {
	if err := l.list(l.reader.Format(), head, start, end); err != nil || start < l.From {
		return err
	}
	p, err := binlog.ParsePayload(head)
	if err == nil {
		err = l.payload.Reset(p, whole)
	}
	for err == nil {
		var e binlog.Event
		if e, err = l.payload.Next(); err == nil {
			err = l.list(&binlog.Format{}, e, end, end)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// listFiltered lists one transaction as the filter leaves it. Its events keep
// their stored ends, so each seems to cover what was removed before it.
func (l *lister) listFiltered(rewriter *filter.Rewriter) error {
	r := l.reader
	plan, err := rewriter.Plan(r.Format(), r.File().Name, r.Scanner)
	if stop, stopped := errors.AsType[*filter.StopError](err); stopped {
		l.Logger.Error("a filter stopped SHOW BINLOG EVENTS", zap.Stringer("at", stop.Start), zap.Error(stop))
		return errors.New("the filter " + stop.ForReader())
	}
	if err != nil {
		return err
	}
	at := plan.Start
	return rewriter.Emit(plan.Size, func(e binlog.Event) error {
		start := at
		if end := at + binlog.Offset(e.LogPos()-uint32(at)); end <= plan.End {
			at = end
		}
		if e.Kind() == binlog.KindPayload {
			return l.listPayload(e, bytes.NewReader(e), start, at)
		}
		return l.list(r.Format(), e, start, at)
	})
}

func (l *lister) list(f *binlog.Format, e binlog.Event, start, end binlog.Offset) error {
	if start < l.From {
		return nil
	}
	if l.Skip > 0 {
		l.Skip--
		return nil
	}
	var err error
	if l.info, err = l.appendInfo(l.info[:0], f, e); err != nil {
		return fmt.Errorf("%s:%d: %w", l.Name, start, err)
	}
	l.rows.String(l.Name)
	l.rows.Unsigned(uint64(start))
	l.rows.String(e.Kind().String())
	l.rows.Unsigned(uint64(e.ServerID()))
	l.rows.Unsigned(uint64(end))
	l.rows.Bytes(l.info)
	if err := l.rows.End(); err != nil {
		return err
	}
	if l.Limit--; l.Limit == 0 {
		return errEnough
	}
	return nil
}
