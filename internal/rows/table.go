package rows

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/internal/binlog"
)

// maxColumns is MySQL's limit.
const maxColumns = 4096

var errShortTableMap = errors.New("the TABLE_MAP event is cut short")

// Table is what a TABLE_MAP event says of a table. It shares no memory with the event.
type Table struct {
	Database, Name string
	Columns        []Column

	// Key lists the primary key's columns. It is logged along with the names.
	Key []int
	// HasNames is set under binlog_row_metadata=FULL, which implies HasSigns.
	HasNames bool
	// HasSigns is set if Unsigned is known. MySQL 5.7 does not log it.
	HasSigns bool

	jsonColumns int
}

func (t *Table) String() string { return t.Database + "." + t.Name }

// ColumnIndex finds a column by name, ignoring case as MySQL does. It returns
// -1 if there is none.
func (t *Table) ColumnIndex(name string) int {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// ParseTable decodes the part of a TABLE_MAP event that follows the table's
// name, from the column count to the end of the body.
func ParseTable(database, name string, columns []byte) (*Table, error) {
	t := &Table{Database: database, Name: name}
	if err := t.parse(&binlog.Cursor{Rest: columns}); err != nil {
		return nil, fmt.Errorf("table %v: %w", t, err)
	}
	return t, nil
}

func (t *Table) parse(in *binlog.Cursor) error {
	types := in.Counted()
	meta := binlog.Cursor{Rest: in.Counted()}
	nullable := Bitmap(in.Bytes(bitmapSize(len(types))))
	if in.Short {
		return errShortTableMap
	}
	if len(types) == 0 || len(types) > maxColumns {
		return fmt.Errorf("the TABLE_MAP event has %d columns", len(types))
	}
	t.Columns = make([]Column, len(types))
	for i, typ := range types {
		c, err := readColumn(Type(typ), &meta)
		if err != nil {
			return fmt.Errorf("column %d: %w", i+1, err)
		}
		c.Nullable = nullable.Has(i)
		if c.Type == JSON {
			t.jsonColumns++
		}
		t.Columns[i] = c
	}
	if meta.Short || len(meta.Rest) > 0 {
		return errors.New("the TABLE_MAP event's type parameters do not fit its types")
	}
	for len(in.Rest) > 0 {
		kind := byte(in.Uint(1))
		field := binlog.Cursor{Rest: in.Counted()}
		if err := t.readOptional(kind, &field); err != nil {
			return err
		}
		if in.Short || field.Short {
			return errShortTableMap
		}
	}
	return nil
}

// The optional metadata fields that are used. Others are passed over.
const (
	fieldSigns            = 1
	fieldDefaultCollation = 2
	fieldCollations       = 3
	fieldNames            = 4
	fieldSetLabels        = 5
	fieldEnumLabels       = 6
	fieldKey              = 8
	fieldKeyWithPrefixes  = 9
	fieldDefaultLabelColl = 10
	fieldLabelCollations  = 11
)

// Each optional field has one entry for each column of some class of types.
func hasSign(t Type) bool {
	return t.IsInteger() || t == Decimal || t == Float || t == Double || t == Year
}
func hasCollation(t Type) bool { return t.IsString() || t == Vector }
func hasLabels(t Type) bool    { return t == Enum || t == Set }

func (t *Table) columnsOf(class func(Type) bool) (columns []*Column) {
	for i := range t.Columns {
		if class(t.Columns[i].Type) {
			columns = append(columns, &t.Columns[i])
		}
	}
	return columns
}

func (t *Table) readOptional(kind byte, in *binlog.Cursor) error {
	switch kind {
	case fieldSigns:
		t.HasSigns = true
		readSigns(in, t.columnsOf(hasSign))
	case fieldDefaultCollation:
		return readDefaultCollation(in, t.columnsOf(hasCollation))
	case fieldDefaultLabelColl:
		return readDefaultCollation(in, t.columnsOf(hasLabels))
	case fieldCollations:
		readCollations(in, t.columnsOf(hasCollation))
	case fieldLabelCollations:
		readCollations(in, t.columnsOf(hasLabels))
	case fieldNames:
		t.HasNames, t.HasSigns = true, true
		for i := range t.Columns {
			t.Columns[i].Name = string(in.Counted())
		}
	case fieldSetLabels:
		readLabels(in, t.columnsOf(func(t Type) bool { return t == Set }))
	case fieldEnumLabels:
		readLabels(in, t.columnsOf(func(t Type) bool { return t == Enum }))
	case fieldKey, fieldKeyWithPrefixes:
		return t.readKey(in, kind == fieldKeyWithPrefixes)
	}
	return nil
}

// readSigns reads a bitmap that, unlike all others, starts at the high bit.
func readSigns(in *binlog.Cursor, columns []*Column) {
	var bits byte
	for i, c := range columns {
		if i%8 == 0 {
			bits = byte(in.Uint(1))
		}
		c.Unsigned = bits&(0x80>>(i%8)) != 0
	}
}

func readCollations(in *binlog.Cursor, columns []*Column) {
	for _, c := range columns {
		c.Collation = uint16(in.Packed())
	}
}

// readDefaultCollation reads the commonest collation, then the exceptions.
func readDefaultCollation(in *binlog.Cursor, columns []*Column) error {
	common := uint16(in.Packed())
	for _, c := range columns {
		c.Collation = common
	}
	for len(in.Rest) > 0 {
		i := in.Packed()
		if i >= uint64(len(columns)) {
			return errors.New("the TABLE_MAP event gives a collation to a column that it lacks")
		}
		columns[i].Collation = uint16(in.Packed())
	}
	return nil
}

func readLabels(in *binlog.Cursor, columns []*Column) {
	for _, c := range columns {
		for n := in.Packed(); n > 0 && !in.Short; n-- {
			c.Labels = append(c.Labels, string(in.Counted()))
		}
	}
}

func (t *Table) readKey(in *binlog.Cursor, prefixes bool) error {
	for len(in.Rest) > 0 {
		i := in.Packed()
		if i >= uint64(len(t.Columns)) {
			return errors.New("the TABLE_MAP event's primary key names a column that it lacks")
		}
		t.Key = append(t.Key, int(i))
		if prefixes {
			in.Packed() // what is unique by its prefix is unique as a whole
		}
	}
	return nil
}
