package filter

import (
	"bytes"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/rows"
)

// reshape applies rows and masks to a rows event. An UPDATE that moves a row
// into or out of the kept set becomes an insert or a delete, so one event may
// become several: one for each run of rows with the same operation.
func (r *Rewriter) reshape(e binlog.Event, table *mappedTable) error {
	if err := r.source.Verify(e); err != nil {
		return err
	}
	in, shape := &r.rowsEvent, table.shape
	if err := in.Parse(rows.FormatOf(e.Kind()), r.source.Body(e)); err != nil {
		return err
	}
	// Tables that are alike share a shape, and its errors must name this one.
	shape.table.Database, shape.table.Name = table.database, table.name
	running, inRun := in.Op, false
	for r.walker.ResetPicking(shape.table, in, shape.picks); r.walker.Next(); {
		op, send, err := r.rowOperation(shape)
		if err != nil {
			return impassable("%v", err)
		}
		if !send {
			continue
		}
		if !inRun || op != running {
			if inRun {
				r.endRun(e, false)
			}
			if err := r.startRun(e, op, shape); err != nil {
				return err
			}
			running, inRun = op, true
		}
		r.appendRow(op, shape)
	}
	if r.changed = r.changed || !inRun; inRun {
		r.endRun(e, in.Flags&rows.EndOfStatement != 0)
	}
	return r.walker.Err()
}

// rowOperation tells what the reader must do for the walker's row, if anything.
func (r *Rewriter) rowOperation(shape *Shape) (_ rows.Op, send bool, err error) {
	op, before, after := r.rowsEvent.Op, r.walker.Before.Values, r.walker.After.Values
	switch {
	case len(shape.predicates) == 0:
		return op, true, nil
	case op == rows.Insert:
		send, err = shape.Match(after)
		return op, send, err
	}
	was, err := shape.Match(before)
	if op == rows.Delete || err != nil {
		return op, was, err
	}
	if !r.walker.Picking() { // what an after image leaves out has not changed
		r.completed.Values = append(r.completed.Values[:0], after...)
		after = r.completed.Values
		for i, v := range after {
			if v.State == rows.Absent {
				after[i] = before[i]
			}
		}
	}
	is, err := shape.Match(after)
	switch {
	case err != nil || was == is:
		return rows.Update, is, err
	case was:
		return rows.Delete, true, nil
	case r.walker.Picking():
		return rows.Insert, true, nil
	}
	return rows.Insert, true, shape.completeForInsert(after, before)
}

// startRun begins an event for rows of e to which op happens.
func (r *Rewriter) startRun(e binlog.Event, op rows.Op, shape *Shape) error {
	in := &r.rowsEvent
	if err := r.startRows(e, op != in.Op); err != nil {
		return err
	}
	if op == in.Op && r.payloadAt == 0 && len(shape.omitted) == 0 {
		r.out.held = append(r.out.held, e[:len(e)-r.source.TrailerSize()-len(in.Images)]...)
		return nil
	}
	h, head := r.header(e), *in
	if op != in.Op {
		// The extra data of an update names two partitions; a replica needs neither.
		head.Op, head.Partial, head.Extra = op, false, nil
		// The primary neither inserted nor deleted the row: nothing may cascade from it.
		head.Flags |= rows.NoForeignKeyChecks
		if h.Kind = head.Kind(); op == rows.Insert && !r.walker.Picking() {
			head.After = bytes.Repeat([]byte{0xFF}, len(in.After))
		}
	}
	if len(shape.omitted) > 0 {
		head.Before, head.After = shape.withoutOmitted(head.Before), shape.withoutOmitted(head.After)
	}
	r.out.held = head.AppendHead(h.Append(r.out.held, 0))
	return nil
}

func (r *Rewriter) appendRow(op rows.Op, shape *Shape) {
	if op != rows.Insert {
		r.appendImage(&r.walker.Before, shape, false)
	}
	switch in := &r.rowsEvent; {
	case op == rows.Delete:
	case op == in.Op || r.walker.Picking():
		r.appendImage(&r.walker.After, shape, in.Partial)
	default:
		r.appendImage(&r.completed, shape, false)
	}
}

func (r *Rewriter) appendImage(image *rows.Image, shape *Shape, partial bool) {
	if len(shape.masks) == 0 && image.Raw != nil {
		r.out.held = append(r.out.held, image.Raw...)
		return
	}
	shape.Mask(image.Values)
	r.out.held = shape.table.AppendEdited(r.out.held, image, partial)
}

// endRun finishes the event that startRun began.
func (r *Rewriter) endRun(e binlog.Event, endsStatement bool) {
	start := int(r.lastRows - r.out.gone)
	made := binlog.Event(r.out.held[start:])
	made.SetStatementEnd(endsStatement)
	same := !r.moved && bytes.Equal(made[binlog.HeaderSize:], r.source.Body(e))
	if r.changed = r.changed || !same; same && r.payloadAt == 0 && made.Size() == len(e) {
		r.out.held = append(r.out.held, e[len(made):]...) // its checksum
	} else {
		r.out.held = r.format.FinishEvent(r.out.held, start)
	}
}
