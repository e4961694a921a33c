package logread

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/catalog"
	"github.com/mysql-relay/relay/internal/rows"
)

// maxWeight bounds the shapes that are kept decoded, at about 100 MB. A column
// counts for one, and a table or a few labels as much.
const maxWeight = 400_000

// Describer asks a server about a table.
type Describer func(database, table string) (*catalog.Table, error)

var errNoServer = errors.New("set binlog_row_metadata=FULL on the primary, or name a server that has the table with --upstream and --user")

// Table is one shape of a table, shared by all events that have it.
type Table struct {
	*rows.Table
	// Borrowed is set if the names came from a server rather than the log.
	Borrowed bool

	selected bool
	weight   int
	memo     any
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
	weight    int
	mapped    []mappedTable
}

type mappedTable struct {
	id         binlog.TableID
	table      *Table
	referredTo bool
}

func (ts *tables) add(r *Record) (*Table, error) {
	const referredTo = 1 << 1                                                         // TM_REFERRED_FK_DB_F
	id, flags, err := binlog.ParseRowsHead(r.Event[:binlog.HeaderSize+len(r.Body())]) // the two kinds start alike
	if err != nil {
		return nil, err
	}
	shape := r.Body()[binlog.RowsHeadSize-binlog.HeaderSize:]
	t := ts.shapes[string(shape)]
	if t == nil {
		if t, err = ts.parse(r); err != nil {
			return nil, err
		}
		ts.keep(string(shape), t)
	}
	ts.mapped = append(ts.mapped, mappedTable{id, t, flags&referredTo != 0})
	return t, nil
}

func (ts *tables) parse(r *Record) (*Table, error) {
	head, err := r.Format.ParseTableMap(r.Event)
	if err != nil {
		return nil, err
	}
	parsed, err := rows.ParseTable(string(head.Database), string(head.Table), head.Columns)
	if err != nil {
		return nil, err
	}
	return &Table{
		Table: parsed, selected: ts.selection.hasTable(parsed.Database, parsed.Name), describe: ts.describe,
		weight: 2 + len(parsed.Columns) + len(head.Columns)/32,
	}, nil
}

// keep makes room at random: forgetting the oldest would keep nothing of use
// from a log that goes round more tables than fit.
func (ts *tables) keep(shape string, t *Table) {
	for ts.weight += t.weight; ts.weight > maxWeight && len(ts.shapes) > 0; {
		for other, evicted := range ts.shapes {
			delete(ts.shapes, other)
			ts.weight -= evicted.weight
			break
		}
	}
	ts.shapes[shape] = t
}

func (ts *tables) find(id binlog.TableID) (_ *Table, referredTo bool) {
	for _, m := range slices.Backward(ts.mapped) {
		if m.id == id {
			return m.table, m.referredTo
		}
	}
	return nil, false
}

// Memo returns what the job's Visitor has worked out about t, calling build the
// first time. It is forgotten along with the table.
func Memo[T any](t *Table, build func(*Table) *T) *T {
	value, ok := t.memo.(*T)
	if !ok {
		value = build(t)
		t.memo = value
	}
	return value
}
