package result

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/wire"
)

// RowWriter sends rows, each given as one call for every column and then End.
// It allocates nothing for a row.
type RowWriter struct {
	to      *wire.Conn
	binary  bool
	columns []Column

	column int // the next one
	packet []byte
}

// A binary row begins with a zero and a bitmap of its NULLs, whose first two bits are unused.
const (
	nullsAt      = 1
	reservedBits = 2
)

func (r *RowWriter) begin() {
	if r.column, r.packet = 0, r.packet[:0]; r.binary {
		r.packet = append(r.packet, make([]byte, nullsAt+(len(r.columns)+reservedBits+7)/8)...)
	}
}

// End sends the row.
func (r *RowWriter) End() error {
	err := r.to.WritePacket(r.packet)
	r.begin()
	return err
}

// String adds the value of a Text column.
func (r *RowWriter) String(text string) {
	r.packet = appendString(r.packet, text)
	r.column++
}

// Bytes is String for text that the caller has in a buffer.
func (r *RowWriter) Bytes(text []byte) {
	r.packet = appendString(r.packet, text)
	r.column++
}

// Unsigned adds the value of an integer column.
func (r *RowWriter) Unsigned(n uint64) {
	switch typ := r.columns[r.column].Type; {
	case !r.binary:
		lengthAt := len(r.packet)
		r.packet = strconv.AppendUint(append(r.packet, 0), n, 10)
		r.packet[lengthAt] = byte(len(r.packet) - lengthAt - 1)
	case typ == Int32 || typ == Uint32:
		r.packet = binary.LittleEndian.AppendUint32(r.packet, uint32(n))
	default:
		r.packet = binary.LittleEndian.AppendUint64(r.packet, n)
	}
	r.column++
}

// Value adds the value of any column. The relay made its text, so that never fails to parse.
func (r *RowWriter) Value(v Value) {
	const textNull = 0xfb
	switch typ := r.columns[r.column].Type; {
	case v.IsNull() && r.binary:
		bit := r.column + reservedBits
		r.packet[nullsAt+bit/8] |= 1 << (bit % 8)
	case v.IsNull():
		r.packet = append(r.packet, textNull)
	case !r.binary, typ == Text, typ == Decimal:
		r.packet = appendString(r.packet, v.Text)
	case typ == Double:
		f, _ := strconv.ParseFloat(v.Text, 64)
		r.packet = binary.LittleEndian.AppendUint64(r.packet, math.Float64bits(f))
	case typ == Datetime:
		r.packet = appendDatetime(r.packet, v.Text)
	case typ == Time:
		r.packet = appendTime(r.packet, v.Text)
	default:
		r.Unsigned(integerBits(v.Text))
		return
	}
	r.column++
}

func appendString[S string | []byte](b []byte, s S) []byte {
	return append(mysql.AppendLengthEncodedInteger(b, uint64(len(s))), s...)
}

func integerBits(text string) uint64 {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return uint64(n)
	}
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

func appendDatetime(b []byte, text string) []byte {
	t, _ := time.Parse(time.DateTime, text)
	b = binary.LittleEndian.AppendUint16(append(b, 7), uint16(t.Year()))
	return append(b, byte(t.Month()), byte(t.Day()), byte(t.Hour()), byte(t.Minute()), byte(t.Second()))
}

func appendTime(b []byte, text string) []byte {
	d, _ := ParseTime(text)
	var negative byte
	if d < 0 {
		negative, d = 1, -d
	}
	seconds := int64(d / time.Second)
	b = binary.LittleEndian.AppendUint32(append(b, 8, negative), uint32(seconds/86400))
	return append(b, byte(seconds/3600%24), byte(seconds/60%60), byte(seconds%60))
}
