package replay

import "github.com/mysql-relay/relay/internal/rows"

// batchBytes bounds the images that go into one INSERT.
const batchBytes = 64 << 10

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
