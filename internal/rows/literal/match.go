package literal

import (
	"math"

	"github.com/mysql-relay/relay/internal/rows"
)

// AppendKeyMatch appends a condition on a column of a unique key. It compares
// as the index does, so it finds the one row quickly.
func (e *Encoder) AppendKeyMatch(dst []byte, c *Column, v rows.Value) []byte {
	switch {
	case v.State == rows.Null:
		return append(append(dst, c.Quoted...), " IS NULL"...)
	case c.Type == rows.Float:
		// The column is widened to a DOUBLE before it is compared.
		return e.appendFloat(append(append(dst, c.Quoted...), '='), c, c.Float(v.Data), false)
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
		dst = append(append(e.AppendKeyMatch(dst, c, v), " AND ATAN2("...), c.Quoted...)
		if math.Signbit(c.Float(v.Data)) {
			return append(dst, ",-1)<0"...)
		}
		return append(dst, ",-1)>0"...)
	default:
		return e.AppendKeyMatch(dst, c, v)
	}
}

func appendCast(dst []byte, expression, to string) []byte {
	dst = append(append(dst, "CAST("...), expression...)
	return append(append(append(dst, " AS "...), to...), ')')
}
