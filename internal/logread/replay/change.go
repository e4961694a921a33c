package replay

import (
	"bytes"
	"fmt"
	"slices"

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
	spool *spool
	undo  bool
	// deferred is set once a statement has been left for the server to finish.
	deferred bool

	table   *target
	flags   rows.Flags
	walker  rows.Walker
	encoder literal.Encoder
	draft   draft
	batch   []rows.Value // the rows of an INSERT, one after another
	current []rows.Value
}

func (w *changeWriter) write(t *target, e *rows.Event) (err error) {
	w.table, w.flags, w.batch = t, e.Flags, w.batch[:0]
	from, to, batched := &w.walker.Before, &w.walker.After, 0
	if w.undo {
		from, to = to, from
	}
	for w.walker.Reset(t.Table.Table, e); err == nil && w.walker.Next(); {
		switch {
		case e.Op == rows.Update:
			err = w.update(w.walker.Before.Values, w.walker.After.Values)
		case len(to.Values) == 0:
			err = w.delete(from.Values)
		default:
			w.batch = append(w.batch, to.Values...)
			if batched += len(to.Raw); batched >= batchBytes {
				batched, err = 0, w.insert()
			}
		}
	}
	if err == nil && len(w.batch) > 0 {
		err = w.insert()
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

func (w *changeWriter) start(verb string) *draft {
	w.encoder.Reset()
	w.draft.reset()
	w.draft.text = append(append(w.draft.text, verb...), w.table.quoted...)
	return &w.draft
}

// finish spools the statement. If it assigns columns that may be generated, the
// server is left to take those out.
func (w *changeWriter) finish(mayAssignGenerated bool) error {
	if err := w.encoder.Err(); err != nil {
		return fmt.Errorf("table %v, %w", w.table.Table.Table, err)
	}
	var sql []byte
	if mayAssignGenerated && w.table.generated == nil {
		sql, w.deferred = w.draft.deferred(w.table), true
	} else {
		sql = w.draft.plain()
	}
	if w.flags&rows.NoForeignKeyChecks != 0 {
		w.spool.add(foreignKeysOff, w.encoder.Preamble, sql, foreignKeysOn)
	} else {
		w.spool.add(w.encoder.Preamble, sql)
	}
	return nil
}

func (w *changeWriter) insert() error {
	t, width := w.table, len(w.table.columns)
	d := w.start("INSERT INTO ")
	d.write(" (")
	for i, v := range w.batch[:width] {
		if v.State == rows.Absent && w.undo && !t.isGenerated(i) {
			return w.lacks(i)
		}
		if v.State != rows.Absent && !t.isGenerated(i) {
			d.item(i)
			d.write(t.columns[i].Quoted)
		}
	}
	d.endList(") VALUES")
	count := len(w.batch) / width
	for n := range count {
		row := w.batch[n*width:]
		if w.undo { // a row may refer to one that was deleted after it
			row = w.batch[(count-1-n)*width:]
		}
		switch {
		case n > 0:
			d.write(",\n(")
		case count > 1:
			d.write("\n(")
		default:
			d.write(" (")
		}
		for i, v := range row[:width] {
			if v.State != rows.Absent && !t.isGenerated(i) {
				d.item(i)
				d.text = w.encoder.AppendValue(d.text, &t.columns[i], v)
			}
		}
		d.endList(")")
	}
	w.batch = w.batch[:0]
	return w.finish(len(d.items) > 0)
}

func (w *changeWriter) delete(row []rows.Value) error {
	w.start("DELETE FROM ")
	if err := w.where(row, row); err != nil {
		return err
	}
	return w.finish(false)
}

func (w *changeWriter) update(before, after []rows.Value) error {
	t, changed := w.table, 0
	d := w.start("UPDATE ")
	d.write(" SET ")
	for i, v := range after {
		differs := v.State != before[i].State || !bytes.Equal(v.Data, before[i].Data)
		// A column with ON UPDATE CURRENT_TIMESTAMP keeps its value only if it is assigned.
		if v.State == rows.Absent || t.isGenerated(i) || !differs && !t.columns[i].Type.HasDateAndTime() {
			continue
		}
		d.item(i)
		if d.text = append(append(d.text, t.columns[i].Quoted...), '='); !differs {
			d.write(t.columns[i].Quoted) // not the logged value, which would overwrite a later change
			continue
		}
		if changed++; w.undo {
			if v = before[i]; v.State == rows.Absent {
				return w.lacks(i)
			}
		}
		d.text = w.encoder.AppendValue(d.text, &t.columns[i], v)
	}
	if changed == 0 {
		return nil
	}
	d.endList("")
	w.current = append(w.current[:0], before...)
	for i, v := range after {
		if w.undo && v.State != rows.Absent {
			w.current[i] = v
		}
	}
	if err := w.where(w.current, before); err != nil {
		return err
	}
	// A generated column never changes alone.
	return w.finish(len(d.items) > 1)
}

// where finds row by its primary key, or else one row that is the same in every
// column. Any Diff in row applies to base.
func (w *changeWriter) where(row, base []rows.Value) error {
	t, d, separator := w.table, &w.draft, " WHERE "
	if len(t.Key) > 0 && !slices.ContainsFunc(t.Key, func(i int) bool { return row[i].State == rows.Absent }) {
		for _, i := range t.Key {
			d.text, separator = w.encoder.AppendKeyMatch(append(d.text, separator...), &t.columns[i], row[i]), " AND "
		}
		return nil
	}
	for i, v := range row {
		switch {
		case t.isGenerated(i):
		case v.State == rows.Absent:
			return w.lacks(i)
		default:
			d.text, separator = w.encoder.AppendExactMatch(append(d.text, separator...), &t.columns[i], v, base[i]), " AND "
		}
	}
	d.write(" LIMIT 1")
	return nil
}
