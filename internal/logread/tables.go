package logread

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/catalog"
	"github.com/mysql-relay/relay/internal/rows"
)

// maxShapes bounds how many shapes of tables are kept decoded.
const maxShapes = 4096

// Describer asks a server about a table.
type Describer func(database, table string) (*catalog.Table, error)

var errNoServer = errors.New("set binlog_row_metadata=FULL on the primary, or name a server that has the table with --upstream and --user")

// Table is one shape of a table, shared by all events that have it.
type Table struct {
	*rows.Table
	// Borrowed is set if the names came from a server rather than the log.
	Borrowed bool

	selected bool
	slot     int
	describe Describer
	now      *catalog.Table
	whyNot   error
}

// OnServer returns the table as the named server has it, if that is this shape.
func (t *Table) OnServer() (*catalog.Table, error) {
	if t.describe == nil {
		return nil, errNoServer
	}
	if t.now == nil && t.whyNot == nil {
		if t.now, t.whyNot = t.describe(t.Database, t.Name); t.whyNot == nil {
			t.whyNot = t.now.Matches(t.Table)
		}
	}
	return t.now, t.whyNot
}

// FindNames makes sure that the columns have names, or says why they do not.
func (t *Table) FindNames() error {
	if t.HasNames {
		return nil
	}
	now, err := t.OnServer()
	if err != nil {
		return fmt.Errorf("the log has no column names for %v: %w", t.Table, err)
	}
	now.Complete(t.Table)
	t.Borrowed = true
	return nil
}

// tables decodes each shape once, and knows which the current statement uses.
type tables struct {
	selection *Selection
	describe  Describer
	shapes    map[string]*Table // by the bytes of a TABLE_MAP after its id and flags
	mapped    []mappedTable
}

type mappedTable struct {
	id    binlog.TableID
	table *Table
}

func (ts *tables) add(r *Record) (*Table, error) {
	head, err := r.Format.ParseTableMap(r.Event)
	if err != nil {
		return nil, err
	}
	shape := r.Event[binlog.RowsHeadSize : len(r.Event)-r.Format.TrailerSize()]
	t := ts.shapes[string(shape)]
	if t == nil {
		parsed, err := rows.ParseTable(string(head.Database), string(head.Table), head.Columns)
		if err != nil {
			return nil, err
		}
		if len(ts.shapes) == maxShapes {
			clear(ts.shapes)
		}
		t = &Table{Table: parsed, selected: ts.selection.hasTable(parsed.Database, parsed.Name), slot: len(ts.shapes), describe: ts.describe}
		ts.shapes[string(shape)] = t
	}
	ts.mapped = append(ts.mapped, mappedTable{head.ID, t})
	return t, nil
}

func (ts *tables) find(id binlog.TableID) *Table {
	for _, m := range slices.Backward(ts.mapped) {
		if m.id == id {
			return m.table
		}
	}
	return nil
}

// Memo keeps what a printer has worked out about each Table, in bounded memory.
type Memo[T any] struct {
	tables [maxShapes]*Table
	values [maxShapes]*T
}

// Get returns the value for t, calling build if it has none.
func (m *Memo[T]) Get(t *Table, build func(*Table) *T) *T {
	if m.tables[t.slot] != t {
		m.tables[t.slot], m.values[t.slot] = t, build(t)
	}
	return m.values[t.slot]
}
