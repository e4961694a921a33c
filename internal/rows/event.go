package rows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Op is what a rows event does.
type Op uint8

// The operations, in the order of their type codes.
const (
	Insert Op = iota
	Update
	Delete
)

func (op Op) String() string { return [...]string{"INSERT", "UPDATE", "DELETE"}[op] }

// Flags are the flags of a rows event.
type Flags uint16

// The flags that readers act on.
const (
	EndOfStatement     Flags = 1 << 0
	NoForeignKeyChecks Flags = 1 << 1
	// CascadesLogged says that what foreign keys did is in the log too (MySQL 9.6).
	CascadesLogged Flags = 1 << 4
)

// Bitmap has one bit for each column, from the low bit of its first byte.
type Bitmap []byte

// Has reports whether bit i is set.
func (b Bitmap) Has(i int) bool { return b[i>>3]&(1<<(i&7)) != 0 }

// count returns how many of the first n bits are set.
func (b Bitmap) count(n int) (set int) {
	for ; n >= 64; b, n = b[8:], n-64 {
		set += bits.OnesCount64(binary.LittleEndian.Uint64(b))
	}
	for ; n > 0; b, n = b[1:], n-8 {
		set += bits.OnesCount8(b[0] << max(0, 8-n))
	}
	return set
}

func bitmapSize(n int) int { return (n + 7) / 8 }

// Format is what an event's type code says about its body.
type Format struct {
	Op      Op
	V1      bool // as MySQL 5.5 writes: there is no extra data
	Partial bool // after images may hold JSON diffs
}

// FormatOf returns the format of a kind of event for which IsRows holds.
func FormatOf(kind binlog.Kind) Format {
	switch {
	case kind == binlog.KindPartialUpdateRows:
		return Format{Op: Update, Partial: true}
	case kind < binlog.KindWriteRows:
		return Format{Op: Op(kind - binlog.KindWriteRowsV1), V1: true}
	default:
		return Format{Op: Op(kind - binlog.KindWriteRows)}
	}
}

// Kind is the reverse of FormatOf.
func (f Format) Kind() binlog.Kind {
	switch {
	case f.Partial && f.Op == Update:
		return binlog.KindPartialUpdateRows
	case f.V1:
		return binlog.KindWriteRowsV1 + binlog.Kind(f.Op)
	default:
		return binlog.KindWriteRows + binlog.Kind(f.Op)
	}
}

// Event is the body of a rows event. Its slices point into that body.
type Event struct {
	Format
	TableID binlog.TableID
	Flags   Flags
	Extra   []byte // partition numbers and the like
	Width   int    // the table's number of columns
	// Before and After say which columns the images hold. An insert has no
	// Before and a delete has no After.
	Before, After Bitmap
	Images        []byte
}

var errShortEvent = errors.New("the rows event is cut short")

// IsWhole reports whether every image holds the whole value of every column.
func (e *Event) IsWhole() bool {
	return !e.Partial && (e.Before == nil || e.Before.count(e.Width) == e.Width) && (e.After == nil || e.After.count(e.Width) == e.Width)
}

// Parse reads the head of a rows event's body, which excludes any checksum.
func (e *Event) Parse(format Format, body []byte) error {
	if len(body) < 8 {
		return errShortEvent
	}
	head, in := binary.LittleEndian.Uint64(body), binlog.Cursor{Rest: body[8:]}
	e.Format, e.TableID, e.Flags = format, binlog.TableID(head&(1<<48-1)), Flags(head>>48)
	e.Extra, e.Before, e.After = nil, nil, nil
	if !format.V1 {
		e.Extra = in.Bytes(int(in.Uint(2)) - 2) // the length counts itself
	}
	width := in.Packed()
	if width > maxColumns {
		return fmt.Errorf("the rows event has %d columns", width)
	}
	e.Width = int(width)
	if e.Op != Insert {
		e.Before = in.Bytes(bitmapSize(e.Width))
	}
	if e.Op != Delete {
		e.After = in.Bytes(bitmapSize(e.Width))
	}
	if in.Short {
		return errShortEvent
	}
	e.Images = in.Rest
	return nil
}

// AppendHead appends the body up to its first image. It writes the bitmaps
// that Op calls for, so a copy of an update with another Op heads an insert of
// its after images or a delete of its before images.
func (e *Event) AppendHead(dst []byte) []byte {
	dst = appendLittleEndian(dst, uint64(e.TableID), 6)
	dst = binary.LittleEndian.AppendUint16(dst, uint16(e.Flags))
	if !e.V1 {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(len(e.Extra)+2))
		dst = append(dst, e.Extra...)
	}
	dst = mysql.AppendLengthEncodedInteger(dst, uint64(e.Width))
	if e.Op != Insert {
		dst = append(dst, e.Before...)
	}
	if e.Op != Delete {
		dst = append(dst, e.After...)
	}
	return dst
}
