package filter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/filter/mask"
	"github.com/mysql-relay/relay/filter/where"
	"github.com/mysql-relay/relay/internal/rows"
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
			return nil, fmt.Errorf("table %v: %w", table, err)
		}
	}
	return s, nil
}

func (s *Shape) bind(r *restriction) error {
	if !s.table.HasNames {
		return errors.New("rows and masks need column names, which the primary logs only with binlog_row_metadata = FULL (MySQL 8.0 and later)")
	}
	if r.where != nil {
		predicate, err := r.where.Bind(s.table)
		s.predicates = append(s.predicates, predicate)
		return err
	}
	i := s.table.ColumnIndex(r.column)
	switch {
	case i < 0:
		return fmt.Errorf("there is no column %s to mask; was it renamed or dropped?", r.column)
	case s.Masks(i):
		return nil // the first rule stands
	case !r.keepsDistinct && slices.Contains(s.table.Key, i):
		return fmt.Errorf("column %s is in the primary key, where only a hash keeps rows apart", r.column)
	}
	bound, err := r.mask.Bind(&s.table.Columns[i])
	s.masks = append(s.masks, columnMask{i, bound})
	return err
}

// Masks reports whether a column is masked.
func (s *Shape) Masks(column int) bool {
	return slices.ContainsFunc(s.masks, func(m columnMask) bool { return m.column == column })
}

// Match reports whether a row, before masking, is kept.
func (s *Shape) Match(row []rows.Value) (bool, error) {
	for _, predicate := range s.predicates {
		if match, err := predicate.Match(row); !match || err != nil {
			return false, err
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
func (s *Shape) completeForInsert(row, before []rows.Value) error {
	for i, v := range row {
		switch name := s.table.Columns[i].Name; {
		case v.State == rows.Absent:
			return fmt.Errorf("an UPDATE moves a row into the kept set, and its image lacks column %s; set binlog_row_image = FULL", name)
		case v.State == rows.Diff && !s.Masks(i):
			return fmt.Errorf("an UPDATE moves a row into the kept set, with only part of JSON column %s; set binlog_row_value_options = ''", name)
		}
	}
	return nil
}
