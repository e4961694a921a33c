package filter

import (
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/filter/mask"
	"github.com/mysql-relay/relay/filter/where"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

// Shape is the rows and masks of a filter, bound to one form of one table. It
// is not safe for concurrent use.
type Shape struct {
	table      *rows.Table
	predicates []*where.Predicate
	masks      []columnMask
	omitted    []int // columns that the replica computes
	picks      *rows.Picks
}

type columnMask struct {
	column int
	mask   *mask.Mask
}

// Shape binds rows and masks to a table, named as on the primary. It fails if
// they cannot be enforced. For a table without any, it keeps every row as it is.
func (f *Filter) Shape(table *rows.Table) (*Shape, error) {
	rs := &f.restrictions
	matching := rs.matching(table.Database, table.Name)
	return rs.shape(table, matching, rs.nearlyMatching(table.Database, table.Name, matching))
}

func (rs *restrictions) shape(table *rows.Table, matching, nearlyMatching []int) (*Shape, error) {
	if !table.HasNames && len(matching)+len(nearlyMatching) > 0 {
		return nil, fmt.Errorf("rows and masks need the column names of %v, which are logged only with binlog_row_metadata = FULL (MySQL 8.0 and later)", table)
	}
	s := &Shape{table: table}
	for _, i := range matching {
		if err := s.bind(rs.all[i]); err != nil {
			return nil, err
		}
	}
	for _, i := range nearlyMatching {
		if r := rs.all[i]; s.lacks(r) {
			return nil, impassable("a rule in %s looks meant for %v, which has its columns, and does not match it; mend the rule, or list the table under unrestricted", r.name, table)
		}
	}
	var used []int
	for _, predicate := range s.predicates {
		used = append(used, predicate.Columns()...)
	}
	for _, m := range s.masks {
		used = append(used, m.column)
	}
	if len(s.omitted) == 0 { // or every image needs a new layout
		s.picks = table.Pick(used)
	}
	return s, nil
}

// lacks reports whether a rule would fit the table, and none of its own does that job.
func (s *Shape) lacks(r *restriction) bool {
	switch {
	case slices.ContainsFunc(r.columns(), func(name string) bool { return s.table.ColumnIndex(name) < 0 }):
		return false
	case r.where != nil:
		return len(s.predicates) == 0
	}
	return !s.Masks(s.table.ColumnIndex(r.column))
}

func (s *Shape) keepsAll() bool { return len(s.predicates)+len(s.masks) == 0 }

func (s *Shape) bind(r *restriction) error {
	if r.where != nil {
		predicate, err := r.where.Bind(s.table)
		s.predicates = append(s.predicates, predicate)
		return err
	}
	i := s.table.ColumnIndex(r.column)
	switch {
	case i < 0:
		return fmt.Errorf("%v has no column %s to mask", s.table, r.column)
	case s.Masks(i):
		return nil // the first rule stands
	case r.with != withHash && slices.Contains(s.table.Key, i):
		return fmt.Errorf("column %s is in the primary key of %v, where only a hash keeps rows apart", r.column, s.table)
	}
	bound, err := r.mask.Bind(&s.table.Columns[i])
	if err != nil {
		return fmt.Errorf("in %v, %w", s.table, err)
	}
	if s.masks = append(s.masks, columnMask{i, bound}); r.with == withRecompute {
		s.omitted = append(s.omitted, i)
	}
	return nil
}

// Masks reports whether a column is masked.
func (s *Shape) Masks(column int) bool {
	return slices.ContainsFunc(s.masks, func(m columnMask) bool { return m.column == column })
}

// Reads reports whether Match or Mask looks at a column.
func (s *Shape) Reads(column int) bool {
	return s.Masks(column) || slices.ContainsFunc(s.predicates, func(p *where.Predicate) bool { return slices.Contains(p.Columns(), column) })
}

// Omits reports whether a column is left out, for the replica to compute.
func (s *Shape) Omits(column int) bool { return slices.Contains(s.omitted, column) }

// withoutOmitted returns a copy of an event's list of columns, less those that are left out.
func (s *Shape) withoutOmitted(columns rows.Bitmap) rows.Bitmap {
	if columns = slices.Clone(columns); columns != nil {
		for _, i := range s.omitted {
			columns[i/8] &^= 1 << (i % 8)
		}
	}
	return columns
}

// Match reports whether a row, before masking, is kept.
func (s *Shape) Match(row []rows.Value) (bool, error) {
	for _, predicate := range s.predicates {
		match, err := predicate.Match(row)
		if err != nil {
			return false, fmt.Errorf("%w; set binlog_row_image = FULL", err)
		}
		if !match {
			return false, nil
		}
	}
	return true, nil
}

// Mask replaces the masked values of a row. They are valid until the next call.
func (s *Shape) Mask(row []rows.Value) {
	for _, m := range s.masks {
		v := &row[m.column]
		*v = m.mask.Apply(*v)
	}
}

// completeForInsert makes a whole row of the after image of an UPDATE.
func (s *Shape) completeForInsert(row, before []rows.Value) (err error) {
	for i, v := range row {
		switch name := s.table.Columns[i].Name; {
		case v.State == rows.Diff && s.Masks(i), s.Omits(i):
		case v.State == rows.Absent, v.State == rows.Diff && before[i].State != rows.Present:
			return fmt.Errorf("an UPDATE moves a row of %v into the kept set, and its image lacks column %s; set binlog_row_image = FULL", s.table, name)
		case v.State == rows.Diff:
			row[i].State = rows.Present
			if row[i].Data, err = jsonb.Apply(before[i].Data, v.Data); err != nil {
				return fmt.Errorf("column %s of %v: %w; set binlog_row_value_options = ''", name, s.table, err)
			}
		}
	}
	return nil
}
