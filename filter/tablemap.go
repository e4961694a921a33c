package filter

import (
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/rows"
)

// mappedTable is all that follows from the bytes of one TABLE_MAP.
type mappedTable struct {
	body    string
	id      binlog.TableID
	name    string
	keep    bool
	renamed []byte // the event's new body, if it needs one
	// stored and sent are the event that was last renamed, before and after.
	stored, sent binlog.Event
	shape        *Shape // nil unless rows or masks apply
	// safeDiffers is set, to the table's full name, if mode "safe" would decide otherwise.
	safeDiffers string
}

// tableCache remembers verdicts by the whole body of the TABLE_MAP. A table id
// alone means nothing past its statement.
type tableCache struct {
	byBody map[string]*mappedTable
	bytes  int
	// recent saves hashing: it is indexed by the low byte of the table id.
	recent [256]*mappedTable
}

const tableCacheLimit = 1 << 20

func (c *tableCache) get(body []byte) *mappedTable {
	if len(body) == 0 {
		return nil
	}
	recent := &c.recent[body[0]]
	if *recent == nil || (*recent).body != string(body) {
		*recent = c.byBody[string(body)]
	}
	return *recent
}

func (c *tableCache) add(table *mappedTable) {
	if c.bytes += len(table.body); c.byBody == nil || c.bytes > tableCacheLimit {
		*c = tableCache{byBody: map[string]*mappedTable{}, bytes: len(table.body)}
	}
	c.byBody[table.body] = table
}

func (r *Rewriter) tableMap(e binlog.Event) error {
	if r.skipping {
		r.changed = true
		return nil
	}
	table := r.tables.get(r.source.Body(e))
	if table == nil {
		var err error
		if table, err = r.judgeTable(e); err != nil {
			return err
		}
		r.tables.add(table)
	}
	if table.safeDiffers != "" {
		r.differs(table.keep, "rows of "+table.safeDiffers, "treat it as the table that it is a copy of")
	}
	r.mapped = append(r.mapped, table)
	switch {
	case !table.keep:
		r.changed = true
	case table.renamed != nil:
		r.changed = true
		return r.renameTable(e, table)
	default:
		r.waiting = r.appendCopy(r.waiting, e)
	}
	return nil
}

// renameTable adds a TABLE_MAP with the new name to what waits. Within a second,
// a table's maps differ only in log_pos.
func (r *Rewriter) renameTable(e binlog.Event, table *mappedTable) error {
	var alike bool
	if r.waiting, alike = r.source.AppendAlike(r.waiting, e, table.stored, table.sent); alike {
		return nil
	}
	if err := r.source.Verify(e); err != nil {
		return err
	}
	table.stored, table.sent = append(table.stored[:0], e...), r.format.AppendEvent(table.sent[:0], r.header(e), table.renamed)
	r.waiting = append(r.waiting, table.sent...)
	return nil
}

func (r *Rewriter) judgeTable(e binlog.Event) (*mappedTable, error) {
	// A damaged name could drop rows that no replica would then miss.
	if err := r.source.Verify(e); err != nil {
		return nil, err
	}
	m, err := r.source.ParseTableMap(e)
	if err != nil {
		return nil, err
	}
	f, database, name := r.filter, string(m.Database), string(m.Table)
	table := &mappedTable{body: string(r.source.Body(e)), id: m.ID, name: name, keep: f.KeepsTable(database, name)}
	if table.keep != f.names.safeTable(f.Rename(database), name).keep {
		table.safeDiffers = database + "." + name
	}
	if !table.keep {
		return table, nil
	}
	if f.Restricts(database, name) {
		columns, err := rows.ParseTable(database, name, m.Columns)
		if err == nil {
			table.shape, err = f.Shape(columns)
		}
		if err != nil {
			return nil, impassable("%v", err)
		}
	}
	if renamed := f.Rename(database); renamed != database {
		m.Database = []byte(renamed)
		table.renamed = m.AppendBody(nil)
	}
	return table, nil
}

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
		err = r.reshape(e, table.shape)
	default:
		if err = r.startRows(e, false); err == nil {
			r.keep(e)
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
		case table.renamed != nil:
			r.waiting = r.format.AppendEvent(r.waiting, h, table.renamed)
		case table.keep:
			r.waiting = r.format.AppendEvent(r.waiting, h, []byte(table.body))
		}
	}
	return r.flagLastRows()
}

func (r *Rewriter) endStatement() error {
	r.changed = r.changed || len(r.waiting)+len(r.rowsQuery) > 0
	r.waiting, r.rowsQuery, r.mapped = r.waiting[:0], r.rowsQuery[:0], r.mapped[:0]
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
