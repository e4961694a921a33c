package rows

import (
	"encoding/binary"
	"math"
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
	if len(data) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(data)))
	} else if len(data) == 8 {
		return int64(binary.LittleEndian.Uint64(data))
	}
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
		return AppendInt(dst, c.Int(data))
	}
	return AppendUint(dst, c.Uint(data))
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
