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
}

type columnMask struct {
	column int
	mask   *mask.Mask
}

// Shape binds rows and masks to a table, named as on the primary. It fails if
// they cannot be enforced. For a table without any, it keeps every row as it is.
func (f *Filter) Shape(table *rows.Table) (*Shape, error) {
	s := &Shape{table: table}
	for _, r := range f.restrictions.of(table.Database, table.Name) {
		if err := s.bind(r); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Shape) bind(r *restriction) error {
	if !s.table.HasNames {
		return fmt.Errorf("rows and masks need the column names of %v, which are logged only with binlog_row_metadata = FULL (MySQL 8.0 and later)", s.table)
	}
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
	case !r.keepsDistinct && slices.Contains(s.table.Key, i):
		return fmt.Errorf("column %s is in the primary key of %v, where only a hash keeps rows apart", r.column, s.table)
	}
	bound, err := r.mask.Bind(&s.table.Columns[i])
	if err != nil {
		return fmt.Errorf("in %v, %w", s.table, err)
	}
	s.masks = append(s.masks, columnMask{i, bound})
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
		row[m.column] = m.mask.Apply(row[m.column])
	}
}

// completeForInsert makes a whole row of the after image of an UPDATE.
func (s *Shape) completeForInsert(row, before []rows.Value) (err error) {
	for i, v := range row {
		switch name := s.table.Columns[i].Name; {
		case v.State == rows.Diff && s.Masks(i):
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
