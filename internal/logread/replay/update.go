package replay

import (
	"bytes"
	"slices"

	"github.com/mysql-relay/relay/internal/rows"
)

func (w *changeWriter) update(before, after []rows.Value) error {
	surelyChanges, err := w.findChanges(before, after)
	if err != nil || len(w.changed) == 0 {
		return err
	}
	from, to := match{before, before, w.changed}, match{w.merged, before, w.changed}
	if w.Undo {
		from, to = to, from
	}
	undoesCascade := w.Undo && w.mayBeCascade && slices.ContainsFunc(w.changed, func(i int) bool { return after[i].State != rows.Null })
	switch {
	case undoesCascade && w.mayRespell():
		err = w.restoreSpelling(before) // it runs after the statement below
	case !w.Undo && w.followsCascade && w.flags&rows.NoForeignKeyChecks == 0 && w.mayRespell():
		// MySQL 9.6 skips an UPDATE whose cascade finds a child that needs no change, as one
		// from 'ada' to 'Ada' does here. So it is made again, without the foreign keys.
		err, surelyChanges = w.updateUnchecked(from, to), false
		w.flags |= rows.NoForeignKeyChecks
		defer func() { w.flags &^= rows.NoForeignKeyChecks }()
	}
	if err != nil {
		return err
	}
	d := w.startUpdate(to.row)
	if err := w.where(d, from); err != nil {
		return err
	}
	switch d.end(); {
	case w.Force:
	case undoesCascade:
		w.requireCascade(before)
	case surelyChanges:
		w.requireRow()
	default:
		if err := w.requireRowOr(to); err != nil {
			return err
		}
	}
	return w.finish(nil)
}

// updateUnchecked writes an UPDATE that need not find its row.
func (w *changeWriter) updateUnchecked(from, to match) error {
	d := w.startUpdate(to.row)
	if err := w.where(d, from); err != nil {
		return err
	}
	d.end()
	return w.finish(nil)
}

// findChanges sets the columns to assign, those of them that change, and the row
// as it then is.
func (w *changeWriter) findChanges(before, after []rows.Value) (surelyChanges bool, err error) {
	t := w.table
	w.columns, w.changed, w.merged = w.columns[:0], w.changed[:0], append(w.merged[:0], before...)
	for i, v := range after {
		if v.State == rows.Absent {
			continue
		}
		switch w.merged[i] = v; {
		case t.isGenerated(i):
		case v.State != before[i].State || !bytes.Equal(v.Data, before[i].Data):
			if w.Undo && before[i].State == rows.Absent {
				return false, w.lacks(i)
			}
			w.columns, w.changed = append(w.columns, i), append(w.changed, i)
			// One document can be stored in several ways.
			surelyChanges = surelyChanges || before[i].State != rows.Absent && t.columns[i].Type != rows.JSON
			if w.Undo && !w.AllowCascades && hidesCascades(w.flags) && !t.changed[i] {
				t.changed[i], w.firstChanged = true, append(w.firstChanged, i)
			}
		case t.columns[i].Type.HasDateAndTime():
			// A column with ON UPDATE CURRENT_TIMESTAMP keeps its value only if it is assigned.
			w.columns = append(w.columns, i)
		}
	}
	return surelyChanges, nil
}

// startUpdate writes the statement up to its WHERE.
func (w *changeWriter) startUpdate(row []rows.Value) *draft {
	t, changed := w.table, w.changed
	d := w.start("UPDATE ", t.generated == nil && len(w.columns) > 1) // a generated column never changes alone
	d.write(" SET ")
	w.updated.set(t, w.columns, d.deferred)
	for k, i := range w.columns {
		d.text = append(d.text, w.updated.glue[k]...)
		c, start := &t.columns[i], len(d.text)
		if d.text = append(append(d.text, c.Quoted...), '='); len(changed) > 0 && changed[0] == i {
			d.text, changed = w.encoder.AppendValue(d.text, c, row[i]), changed[1:]
		} else {
			d.write(c.Quoted) // not the logged value, which would overwrite a later change
		}
		d.escape(start)
	}
	d.text = append(d.text, w.updated.glue[len(w.columns)]...)
	return d
}
