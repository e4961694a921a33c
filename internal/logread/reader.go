package logread

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/rows"
)

// reader is the state of a Job that is being read.
type reader struct {
	Job
	visitor Visitor
	tracker binlog.Tracker
	tables  tables
	payload binlog.PayloadReader
	inflate bytes.Reader
	entry   Entry
	record  Record
	events  int

	beforeStart, beforeTime, afterStop bool
	matched                            bool
	included                           gtid.Set // what has been found of Selection.Include

	current Transaction
	state   transactionState
	// held are events that are shown only once a change that they lead to is.
	held []Entry
	// prepared tells, of XA transactions that await their outcome, whether they
	// change anything that is selected by name.
	prepared map[string]bool
}

type transactionState struct {
	wanted   bool // by GTID and time
	explicit bool // BEGIN has been read
	shown    bool
	// A change that is selected by name lay inside the range, or outside it.
	changeInside, changeOutside bool
}

func (r *reader) take(record *Record) error {
	opens := !r.tracker.Inside()
	if err := r.advance(record, opens); err != nil {
		return err
	}
	whole, err := r.tracker.Step(record.Format, record.Event)
	if err != nil {
		return fmt.Errorf("%v: %w", record.Position, err)
	}
	if opens && record.Event.Kind().FramesFile() {
		if s := r.Selection; r.beforeStart || r.beforeTime || s.byName() || s.byGTID() {
			return nil
		}
		r.entry.reset(record, nil)
		return r.visitor.Visit(&r.entry)
	}
	if opens {
		r.current = Transaction{Start: record.Position, Timestamp: record.Event.Timestamp(), GTID: r.tracker.Opening().ID}
		r.state = transactionState{wanted: !r.beforeTime && r.Selection.hasGTID(r.current.GTID)}
		if r.state.wanted && r.Selection.Include != nil {
			r.included.Add(r.current.GTID)
		}
		r.held, r.tables.mapped = r.held[:0], r.tables.mapped[:0]
	}
	if err := r.event(record); err != nil {
		return err
	}
	if record.Event.Kind() == binlog.KindPayload && r.state.wanted {
		if err := r.compressed(*record); err != nil {
			return err
		}
	}
	if whole {
		return r.end(record.End)
	}
	return nil
}

// advance notes which ends of the range the event has passed.
func (r *reader) advance(record *Record, opens bool) error {
	s, at := r.Selection, record.Position
	if r.beforeStart && (at.File != s.Start.File || record.End > s.Start.Offset) {
		if r.beforeStart = false; at.File == s.Start.File && at.Offset < s.Start.Offset {
			return fmt.Errorf("no event starts at %v: the nearest start at %d and %d", s.Start, at.Offset, record.End)
		}
	}
	if r.afterStop = s.stopsAt(at); r.afterStop && (opens || !r.WholeTransactions || !r.state.changeInside) {
		return errStopped
	}
	// A file's head is stamped when the file was opened, which on a replica is
	// later than the transactions in it.
	if opens && !r.beforeStart && !record.Event.Kind().FramesFile() {
		stamp := time.Unix(int64(record.Event.Timestamp()), 0)
		if r.beforeTime = r.beforeTime && stamp.Before(s.StartTime); !s.StopTime.IsZero() && !stamp.Before(s.StopTime) {
			return errStopped
		}
	}
	return nil
}

func (r *reader) compressed(record Record) error {
	head, err := binlog.ParsePayload(record.Event)
	if err == nil {
		r.inflate.Reset(record.Event)
		err = r.payload.Reset(head, &r.inflate)
	}
	record.Format, record.Inflated = &noChecksums, true
	for err == nil {
		if record.Event, err = r.payload.Next(); err == nil {
			if err := r.event(&record); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%v: %w", record.Position, err)
}

var noChecksums binlog.Format

func (r *reader) event(record *Record) error {
	e := &r.entry
	e.reset(record, &r.current)
	if !r.state.wanted && !e.IsQuery() && e.Event.Kind() != binlog.KindXAPrepare {
		return nil
	}
	selected, err := r.decode(e)
	if err != nil {
		return fmt.Errorf("%v: %w", record.Position, err)
	}
	if e.IsPrepare() {
		r.prepared[r.current.XID] = r.state.changeInside || r.state.changeOutside || !r.state.wanted
	}
	if r.state.wanted {
		err = r.route(e, selected)
	}
	if e.IsStatement() || e.Rows.Flags&rows.EndOfStatement != 0 {
		r.tables.mapped = r.tables.mapped[:0]
		r.held = slices.DeleteFunc(r.held, func(held Entry) bool { return held.role() != opener })
	}
	return err
}

// decode fills in e, and reports whether it is selected by name.
func (r *reader) decode(e *Entry) (selected bool, err error) {
	switch kind := e.Event.Kind(); {
	case kind == binlog.KindTableMap:
		e.Table, err = r.tables.add(&e.Record)
		return err == nil && e.Table.selected, err
	case kind.IsRows():
		if err := e.Rows.Parse(rows.FormatOf(kind), e.Body()); err != nil {
			return false, err
		}
		e.StatementTables = len(r.tables.mapped)
		if e.Table, e.MayBeReferredTo = r.tables.find(e.Rows.TableID); e.Table == nil && len(e.Rows.Images) > 0 {
			return false, errors.New("a rows event has no TABLE_MAP before it")
		}
		return e.Table != nil && e.Table.selected, nil // with none it only ends a statement
	case !e.IsQuery():
		return true, nil
	}
	e.InTransaction = r.state.explicit
	if err := e.parseQuery(); err != nil {
		return false, err
	}
	switch e.Control {
	case NoControl:
		if r.Overhear != nil {
			r.Overhear(e)
		}
		if !r.Selection.byName() {
			return true, nil
		}
		selected, e.WritesOthers = r.Selection.judge(e.Statement())
		return selected, nil
	case Begin, XAStart:
		r.state.explicit, r.current.XID = true, string(e.ControlName)
	case XACommit, XARollback:
		r.current.XID = string(e.ControlName)
		changes, seen := r.prepared[r.current.XID]
		delete(r.prepared, r.current.XID)
		return changes || !seen || !r.Selection.byName(), nil
	default:
	}
	return true, nil
}

func (r *reader) end(at binlog.Offset) error {
	r.current.End = at
	if t := &r.current; r.WholeTransactions && r.state.changeInside && r.state.changeOutside {
		return fmt.Errorf("the range holds only some changes of %v: to take all of it, start at %d or before and stop at %d or after", t, t.Start.Offset, t.End)
	}
	if !r.state.shown {
		return nil
	}
	r.state.shown = false
	return r.visitor.EndTransaction(&r.current)
}

func (r *reader) finish() error {
	if r.state.shown { // the range ends inside it
		return r.end(r.record.Position.Offset)
	}
	if s := r.Selection; r.matched && s.Include != nil && r.Filter == nil {
		if missing := s.Include.Subtract(s.Exclude).Subtract(r.included); !missing.IsEmpty() {
			r.Terminal.Notice("%v of --include-gtids is not in what was read", missing)
		}
	}
	if !r.matched && !reflect.ValueOf(*r.Selection).IsZero() {
		r.Terminal.Notice("no change matches the selection")
	}
	return nil
}
