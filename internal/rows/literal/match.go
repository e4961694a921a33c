package literal

import (
	"fmt"
	"hash/crc32"
	"math"

	"github.com/mysql-relay/relay/internal/rows"
)

// AppendKeyMatch appends a condition on a column of a unique key. It compares
// as the index does, so it finds the one row quickly.
func (e *Encoder) AppendKeyMatch(dst []byte, c *Column, v rows.Value) []byte {
	switch {
	case v.State == rows.Null:
		return append(append(dst, c.Quoted...), " IS NULL"...)
	case c.Type == rows.Float || c.Type == rows.Double:
		f := c.Float(v.Data)
		if dst = append(dst, c.Quoted...); mayBeLimit(f) {
			dst = append(dst, "*1e0"...)
		}
		// A FLOAT is widened to a DOUBLE before it is compared.
		return e.appendFloat(append(dst, '='), c, f, false)
	case c.Type == rows.Set && c.Uint(v.Data) > math.MaxInt64:
		return c.AppendInteger(append(appendCast(dst, c.Quoted, "UNSIGNED"), '='), v.Data)
	case c.Type == rows.Geometry:
		return e.AppendValue(append(appendCast(dst, c.Quoted, "BINARY"), '='), c, v)
	default:
		return e.AppendValue(append(append(dst, c.Quoted...), '='), c, v)
	}
}

// AppendExactMatch appends a condition that holds only for the very same value,
// where = would also accept another case, trailing spaces, 1.0 for 1 or -0 for
// 0. If v is a Diff, base is the value that it was applied to.
func (e *Encoder) AppendExactMatch(dst []byte, c *Column, v, base rows.Value) []byte {
	switch {
	case v.State == rows.Null:
		return e.AppendKeyMatch(dst, c, v)
	case c.Type == rows.JSON:
		dst = append(appendCast(dst, c.Quoted, "BINARY"), "=CAST("...)
		if v.State == rows.Diff {
			dst = e.appendPatched(dst, c, base, v.Data)
		} else {
			dst = e.AppendValue(dst, c, v)
		}
		return append(dst, " AS BINARY)"...)
	case c.Type.IsString() || c.Type == rows.Vector:
		if c.Type == rows.Char || c.Type == rows.VarChar { // so that any index on it is used
			dst = append(e.AppendKeyMatch(dst, c, v), " AND "...)
		}
		return e.AppendValue(append(appendCast(dst, c.Quoted, "BINARY"), '='), c, v)
	case (c.Type == rows.Float || c.Type == rows.Double) && c.Float(v.Data) == 0:
		// Given a bare column = 0, the optimizer would put that 0 in ATAN2 too.
		return fmt.Appendf(dst, "ABS(%s)=0 AND SIGN(ATAN2(%[1]s,-1))=%v", c.Quoted, math.Copysign(1, c.Float(v.Data)))
	default:
		return e.AppendKeyMatch(dst, c, v)
	}
}

// longValue is the length beyond which a checksum stands for a string.
const longValue = 255

// AppendUnchanged appends a condition that a column of a row, which is found by
// other means, still has a value. It appends nothing if the value is not known, or
// if SQL cannot express it.
func (e *Encoder) AppendUnchanged(dst []byte, c *Column, v, base rows.Value) []byte {
	if v.State == rows.Absent || v.State == rows.Diff && base.State == rows.Absent || e.err != nil {
		return dst
	}
	start := len(dst)
	switch {
	case v.State == rows.Null || !c.Type.IsString():
		dst = e.AppendExactMatch(dst, c, v, base)
	case len(v.Data) > longValue:
		dst = rows.AppendUint(append(append(append(dst, "CRC32("...), c.Quoted...), ")="...), uint64(crc32.ChecksumIEEE(v.Data)))
	default:
		dst = e.AppendValue(append(appendCast(dst, c.Quoted, "BINARY"), '='), c, v)
	}
	if e.err != nil {
		dst, e.err = dst[:start], nil
	}
	return dst
}

// mayBeLimit reports whether f is a power of ten. The largest value of a
// FLOAT(M,D) is rounded up to one when it is stored, and the optimizer then
// takes it for out of range and finds no row equal to it.
func mayBeLimit(f float64) bool {
	size := math.Abs(f)
	_, exponent := math.Frexp(size)
	// A power of ten that is near size is the last one below the next power of two.
	return size >= 1 && math.Abs(size/math.Pow10(int(float64(exponent)*(math.Ln2/math.Ln10)))-1) < 1e-7
}

func appendCast(dst []byte, expression, to string) []byte {
	dst = append(append(dst, "CAST("...), expression...)
	return append(append(append(dst, " AS "...), to...), ')')
}
