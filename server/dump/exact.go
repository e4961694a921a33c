package dump

import (
	"bytes"
	"slices"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
)

// A MySQL replica that follows by position ignores log_pos. It counts the bytes
// that it receives, from the last Rotate, and after a cut asks for that count.
// So a rewritten transaction, stored from S to E, must bring the count to
// exactly E with its last event, and to nothing before that which could be
// taken for another transaction's position:
//
//	a little shorter   the last event is lengthened
//	shorter            an ignorable event fills the gap, before the last event
//	much shorter       a Rotate to E less the last event's size comes before it
//	longer             the body is counted under an alias that spells S, and
//	                   the last event follows a Rotate as above
//
// Every count that a reader can hold then names one prefix of the output, which
// resume finds by producing that output again.

// maxFiller is where a Rotate becomes the better way to close a gap. Each costs
// the replica a new relay log file and several syncs.
const maxFiller = 64 << 10

var zeros [maxFiller]byte

// layout is the state of one transaction on its way to a reader by position.
type layout struct {
	start binlog.Offset
	plan  *filter.Plan
	sent  int64           // bytes of the plan so far
	count binlog.Position // as the reader has it
	// While resuming, nothing is sent until count equals resumeAt.
	resuming bool
	resumeAt binlog.Position
	buffer   []byte
}

// sendExactly sends a transaction that is not of its stored size.
func (st *stream) sendExactly(plan *filter.Plan) error {
	l := &st.layout
	l.plan, l.sent, l.count = plan, 0, binlog.Position{File: st.name, Offset: plan.Start}
	stored := int64(plan.End - plan.Start)
	switch gap := stored - plan.Size; {
	case gap >= 0 && (gap <= maxFiller || !plan.HasBegin):
		return st.rewriterError(st.rewriter.EmitRuns(stored, st.sendFilling))
	case gap > 0,
		!hasBody(plan) && max(plan.OpeningSize, plan.LastSize) < stored,
		plan.HasBegin && !st.req.MariaDB && plan.OpeningSize+plan.LastSize < stored:
		return st.rewriterError(st.rewriter.EmitRuns(plan.Size, st.sendJumping))
	}
	// There is no room for the opening and the last event under the true name,
	// or the reader would lose a transaction in which the name changes.
	err := st.moveCount(alias{st.name, plan.Start, aliasWhole}.position())
	if err == nil {
		err = st.rewriter.EmitRuns(plan.Size, st.sendCounted)
	}
	if err == nil {
		err = st.moveCount(binlog.Position{File: st.name, Offset: plan.End})
	}
	return st.rewriterError(err)
}

// hasBody reports whether anything lies between the opening and the last event.
func hasBody(plan *filter.Plan) bool { return plan.Size > plan.OpeningSize+plan.LastSize }

// sendUpToLast sends a run of the plan's events, except the plan's last, which it returns.
func (st *stream) sendUpToLast(events []byte) (last binlog.Event, err error) {
	l := &st.layout
	if l.sent += int64(len(events)); l.sent == l.plan.Size {
		split := int64(len(events)) - l.plan.LastSize
		events, last = events[:split], events[split:]
	}
	return last, st.sendCounted(events)
}

func (st *stream) sendFilling(events []byte) error {
	l := &st.layout
	gap := int(int64(l.plan.End-l.plan.Start) - l.plan.Size)
	if gap == 0 {
		return st.sendCounted(events)
	}
	e, err := st.sendUpToLast(events)
	if e == nil || err != nil {
		return err
	}
	if filling := gap - binlog.HeaderSize - st.format.TrailerSize(); filling >= 0 && l.plan.HasBegin {
		h := binlog.Header{
			Timestamp: e.Timestamp(), Kind: binlog.KindIgnorable, ServerID: e.ServerID(),
			End: l.count.Offset + binlog.Offset(gap), Flags: binlog.FlagIgnorable,
		}
		l.buffer = append(st.format.AppendEvent(l.buffer[:0], h, zeros[:filling]), e...)
		return st.sendCounted(l.buffer)
	}
	longer, err := lengthen(l.buffer[:0], st.format, e, gap)
	if err != nil {
		return err
	}
	l.buffer = longer
	return st.sendCounted(longer)
}

// lengthen appends a transaction's last event with n bytes more that mean nothing.
func lengthen(b []byte, format *binlog.Format, e binlog.Event, n int) ([]byte, error) {
	if err := format.Verify(e); err != nil {
		return nil, err
	}
	if e.Kind() != binlog.KindQuery {
		return format.AppendEvent(b, e.Header(), format.Body(e), make([]byte, n)), nil
	}
	q, err := format.ParseQuery(e)
	if q.Ends() { // it is recognised by its exact text, and an unknown status variable ends the list
		q.Status = slices.Concat(q.Status, bytes.Repeat([]byte{0xFF}, n))
	} else {
		q.Text = slices.Concat(q.Text, bytes.Repeat([]byte{' '}, n))
	}
	return format.AppendQuery(b, e.Header(), q), err
}

func (st *stream) sendJumping(events []byte) error {
	l, plan := &st.layout, st.layout.plan
	if l.sent == plan.OpeningSize && hasBody(plan) && plan.Size > int64(plan.End-plan.Start) {
		if err := st.moveCount(alias{st.name, plan.Start, aliasBody}.position()); err != nil {
			return err
		}
	}
	last, err := st.sendUpToLast(events)
	if last == nil || err != nil {
		return err
	}
	if err := st.moveCount(binlog.Position{File: st.name, Offset: plan.End - binlog.Offset(len(last))}); err != nil {
		return err
	}
	return st.sendCounted(last)
}

// sendCounted sends events, each with the count after it as its log_pos, for
// the readers that do go by log_pos.
func (st *stream) sendCounted(events []byte) error {
	l := &st.layout
	for l.resuming && len(events) > 0 {
		size := binlog.Event(events).Size()
		l.count.Offset += binlog.Offset(size)
		events, l.resuming = events[size:], l.count != l.resumeAt
	}
	from := l.count.Offset
	l.count.Offset += binlog.Offset(len(events))
	return st.sendRun(events, from)
}

func (st *stream) moveCount(to binlog.Position) error {
	l := &st.layout
	if l.count = to; l.resuming {
		l.resuming = to != l.resumeAt
		return nil
	}
	return ownError(st.jumpTo(to))
}
