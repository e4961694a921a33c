package logread

import (
	"context"
	"errors"
	"io"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/progress"
)

// Visitor takes what is selected.
type Visitor interface {
	Visit(e *Entry) error
	// EndTransaction follows the last event of a transaction that was visited.
	EndTransaction(t *Transaction) error
}

// Job is one reading of a log.
type Job struct {
	Source    Source
	Selection *Selection
	Terminal  *progress.Terminal
	// Filter, if set, rewrites each transaction before anything is selected.
	Filter *filter.Filter
	// Describe is nil if no server was named.
	Describe Describer

	// WholeTransactions makes a position inside a transaction stand for its
	// edge if no selected change lies between the two, and an error otherwise.
	// A range whose start the Source lacks is then an error too.
	WholeTransactions bool
	// Overhear, if set, is told of each statement that is read, selected or not.
	Overhear func(e *Entry)
}

// pollEvery is how many events pass between looks at the clock and the context.
const pollEvery = 256

var errStopped = errors.New("the end of the range")

// Read passes what the job selects to v.
func (j Job) Read(ctx context.Context, v Visitor) error {
	if err := j.Source.Missing(); err != nil && j.WholeTransactions {
		return err
	} else if err != nil {
		j.Terminal.Notice("%v", err)
	}
	r := &reader{
		Job: j, visitor: v,
		tables:      tables{selection: j.Selection, describe: j.Describe, shapes: map[string]*Table{}},
		beforeStart: j.Selection.Start.Offset != 0, beforeTime: !j.Selection.StartTime.IsZero(),
		prepared: map[string]bool{},
	}
	read := r.readStored
	if j.Filter != nil {
		rewriter := j.Filter.NewRewriter()
		read = func(ctx context.Context, s *Stretch) error { return r.readFiltered(ctx, s, rewriter) }
	}
	defer j.Terminal.ClearProgress()
	for {
		s, err := j.Source.Next(ctx)
		if err == nil {
			err = errStopped
			if !j.Selection.stopsAt(binlog.Position{File: s.File, Offset: s.Offset()}) {
				err = read(ctx, s)
			}
		}
		if err == errStopped || err == io.EOF { //nolint:errorlint // a wrapped one is another's, such as a server's that hung up
			return r.finish()
		} else if err != nil {
			return err
		}
	}
}

func (r *reader) poll(ctx context.Context) error {
	if r.events++; r.events%pollEvery != 0 {
		return nil
	}
	r.Terminal.Progress(r.Source.Progress())
	return context.Cause(ctx)
}

// readStored takes one transaction as it is stored.
func (r *reader) readStored(ctx context.Context, s *Stretch) error {
	for start := s.Offset(); ; {
		at := s.Offset()
		event, err := s.Next()
		if err == nil {
			err = s.verify(event)
		}
		if err != nil {
			if err := r.Source.Fault(ctx, err, at, start); err != nil {
				return err
			}
			continue
		}
		r.record = Record{Event: event, Format: s.Format, Position: binlog.Position{File: s.File, Offset: at}, End: s.Offset()}
		if err := r.take(&r.record); err != nil {
			return err
		}
		if err := r.poll(ctx); err != nil || !r.tracker.Inside() {
			return err
		}
	}
}

// readFiltered takes one transaction as the filter rewrites it. An event is
// placed from the end of the one before it to where it ends in the stored log.
func (r *reader) readFiltered(ctx context.Context, s *Stretch, rewriter *filter.Rewriter) error {
	start := s.Offset()
	if first, err := s.Peek(); err != nil || first.Kind().FramesFile() {
		return r.readStored(ctx, s)
	}
	plan, err := rewriter.Plan(s.Format, s.File, s.Scanner)
	if err != nil {
		// It matters only if something of the transaction is selected.
		defer func(v Visitor) { r.visitor = v }(r.visitor)
		r.visitor = refusal{err}
		s.SeekTo(start)
		return r.readStored(ctx, s)
	}
	if plan.Outcome == filter.Emptied {
		return r.poll(ctx)
	}
	r.record = Record{Format: s.Format, Position: binlog.Position{File: s.File, Offset: start}, End: start}
	err = rewriter.Emit(plan.Size, func(e binlog.Event) error {
		if end := r.record.End + binlog.Offset(e.LogPos()-uint32(r.record.End)); end > r.record.End && end <= plan.End {
			r.record.Position.Offset, r.record.End = r.record.End, end
		}
		r.record.Event = e
		if err := r.take(&r.record); err != nil {
			return err
		}
		return r.poll(ctx)
	})
	if errors.Is(err, errStopped) {
		return errStopped
	}
	return err
}

// refusal is a Visitor that fails.
type refusal struct{ err error }

func (r refusal) Visit(*Entry) error { return r.err }

func (r refusal) EndTransaction(*Transaction) error { return r.err }
