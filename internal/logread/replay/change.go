package replay

import (
	"fmt"

	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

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

	table *target
	flags rows.Flags
	// mayBeCascade is said of this event, and followsCascade of the one before it.
	mayBeCascade, followsCascade bool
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
	w.followsCascade = w.mayBeCascade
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
