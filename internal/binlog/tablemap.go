package binlog

import "encoding/binary"

// TableID ties rows events to their TABLE_MAP. It holds for one statement only.
type TableID uint64

// TableMap is the head of a TABLE_MAP event. Its slices point into the event.
type TableMap struct {
	ID       TableID
	Flags    uint16
	Database []byte
	Table    []byte
	Columns  []byte // the rest: count, types, metadata
}

// ParseTableMap reads the head of a TABLE_MAP event.
func (f *Format) ParseTableMap(e Event) (TableMap, error) {
	c := Cursor{Rest: f.Body(e)}
	m := TableMap{ID: TableID(c.Uint(6)), Flags: uint16(c.Uint(2))}
	m.Database = c.Counted()
	c.Bytes(1) // NUL
	m.Table = c.Counted()
	c.Bytes(1)
	if m.Columns = c.Rest; c.Short {
		return TableMap{}, malformed(KindTableMap)
	}
	return m, nil
}

// RowsFlags are the bits in a rows event's post-header.
type RowsFlags uint16

// StatementEnd marks a statement's last rows event.
const StatementEnd RowsFlags = 1

// RowsHeadSize is how much of a rows event ParseRowsHead needs.
const RowsHeadSize = HeaderSize + 8

// ParseRowsHead reads the table id and the flags that every rows event starts with.
func ParseRowsHead(e Event) (TableID, RowsFlags, error) {
	if len(e) < RowsHeadSize {
		return 0, 0, malformed(e.Kind())
	}
	head := binary.LittleEndian.Uint64(e[HeaderSize:])
	return TableID(head & (1<<48 - 1)), RowsFlags(head >> 48), nil
}

// SetStatementEnd sets or clears that flag in a rows event that has no checksum yet.
func (e Event) SetStatementEnd(ends bool) {
	const at = RowsHeadSize - 2
	if ends != (e[at]&byte(StatementEnd) != 0) {
		e[at] ^= byte(StatementEnd)
	}
}
