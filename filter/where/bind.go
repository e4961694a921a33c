package where

import (
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/rows"
)

// test reports whether a condition is true of a row, rather than false or NULL.
type test func(row []rows.Value) bool

func always(result bool) test { return func([]rows.Value) bool { return result } }

// Predicate is an expression bound to one shape of a table. It is safe for
// concurrent use.
type Predicate struct {
	test    test
	table   *rows.Table
	columns []int
}

// binder collects the columns that a Predicate reads.
type binder struct {
	*Predicate
	insideOr bool
}

// Bind checks the expression against a table that has names.
func (e *Expr) Bind(t *rows.Table) (*Predicate, error) {
	p := &Predicate{table: t}
	var err error
	if p.test, err = e.root.bind(binder{Predicate: p}); err != nil {
		return nil, err
	}
	return p, nil
}

// Columns returns the indexes of the columns that Match reads.
func (p *Predicate) Columns() []int { return p.columns }

// Match reports whether WHERE selects the row. It fails if the image leaves out
// a column that the expression uses.
func (p *Predicate) Match(row []rows.Value) (bool, error) {
	for _, i := range p.columns {
		if row[i].State == rows.Absent {
			return false, fmt.Errorf("a row image of %v lacks column %s", p.table, p.table.Columns[i].Name)
		}
	}
	return p.test(row), nil
}

func (b binder) column(name string) (int, *rows.Column, error) {
	i := b.table.ColumnIndex(name)
	if i < 0 {
		return 0, nil, fmt.Errorf("%v has no column %s", b.table, name)
	}
	if !slices.Contains(b.columns, i) {
		b.columns = append(b.columns, i)
	}
	return i, &b.table.Columns[i], nil
}

// firstThat returns a test that gives decisive as soon as one of parts does.
func (b binder) firstThat(decisive bool, parts []condition) (test, error) {
	tests := make([]test, len(parts))
	for i, part := range parts {
		var err error
		if tests[i], err = part.bind(b); err != nil {
			return nil, err
		}
	}
	return func(row []rows.Value) bool {
		for _, t := range tests {
			if t(row) == decisive {
				return decisive
			}
		}
		return !decisive
	}, nil
}

func (c allOf) bind(b binder) (test, error) { return b.firstThat(false, c) }

func (c anyOf) bind(b binder) (test, error) {
	b.insideOr = true
	return b.firstThat(true, c)
}

func (c nullTest) bind(b binder) (test, error) {
	switch {
	case c.subject.isConstant():
		return always(c.subject.isNull() != c.negated), nil
	case c.subject.remainder != nil:
		s, err := b.subject(c.subject, false)
		return func(row []rows.Value) bool { _, ok := s.read(row); return ok == c.negated }, err
	}
	i, column, err := b.column(c.subject.column)
	if err != nil {
		return nil, err
	}
	// Except inside an OR, MySQL takes the zero date of a NOT NULL column for NULL.
	if t := column.Type; !b.insideOr && !c.negated && !column.Nullable && (t == rows.Date || t == rows.Datetime || t == rows.OldDatetime) {
		return func(row []rows.Value) bool {
			return row[i].State == rows.Null || column.Moment(row[i].Data) == rows.Moment{}
		}, nil
	}
	return func(row []rows.Value) bool { return (row[i].State == rows.Null) != c.negated }, nil
}

func (c comparison) bind(b binder) (test, error) {
	switch {
	case c.left.isNull() || c.right.isNull():
		for _, side := range []operand{c.left, c.right} { // its column must exist all the same
			if _, err := (nullTest{subject: side}).bind(b); err != nil {
				return nil, err
			}
		}
		return always(false), nil
	case !c.right.isConstant():
		return c.bindPair(b)
	}
	s, err := b.subject(c.left, c.right.text != nil)
	if err != nil {
		return nil, err
	}
	limit, err := s.locate(c.right)
	return func(row []rows.Value) bool {
		k, ok := s.read(row)
		return ok && c.wanted.has(limit.compare(k))
	}, err
}

// bindPair compares two columns or remainders.
func (c comparison) bindPair(b binder) (test, error) {
	left, err := b.subject(c.left, true)
	if err != nil {
		return nil, err
	}
	right, err := b.subject(c.right, true)
	if err != nil {
		return nil, err
	}
	order := key.compare
	switch {
	case left.domain == right.domain:
	case left.exact != nil && right.exact != nil:
		order = func(a, b key) int { return left.exact(a).Cmp(right.exact(b)) }
	default:
		return nil, fmt.Errorf("%s (%s) cannot be compared with %s (%s)", left.name, left.domain, right.name, right.domain)
	}
	return func(row []rows.Value) bool {
		a, aOK := left.read(row)
		b, bOK := right.read(row)
		return aOK && bOK && c.wanted.has(order(a, b))
	}, nil
}

func (c membership) bind(b binder) (test, error) {
	s, err := b.subject(c.subject, c.constants[0].text != nil)
	if err != nil {
		return nil, err
	}
	var members []key
	for _, constant := range c.constants {
		p, err := s.locate(constant)
		if err != nil {
			return nil, err
		}
		if p.side == 0 {
			members = append(members, p.key)
		}
	}
	slices.SortFunc(members, key.compare)
	return func(row []rows.Value) bool {
		k, ok := s.read(row)
		_, found := slices.BinarySearchFunc(members, k, key.compare)
		return ok && found != c.negated
	}, nil
}
