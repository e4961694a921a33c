package dump

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
)

// filtering is the part of a stream's state that filters need.
type filtering struct {
	// rewriter is nil while the user has no filter.
	rewriter *filter.Rewriter
	counters *counters
	tally    Decisions // not yet added to counters
	mark     *mark
	started  bool // a filter, or none, has been adopted
	// ahead is how far the byte count of a GTID reader has run past the file's.
	ahead       int64
	layout      layout
	lastWarning time.Time
}

// sendFiltered sends or skips about a window's worth of whole transactions.
func (st *stream) sendFiltered() error {
	r := st.reader
	for pause := min(r.Limit(), r.Offset()+binlog.WindowSize); r.Offset() < pause; {
		first, err := r.Peek()
		if err != nil {
			return r.Fault(err)
		}
		if st.req.ByGTID && first.Kind().IsGTID() && !st.wanted(first) {
			return st.skip(first)
		}
		if err := st.reportSkipped(); err != nil {
			return err
		}
		if first.Kind().FramesFile() {
			return st.sendStored(r.Offset() + binlog.Offset(first.Size()))
		}
		plan, err := st.plan()
		if err == nil {
			err = st.sendPlanned(plan)
		}
		if err != nil {
			return err
		}
		st.count(plan)
	}
	return nil
}

func (st *stream) plan() (*filter.Plan, error) {
	st.layout.start = st.reader.Offset()
	plan, err := st.rewriter.Plan(st.format, st.name, st.reader.Scanner)
	return plan, st.rewriterError(err)
}

func (st *stream) rewriterError(err error) error {
	if err == nil {
		return nil
	}
	if stop, stopped := errors.AsType[*filter.StopError](err); stopped {
		st.tally.Stopped++
		st.Filters.logger.Error("a filter stopped a stream", zap.String("user", st.req.User), zap.Stringer("at", stop.Start), zap.Error(stop))
		return fatal("The filter %s", stop.ForReader())
	}
	if passing, ok := errors.AsType[*streamError](err); ok {
		return passing.error
	}
	return st.reader.Fault(err)
}

// streamError carries an error of the stream's own through the rewriter, so
// that it is not taken for a fault in the log.
type streamError struct{ error }

func ownError(err error) error {
	if err == nil {
		return nil
	}
	return &streamError{err}
}

func (st *stream) sendPlanned(plan *filter.Plan) error {
	switch {
	case plan.Outcome == filter.Kept && plan.Size > binlog.WindowSize:
		st.reader.SeekTo(plan.Start)
		st.tally.BytesSent += plan.Size
		return st.sendStored(plan.End)
	case plan.Outcome == filter.Kept || st.req.ByGTID:
		st.ahead += plan.Size - int64(plan.End-plan.Start)
		return st.rewriterError(st.rewriter.EmitRuns(plan.Size, st.sendAsItIs))
	}
	return st.sendExactly(plan)
}

func (st *stream) sendAsItIs(events []byte) error { return st.sendRun(events, 0) }

// sendRun sends whole events. Unless from is 0, their log_pos counts on from there.
// Its loop is much like frame's, which runs markedly slower if it has this job too.
func (st *stream) sendRun(events []byte, from binlog.Offset) error {
	st.tally.BytesSent += int64(len(events))
	for len(events) > 0 {
		size := binlog.Event(events).Size()
		room, err := st.conn.Room(framing + min(size, binlog.WindowSize))
		if err != nil {
			return ownError(broken(err))
		}
		sequence, in, out, format := st.conn.Sequence(), 0, 0, st.format
		for in < len(events) {
			e := binlog.Event(events[in:])
			if size = e.Size(); framing+size > len(room)-out {
				break
			}
			sent := putEvent(room[out:], e[:size], sequence)
			in, out, sequence = in+size, out+framing+size, sequence+1
			if end := from + binlog.Offset(in); from != 0 && e.LogPos() != uint32(end) {
				format.PatchLogPos(sent, end)
			}
		}
		if st.conn.Filled(out, sequence); in == 0 { // it is larger than the buffer
			if in = size; from != 0 {
				st.format.PatchLogPos(events[:size], from+binlog.Offset(size))
			}
			if err := st.send(events[:size]); err != nil {
				return ownError(err)
			}
		}
		if events = events[in:]; from != 0 {
			from += binlog.Offset(in)
		}
	}
	return nil
}

func (st *stream) count(plan *filter.Plan) {
	st.tally.BytesRead += int64(plan.End - plan.Start)
	switch plan.Outcome {
	case filter.Kept:
		st.tally.Kept++
	case filter.Changed:
		st.tally.Changed++
	case filter.Emptied:
		st.tally.Emptied++
	}
	if plan.Difference == "" {
		return
	}
	if st.tally.Differed++; time.Since(st.lastWarning) > time.Second {
		st.lastWarning = time.Now()
		st.Filters.logger.Warn(`mode "mysql" `+plan.Difference, zap.String("filter", st.rewriter.Filter().Name()),
			zap.Stringer("gtid", plan.GTID), zap.Stringer("at", binlog.Position{File: st.name, Offset: plan.Start}))
	}
}

// keepAlive runs while a long transaction is planned, when nothing else is sent.
func (st *stream) keepAlive(ctx context.Context) error {
	if ctx.Err() != nil {
		return ownError(context.Cause(ctx))
	}
	st.endSlice()
	select {
	case <-st.idle.C:
		st.idle.Reset(st.req.Heartbeat)
	default:
		return nil
	}
	if st.layout.resuming { // a heartbeat inside a transaction hangs a parallel applier
		return nil
	}
	if err := st.sendHeartbeat(binlog.Position{File: st.name, Offset: st.layout.start}); err != nil {
		return ownError(err)
	}
	return ownError(broken(st.conn.Flush()))
}
