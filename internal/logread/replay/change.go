package replay

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// batchBytes bounds the images that go into one INSERT.
const batchBytes = 64 << 10

var (
	foreignKeysOff = []byte("SET foreign_key_checks = 0;\n")
	foreignKeysOn  = []byte("SET foreign_key_checks = 1;\n")
)

// changeWriter turns rows events into statements.
type changeWriter struct {
	Options
	spool *spool
	// deferred is set once a statement has been left for the server to finish,
	// and countsRows once one has been followed by rowWasFound.
	deferred, countsRows bool

	table        *target
	flags        rows.Flags
	mayBeCascade bool
	// guarded has each DELETE follow a look for rows that it would cascade to.
	guarded bool
	// firstChanged lists the columns whose change, in this event and in no earlier
	// one, may have cascaded unseen.
	firstChanged []int

	walker            rows.Walker
	encoder           literal.Encoder
	draft, guard      draft
	columns, changed  []int
	inserted, updated list
	insertHead        []byte // up to VALUES, for the columns of inserted
	values            []byte // of the INSERT being gathered, if it is an undo
	ends              []int  // of each row in values
	merged            []rows.Value
}

func (w *changeWriter) write(t *target, entry *logread.Entry, guarded bool) (err error) {
	e := &entry.Rows
	w.table, w.flags, w.mayBeCascade, w.guarded, w.firstChanged = t, e.Flags, mayBeCascade(entry), guarded, w.firstChanged[:0]
	from, to := &w.walker.Before, &w.walker.After
	if w.Undo {
		from, to = to, from
	}
	for w.walker.Reset(t.Table.Table, e); err == nil && w.walker.Next(); {
		w.encoder.Reset()
		switch {
		case e.Op == rows.Update:
			err = w.update(w.walker.Before.Values, w.walker.After.Values)
		case len(to.Values) == 0:
			err = w.delete(from.Values)
		default:
			err = w.insert(to)
		}
	}
	if err != nil {
		return err
	}
	return w.walker.Err()
}

func (w *changeWriter) lacks(column int) error {
	return fmt.Errorf("its row image of %v lacks column %s: the change was logged without binlog_row_image=FULL",
		w.table.Table.Table, w.table.columns[column].Quoted)
}

func (w *changeWriter) start(verb string, deferred bool) *draft {
	w.deferred = w.deferred || deferred
	w.draft.begin(deferred)
	w.draft.write(verb)
	w.draft.writeName(w.table.quoted)
	return &w.draft
}

// finish spools the draft, after any statements that lead up to it.
func (w *changeWriter) finish(lead []byte) error {
	if err := w.encoder.Err(); err != nil {
		return fmt.Errorf("table %v, %w", w.table.Table.Table, err)
	}
	if w.draft.write("\n"); w.flags&rows.NoForeignKeyChecks != 0 {
		w.spool.add(foreignKeysOff, w.encoder.Preamble, lead, w.draft.text, foreignKeysOn)
	} else {
		w.spool.add(w.encoder.Preamble, lead, w.draft.text)
	}
	return nil
}

// insert writes the walker's row, and as many after it as go into one statement.
func (w *changeWriter) insert(image *rows.Image) error {
	if err := w.startInsert(image.Values); err != nil {
		return err
	}
	d, first := &w.draft, len(w.draft.text)
	w.ends = w.ends[:0]
	for batched, more := 0, true; more; more = batched < batchBytes && w.walker.Next() {
		d.write("\n(")
		w.appendRow(image.Values)
		d.write("),")
		batched, w.ends = batched+len(image.Raw), append(w.ends, len(d.text)-first)
	}
	if w.Undo && len(w.ends) > 1 { // a row may refer to one that was deleted after it
		w.values, d.text = append(w.values[:0], d.text[first:]...), d.text[:first]
		for n := len(w.ends) - 1; n > 0; n-- {
			d.text = append(d.text, w.values[w.ends[n-1]:w.ends[n]]...)
		}
		d.text = append(d.text, w.values[:w.ends[0]]...)
	}
	if d.text = d.text[:len(d.text)-len(",")]; len(w.ends) == 1 {
		d.text[first] = ' ' // a single row needs no line of its own
	}
	d.end()
	return w.finish(nil)
}

// startInsert writes the statement up to its first row.
func (w *changeWriter) startInsert(row []rows.Value) error {
	t, d := w.table, &w.draft
	w.columns = w.columns[:0]
	for i := range row {
		switch {
		case t.isGenerated(i):
		case row[i].State != rows.Absent:
			w.columns = append(w.columns, i)
		case w.Undo:
			return w.lacks(i)
		}
	}
	deferred := t.generated == nil && len(w.columns) > 0
	if !w.inserted.set(t, w.columns, deferred) {
		d.text, d.deferred = append(d.text[:0], w.insertHead...), deferred
		return nil
	}
	w.start("INSERT INTO ", deferred).write(" (")
	for k, i := range w.columns {
		d.text = append(d.text, w.inserted.glue[k]...)
		d.writeName(t.columns[i].Quoted)
	}
	d.text = append(append(d.text, w.inserted.glue[len(w.columns)]...), ") VALUES"...)
	w.insertHead = append(w.insertHead[:0], d.text...)
	return nil
}

func (w *changeWriter) appendRow(row []rows.Value) {
	l, text := &w.inserted, w.draft.text
	for k, i := range l.columns {
		text = append(text, l.glue[k]...)
		c, start := &l.table.columns[i], len(text)
		if text = w.encoder.AppendValue(text, c, row[i]); l.deferred && c.HoldsText {
			w.draft.text = text
			w.draft.escapeInQuotes(start)
			text = w.draft.text
		}
	}
	w.draft.text = append(text, l.glue[len(l.columns)]...) //nolint:gocritic // text began as w.draft.text
}

func (w *changeWriter) delete(row []rows.Value) error {
	m := match{row: row, base: row, compared: w.table.all}
	w.guard.text = w.guard.text[:0]
	if w.guarded {
		if err := w.writeGuard(m); err != nil {
			return err
		}
	}
	d := w.start("DELETE FROM ", false)
	if err := w.where(d, m); err != nil {
		return err
	}
	if d.end(); !w.Force {
		w.requireRow()
	}
	return w.finish(w.guard.text)
}

func (w *changeWriter) update(before, after []rows.Value) error {
	t, surelyChanges := w.table, false
	w.columns, w.changed, w.merged = w.columns[:0], w.changed[:0], append(w.merged[:0], before...)
	for i, v := range after {
		if v.State == rows.Absent {
			continue
		}
		switch w.merged[i] = v; {
		case t.isGenerated(i):
		case v.State != before[i].State || !bytes.Equal(v.Data, before[i].Data):
			if w.Undo && before[i].State == rows.Absent {
				return w.lacks(i)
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
	if len(w.changed) == 0 {
		return nil
	}
	from, to := match{before, before, w.changed}, match{w.merged, before, w.changed}
	if w.Undo {
		from, to = to, from
	}
	undoesCascade := w.Undo && w.mayBeCascade && slices.ContainsFunc(w.changed, func(i int) bool { return after[i].State != rows.Null })
	if undoesCascade {
		if err := w.restoreSpelling(before); err != nil { // an undo runs last first
			return err
		}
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
