package binlog

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// AppendQuery appends a Query or Execute_load_query event. The lengths in
// q.Fixed need not be right; without q.Fixed, the post-header is all zeros.
func (f *Format) AppendQuery(b []byte, h Header, q Query) []byte {
	var fixed [26]byte
	size := max(13, copy(fixed[:], q.Fixed))
	fixed[8] = byte(len(q.Database))
	binary.LittleEndian.PutUint16(fixed[11:], uint16(len(q.Status)))
	return f.AppendEvent(b, h, fixed[:size], q.Status, q.Database, []byte{0}, q.Text)
}

// HasOnlyTextStatus reports whether all of q's status variables are of those
// that matter to its text and to no later event.
func (q *Query) HasOnlyTextStatus() bool {
	for rest := q.Status; len(rest) > 0; rest = rest[variableSize(rest):] {
		switch rest[0] {
		case statusOptions, statusSQLMode, statusCatalog, statusCollations, statusUTF8MB4Collation, statusUpdatedTables, statusDatabases:
		default:
			return false
		}
	}
	return true
}

// AppendRenamedStatus appends q's status variables, with rename applied to the
// databases by which a parallel applier schedules it.
func (q *Query) AppendRenamedStatus(b []byte, rename func(database string) string) []byte {
	for rest := q.Status; len(rest) > 0; {
		variable := rest[:variableSize(rest)]
		if rest = rest[len(variable):]; variable[0] != statusDatabases || len(variable) < 2 {
			b = append(b, variable...)
			continue
		}
		b = append(b, variable[:2]...)
		for name := range DatabaseList(variable[2:]).All {
			b = append(append(b, rename(string(name))...), 0)
		}
	}
	return b
}

// AppendBody appends the body of a TABLE_MAP event.
func (m TableMap) AppendBody(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(m.ID)|uint64(m.Flags)<<48)
	return append(appendName(appendName(b, m.Database), m.Table), m.Columns...)
}

func appendName(b, name []byte) []byte {
	return append(append(mysql.AppendLengthEncodedInteger(b, uint64(len(name))), name...), 0)
}

// FinishEvent ends the event that starts at b[start:], whose header and body
// have been appended: it sets the size, and appends the checksum.
func (f *Format) FinishEvent(b []byte, start int) []byte {
	binary.LittleEndian.PutUint32(b[start+9:], uint32(len(b)-start+f.TrailerSize()))
	if !f.Checksum {
		return b
	}
	return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

// VerifyStream is Verify for an event that is not held in memory.
func (f *Format) VerifyStream(e *io.SectionReader) error {
	if !f.Checksum {
		return nil
	}
	end, sum := e.Size()-ChecksumSize, crc32.NewIEEE()
	if _, err := io.Copy(sum, io.NewSectionReader(e, 0, end)); err != nil {
		return err
	}
	var stored [ChecksumSize]byte
	if _, err := e.ReadAt(stored[:], end); err != nil {
		return err
	}
	if sum.Sum32() != binary.LittleEndian.Uint32(stored[:]) {
		return ErrChecksum
	}
	return nil
}

// AppendGTIDWithLength appends a GTID event with another transaction length,
// if it has one. The field never narrows, so the event keeps its size unless
// the length has outgrown it. A damaged event stays damaged.
func (f *Format) AppendGTIDWithLength(b []byte, e Event, length int64) []byte {
	if e.Kind() == KindTaggedGTID && f.Verify(e) == nil {
		return f.appendTaggedWithLength(b, e, uint64(length))
	}
	body := f.Body(e)
	start := min(gtidLengthStart(body), len(body))
	c := Cursor{Rest: body[start:]}
	if c.Packed(); c.Short || e.Kind() == KindTaggedGTID {
		return append(b, e...)
	}
	var field [9]byte
	oldWidth := len(body) - len(c.Rest) - start
	width := putPacked(&field, uint64(length), oldWidth)
	switch {
	case width == oldWidth && width <= 4 && start+4 <= len(body):
		copy(field[width:], c.Rest)
		b = append(b, e...)
		f.patch(b[len(b)-len(e):], HeaderSize+start, binary.LittleEndian.Uint32(field[:]))
		return b
	case f.Verify(e) != nil:
		return append(b, e...)
	}
	return f.AppendEvent(b, e.Header(), body[:start], field[:width], c.Rest)
}

// putPacked writes a length-encoded integer in at least minWidth bytes.
func putPacked(field *[9]byte, v uint64, minWidth int) (width int) {
	binary.LittleEndian.PutUint64(field[1:], v)
	switch {
	case v < 251 && minWidth <= 1:
		field[0] = byte(v)
		return 1
	case v < 1<<16 && minWidth <= 3:
		field[0] = 0xfc
		return 3
	case v < 1<<24 && minWidth <= 4:
		field[0] = 0xfd
		return 4
	}
	field[0] = 0xfe
	return 9
}

func (f *Format) appendTaggedWithLength(b []byte, e Event, length uint64) []byte {
	body := f.Body(e)
	c := Cursor{Rest: body}
	offset := func() int { return len(body) - len(c.Rest) }
	c.Varint() // version
	sizeStart := offset()
	size := c.Varint()
	sizeEnd := offset()
	c.Varint() // last field that may not be ignored
	for field := c.Varint(); field != taggedLength && !c.Short; field = c.Varint() {
		switch value := c.Varint(); field {
		case taggedUUID:
			for range 15 {
				c.Varint()
			}
		case taggedTag:
			c.Bytes(int(value))
		}
	}
	start := offset()
	if c.Varint(); c.Short {
		return append(b, e...)
	}
	newLength := appendVarint(nil, length, offset()-start)
	size += uint64(len(newLength) - (offset() - start))
	newSize := appendVarint(nil, size, sizeEnd-sizeStart)
	if wider := len(newSize) - (sizeEnd - sizeStart); wider > 0 { // the size counts itself
		newSize = appendVarint(nil, size+uint64(wider), len(newSize))
	}
	return f.AppendEvent(b, e.Header(), body[:sizeStart], newSize, body[sizeEnd:start], newLength, c.Rest)
}

// appendVarint writes what Cursor.Varint reads, in at least minWidth bytes.
func appendVarint(b []byte, v uint64, minWidth int) []byte {
	width := max(minWidth, (bits.Len64(v)+6)/7, 1)
	if width > 8 {
		return binary.LittleEndian.AppendUint64(append(b, 0xFF), v)
	}
	return binary.LittleEndian.AppendUint64(b, v<<width|(1<<(width-1)-1))[:len(b)+width]
}
