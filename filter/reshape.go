package filter

import (
	"bytes"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/rows"
)

// reshape applies rows and masks to a rows event. An UPDATE that moves a row
// into or out of the kept set becomes an insert or a delete, so one event may
// become several: one for each run of rows with the same operation.
func (r *Rewriter) reshape(e binlog.Event, shape *Shape) error {
	if err := r.source.Verify(e); err != nil {
		return err
	}
	var in rows.Event
	if err := in.Parse(rows.FormatOf(e.Kind()), r.source.Body(e)); err != nil {
		return err
	}
	r.row = r.row[:0]
	running := in.Op // of the event that is growing in r.row
	for r.walker.Reset(shape.table, &in); r.walker.Next(); {
		op, send, err := r.rowOperation(in.Op, shape)
		if err != nil {
			return impassable("%v", err)
		}
		if !send {
			continue
		}
		if op != running {
			if err := r.sendRun(e, &in, running, false); err != nil {
				return err
			}
			running = op
		}
		if len(r.row) == 0 {
			r.row = appendRunHead(r.row, in, op)
		}
		r.appendRow(&in, op, shape)
	}
	if err := r.walker.Err(); err != nil {
		return err
	}
	r.changed = r.changed || len(r.row) == 0
	return r.sendRun(e, &in, running, in.Flags&rows.EndOfStatement != 0)
}

// rowOperation tells what the reader must do for the walker's row, if anything.
func (r *Rewriter) rowOperation(op rows.Op, shape *Shape) (_ rows.Op, send bool, err error) {
	before, after := r.walker.Before.Values, r.walker.After.Values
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
	// What an after image leaves out has not changed.
	r.values = append(r.values[:0], after...)
	for i, v := range after {
		if v.State == rows.Absent {
			r.values[i] = before[i]
		}
	}
	is, err := shape.Match(r.values)
	switch {
	case err != nil || was == is:
		return rows.Update, is, err
	case was:
		return rows.Delete, true, nil
	}
	return rows.Insert, true, shape.completeForInsert(r.values, before)
}

func appendRunHead(b []byte, in rows.Event, op rows.Op) []byte {
	in.Flags &^= rows.EndOfStatement
	if op != in.Op {
		// The extra data of an update names two partitions; a replica needs neither.
		in.Op, in.Partial, in.Extra = op, false, nil
		// The primary neither inserted nor deleted the row: nothing may cascade from it.
		in.Flags |= rows.NoForeignKeyChecks
		if op == rows.Insert {
			in.After = bytes.Repeat([]byte{0xFF}, len(in.After))
		}
	}
	return in.AppendHead(b)
}

func (r *Rewriter) appendRow(in *rows.Event, op rows.Op, shape *Shape) {
	if op != rows.Insert {
		r.appendImage(&r.walker.Before, shape, false)
	}
	switch op {
	case rows.Delete:
	case in.Op:
		r.appendImage(&r.walker.After, shape, in.Partial)
	default:
		r.appendImage(&rows.Image{Values: r.values}, shape, false)
	}
}

func (r *Rewriter) appendImage(image *rows.Image, shape *Shape, partial bool) {
	switch shape.Mask(image.Values); {
	case len(shape.masks) == 0 && image.Raw != nil:
		r.row = append(r.row, image.Raw...)
	case partial:
		r.row = shape.table.AppendPartialImage(r.row, image.Values)
	default:
		r.row = shape.table.AppendImage(r.row, image.Values)
	}
}

// sendRun makes an event of the body in r.row, if it has any rows.
func (r *Rewriter) sendRun(e binlog.Event, in *rows.Event, op rows.Op, endsStatement bool) error {
	if len(r.row) == 0 {
		return nil
	}
	h := r.header(e)
	if op != in.Op {
		h.Kind = rows.Format{Op: op, V1: in.V1}.Kind()
	}
	if endsStatement {
		r.row[binlog.RowsHeadSize-binlog.HeaderSize-2] |= byte(binlog.StatementEnd)
	}
	r.changed = r.changed || h.Kind != e.Kind() || !bytes.Equal(r.row, r.source.Body(e))
	err := r.startRows(e, op != in.Op)
	r.out.held = r.format.AppendEvent(r.out.held, h, r.row)
	r.row = r.row[:0]
	return err
}
