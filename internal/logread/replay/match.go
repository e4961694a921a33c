package replay

import (
	"slices"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// A statement that finds no row succeeds, so the script follows each with a check.
// The message has no comma, at which the server would cut it.
const (
	rowIsMissing = "relay: the row of this line is gone or has been changed since; the transactions above this one are done; " +
		"to go on regardless make the rest of the script with --force"
	prepareRowCheck = `PREPARE row_was_found FROM "SET sql_mode = IF(ROW_COUNT() = 1, @@sql_mode, '` + rowIsMissing + `')";` + "\n" +
		"SET @row_is_missing = '" + rowIsMissing + "';\n"
)

// match is a row to be found.
type match struct {
	// Any Diff in row applies to base.
	row, base []rows.Value
	// compared lists the columns whose values the statement would destroy.
	compared []int
}

// where finds a row by its primary key, provided that it still has the values that
// are compared. Without a key it finds one row that is the same in every column.
func (w *changeWriter) where(d *draft, m match) error {
	start := len(d.text)
	d.write(" WHERE ")
	byKey, err := w.conditions(d, m)
	if !byKey {
		d.write(" LIMIT 1")
	}
	d.escape(start)
	return err
}

func (w *changeWriter) conditions(d *draft, m match) (byKey bool, err error) {
	t, separator := w.table, ""
	if len(t.Key) == 0 || slices.ContainsFunc(t.Key, func(i int) bool { return m.row[i].State == rows.Absent }) {
		for i, v := range m.row {
			switch {
			case t.isGenerated(i):
			case v.State == rows.Absent:
				return false, w.lacks(i)
			default:
				d.write(separator)
				separator = " AND "
				w.compare(d, m, i, w.encoder.AppendExactMatch)
			}
		}
		if separator == "" { // every column is generated
			d.write("TRUE")
		}
		return false, nil
	}
	for _, i := range t.Key {
		d.text, separator = w.encoder.AppendKeyMatch(append(d.text, separator...), &t.columns[i], m.row[i]), " AND "
	}
	if w.Force {
		return true, nil
	}
	for _, i := range m.compared {
		if start := len(d.text); !t.inKey[i] && !t.isGenerated(i) {
			if d.write(" AND "); !w.compare(d, m, i, w.encoder.AppendUnchanged) {
				d.text = d.text[:start]
			}
		}
	}
	return true, nil
}

// compare writes a condition on a column, and reports whether there was one. A
// generated column must not count: it may come out otherwise in the script's
// session, as one does that depends on the time zone.
func (w *changeWriter) compare(d *draft, m match, i int, condition func([]byte, *literal.Column, rows.Value, rows.Value) []byte) bool {
	t := w.table
	mayBeGenerated := t.generated == nil && (len(m.compared) > 1 || len(t.Key) == 0) // it never changes alone
	if mayBeGenerated {
		d.text = append(append(append(d.text, "(~"...), t.masks[i/maskBits]...), '&')
		d.text = append(rows.AppendUint(d.text, 1<<(i%maskBits)), " OR "...)
	}
	start := len(d.text)
	if d.text = condition(d.text, &t.columns[i], m.row[i], m.base[i]); len(d.text) == start {
		return false
	}
	if mayBeGenerated {
		d.write(")")
		w.deferred = true
	}
	return true
}

// requireRow stops the script unless the draft has changed a row. It goes on the
// same line, since the client reports an error by its line.
func (w *changeWriter) requireRow() {
	w.draft.write(" EXECUTE row_was_found;")
	w.countsRows = true
}

// requireRowOr is requireRow for an UPDATE that may rightly find its work done.
func (w *changeWriter) requireRowOr(done match) error {
	d := &w.draft
	d.write(" SET sql_mode = IF(ROW_COUNT() = 1 OR EXISTS (SELECT 1 FROM ")
	d.write(w.table.quoted)
	d.write(" WHERE ")
	_, err := w.conditions(d, done)
	d.write("), @@sql_mode, @row_is_missing);")
	w.countsRows = true
	return err
}
