package rows

import (
	"encoding/binary"
	"math"
	"strconv"
)

// yearBase is what a stored YEAR counts from. Zero stands for the year 0000.
const yearBase = 1900

// Uint decodes an unsigned integer, a BIT, a YEAR, the index of an ENUM or the
// members of a SET.
func (c *Column) Uint(data []byte) uint64 {
	switch {
	case c.Type == Bit:
		return bigEndian(data)
	case c.Type == Year && data[0] != 0:
		return yearBase + uint64(data[0])
	default:
		return littleEndian(data)
	}
}

// Int decodes a signed integer.
func (c *Column) Int(data []byte) int64 {
	spare := 64 - 8*uint(c.size)
	return int64(littleEndian(data)<<spare) >> spare
}

// EncodeUint is the reverse of Uint, and of Int for a number converted to
// uint64. The number must be within the column's range.
func (c *Column) EncodeUint(dst []byte, n uint64) []byte {
	switch {
	case c.Type == Bit:
		return appendBigEndian(dst, n, c.size)
	case c.Type == Year && n != 0:
		return append(dst, byte(n-yearBase))
	default:
		return appendLittleEndian(dst, n, c.size)
	}
}

// AppendInteger appends the digits of whatever Uint or Int decodes.
func (c *Column) AppendInteger(dst, data []byte) []byte {
	if c.Type.IsInteger() && !c.Unsigned {
		return strconv.AppendInt(dst, c.Int(data), 10)
	}
	return strconv.AppendUint(dst, c.Uint(data), 10)
}

// Float decodes a FLOAT or a DOUBLE.
func (c *Column) Float(data []byte) float64 {
	if c.Type == Float {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(data))
}

// EncodeFloat is the reverse of Float.
func (c *Column) EncodeFloat(dst []byte, f float64) []byte {
	if c.Type == Float {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

// AppendFloat appends the fewest digits that identify f among floats of the
// given width in bits, with an exponent only if it is very large or small.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-5 || size >= 1e15) {
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// appendPadded appends n with zeros before it, up to width digits.
func appendPadded(dst []byte, n uint32, width int) []byte {
	var digits [10]byte
	i := len(digits)
	for ; n > 0 || len(digits)-i < width; n /= 10 {
		i--
		digits[i] = byte('0' + n%10)
	}
	return append(dst, digits[i:]...)
}
