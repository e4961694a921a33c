package filter

import (
	"bytes"
	"errors"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/rows"
)

// mappedTable is all that follows from the bytes of one TABLE_MAP.
type mappedTable struct {
	*knownTable
	body      []byte
	id        binlog.TableID
	renamed   []byte // the event's new body, if it needs one
	renaming  binlog.Precedent
	shape     *Shape // nil unless rows or masks apply
	statement uint64 // the last one that mapped it
}

// tableCache remembers verdicts by the whole body of the TABLE_MAP: a table id
// alone means nothing past its statement. It holds few, since each reader has
// its own; what follows from a name alone, the filter remembers for them all.
type tableCache struct {
	recent [256]*mappedTable // by the low byte of the table id
	// shapes are dear to make. Their keys are the rules' indexes and the columns,
	// so that the same table of many tenants has one.
	shapes map[string]*Shape
	bytes  int    // roughly
	key    []byte // scratch
}

const tableCacheLimit = 4 << 20

func (r *Rewriter) tableMap(e binlog.Event) error {
	body := r.source.Body(e)
	switch {
	case r.skipping:
		r.changed = true
		return nil
	case len(body) == 0:
		return errors.New("a TABLE_MAP event is empty")
	}
	table := r.tables.recent[body[0]]
	if table == nil || !bytes.Equal(table.body, body) {
		var err error
		if table, err = r.mapTable(e, table); err != nil {
			return err
		}
		r.tables.recent[body[0]] = table
	}
	if table.safeDiffers && r.plan.Difference == "" {
		r.plan.Difference = difference(table.keep, "rows of "+table.database+"."+table.name, "treat it as the table that it is a copy of")
	}
	r.mapped, table.statement = append(r.mapped, table), r.statement
	switch {
	case !table.keep:
		r.changed = true
	case len(table.renamed) > 0:
		r.changed = true
		return r.renameTable(e, table)
	default:
		r.waiting = r.appendCopy(r.waiting, e)
	}
	return nil
}

// renameTable adds a TABLE_MAP with the new name to what waits.
func (r *Rewriter) renameTable(e binlog.Event, table *mappedTable) error {
	var alike bool
	if r.waiting, alike = table.renaming.Append(r.waiting, r.source, e); alike {
		return nil
	}
	if err := r.source.Verify(e); err != nil {
		return err
	}
	start := len(r.waiting)
	if r.waiting = r.format.AppendEvent(r.waiting, r.header(e), table.renamed); r.source.Checksum {
		table.renaming.Set(e, r.waiting[start:])
	}
	return nil
}

// mapTable reuses the memory of old, unless the current statement needs that table too.
func (r *Rewriter) mapTable(e binlog.Event, old *mappedTable) (*mappedTable, error) {
	// A damaged name could drop rows that no replica would then miss.
	if err := r.source.Verify(e); err != nil {
		return nil, err
	}
	m, err := r.source.ParseTableMap(e)
	if err != nil {
		return nil, err
	}
	if r.tables.bytes > tableCacheLimit {
		r.tables, old = tableCache{}, nil
	}
	table := old
	if old == nil || old.statement == r.statement {
		table = &mappedTable{}
	}
	table.id, table.knownTable = m.ID, r.tables.named(r.filter, m.Database, m.Table)
	table.body, table.renamed, table.shape = table.body[:0], table.renamed[:0], nil
	table.renaming.Forget()
	if table.rulesKey != "" {
		if table.shape, err = r.tables.shapeOf(&r.filter.restrictions, table.knownTable, m.Columns); err != nil {
			return nil, impassable("%v", err)
		}
	}
	if table.newDatabase != nil {
		m.Database = table.newDatabase
		table.renamed = m.AppendBody(table.renamed)
	}
	// Only now can it be found, so that a failure above happens again.
	room := cap(table.body)
	table.body = append(table.body, r.source.Body(e)...)
	const copies = 4 // body, renamed, and two in renaming
	r.tables.bytes += copies * (cap(table.body) - room)
	return table, nil
}

func (c *tableCache) named(f *Filter, database, name []byte) *knownTable {
	c.key = append(append(append(c.key[:0], byte(len(database))), database...), name...)
	known := f.tables.get(c.key)
	if known == nil {
		known = f.judgeTable(string(database), string(name))
		f.tables.put(c.key, known, maxKnownTables)
	}
	return known
}

// shapeOf returns nil for a table that is sent whole.
func (c *tableCache) shapeOf(rs *restrictions, table *knownTable, columns []byte) (*Shape, error) {
	c.key = append(append(c.key[:0], table.rulesKey...), columns...)
	if shape, known := c.shapes[string(c.key)]; known {
		return shape, nil
	}
	parsed, err := rows.ParseTable(table.database, table.name, columns)
	if err != nil {
		return nil, err
	}
	shape, err := rs.shape(parsed, table.matching, table.nearlyMatching)
	if err != nil {
		return nil, err
	}
	if shape.keepsAll() {
		shape = nil
	}
	if c.shapes == nil {
		c.shapes = map[string]*Shape{}
	}
	const columnSize, ruleSize = 100, 1000
	c.shapes[string(c.key)] = shape
	c.bytes += 2*len(c.key) + columnSize*len(parsed.Columns) + ruleSize*len(table.matching)
	return shape, nil
}
