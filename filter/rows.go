package filter

import (
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
)

func (r *Rewriter) rows(e binlog.Event) error {
	if r.skipping {
		r.changed = true
		return nil
	}
	id, flags, err := binlog.ParseRowsHead(e)
	if err != nil {
		return err
	}
	switch table := r.lookUp(id); {
	case table == nil:
		// A server may end a statement with an event of no table and no rows.
		if r.changed = true; !isDummy(id) {
			return fmt.Errorf("a rows event is for table %d, which its statement has not mapped", id)
		}
	case !table.keep:
		if r.changed = true; len(r.mapped) > 1 {
			err = r.source.Verify(e) // damage may have given it the id of another table
		}
	case table.shape != nil:
		err = r.reshape(e, table)
	default:
		if err = r.startRows(e, false); err == nil {
			r.keep(e)
			r.hasRows = flags&binlog.StatementEnd == 0
		}
	}
	if err != nil || flags&binlog.StatementEnd == 0 {
		return err
	}
	return r.endStatement()
}

func isDummy(id binlog.TableID) bool { return id == 1<<48-1 || id == 1<<24-1 }

func (r *Rewriter) lookUp(id binlog.TableID) *mappedTable {
	for _, table := range slices.Backward(r.mapped) {
		if table.id == id {
			return table
		}
	}
	return nil
}

// startRows comes before each rows event that is made of e, and sends what was
// waiting for the statement's first. moved says that its rows enter or leave
// the kept set.
func (r *Rewriter) startRows(e binlog.Event, moved bool) error {
	if r.hasRows && moved != r.moved {
		if err := r.splitStatement(e); err != nil {
			return err
		}
	}
	if len(r.rowsQuery) > 0 {
		if r.showsOnlyMapped() {
			r.out.append(r.rowsQuery)
		} else {
			r.changed = true
		}
		r.rowsQuery = r.rowsQuery[:0]
	}
	r.releaseWaiting()
	r.lastRows, r.hasRows, r.moved, r.keptAny = r.out.size(), true, moved, true
	return nil
}

// splitStatement has the rest of a statement sent as a new one. A replica takes
// foreign_key_checks from the first rows event of each.
func (r *Rewriter) splitStatement(e binlog.Event) error {
	h := r.header(e)
	h.Kind = binlog.KindTableMap
	for _, table := range r.mapped {
		switch {
		case len(table.renamed) > 0:
			r.waiting = r.format.AppendEvent(r.waiting, h, table.renamed)
		case table.keep:
			r.waiting = r.format.AppendEvent(r.waiting, h, table.body)
		}
	}
	return r.flagLastRows()
}

func (r *Rewriter) endStatement() error {
	r.changed = r.changed || len(r.waiting)+len(r.rowsQuery) > 0
	r.waiting, r.rowsQuery, r.mapped = r.waiting[:0], r.rowsQuery[:0], r.mapped[:0]
	r.statement++
	return r.flagLastRows()
}

// flagLastRows sees to it that the last rows event sent ends its statement.
// Without that flag a replica skips the next statement's rows, in silence.
func (r *Rewriter) flagLastRows() error {
	if !r.hasRows {
		return nil
	}
	r.hasRows = false
	last := r.out.event(r.lastRows)
	if last == nil {
		return nil // it was only measured
	}
	_, flags, err := binlog.ParseRowsHead(last)
	if err != nil || flags&binlog.StatementEnd != 0 {
		return err
	}
	r.format.PatchRowsFlags(last, flags|binlog.StatementEnd)
	return nil
}
