package literal

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

func (e *Encoder) appendDocument(dst []byte, c *Column, data []byte) []byte {
	root, err := jsonb.Parse(data)
	if err != nil {
		e.fail(c, err)
	}
	switch {
	case survivesAsText(root):
		return e.appendParsed(dst, root)
	case root.Kind == jsonb.Object || root.Kind == jsonb.Array:
		return e.appendElements(dst, c, root)
	default: // only as a function's argument does an SQL scalar become JSON with its type intact
		return append(e.appendElement(append(dst, "JSON_EXTRACT(JSON_ARRAY("...), c, root), "),'$[0]')"...)
	}
}

// survivesAsText reports whether MySQL reads v's text back as the same value of
// the same type.
func survivesAsText(v jsonb.Value) bool {
	switch v.Kind {
	case jsonb.Object, jsonb.Array:
		for i := range v.Len() {
			if key, element := v.At(i); !utf8.Valid(key) || !survivesAsText(element) {
				return false
			}
		}
		return true
	case jsonb.Int: // in text, size alone decides whether a number is unsigned
		return v.Int() <= math.MaxUint32
	case jsonb.Uint:
		return v.Uint() > math.MaxUint32
	case jsonb.Double: // up to 8.4, the JSON parser rounds long numbers wrongly
		var buffer [32]byte
		text := rows.AppendFloat(buffer[:0], v.Float(), 64)
		return len(text) <= 15 && bytes.IndexByte(text, 'e') < 0
	case jsonb.String:
		return utf8.Valid(v.Data)
	case jsonb.Decimal, jsonb.Temporal, jsonb.Opaque:
		return false
	default:
		return true
	}
}

func (e *Encoder) appendParsed(dst []byte, v jsonb.Value) []byte {
	e.scratch = v.AppendText(e.scratch[:0])
	return append(e.appendText(append(dst, "CAST("...), e.scratch), " AS JSON)"...)
}

func (e *Encoder) appendText(dst, text []byte) []byte {
	if len(text) > largeValue {
		return append(e.appendPieces(append(dst, "CONVERT("...), text), " USING utf8mb4)"...)
	}
	return appendString(dst, text)
}

// appendElement writes an argument that JSON_ARRAY or JSON_OBJECT turns into v.
func (e *Encoder) appendElement(dst []byte, c *Column, v jsonb.Value) []byte {
	cast := func(to string) []byte {
		return append(append(append(v.AppendText(append(dst, "CAST("...)), " AS "...), to...), ')')
	}
	switch v.Kind {
	case jsonb.Object, jsonb.Array:
		return e.appendElements(dst, c, v)
	case jsonb.String:
		return e.appendText(dst, v.Data)
	case jsonb.Int:
		return v.AppendText(dst)
	case jsonb.Uint:
		return cast("UNSIGNED")
	case jsonb.Double:
		return e.appendFloat(dst, c, v.Float(), false)
	case jsonb.Decimal:
		if _, scale := v.Digits(); scale == 0 {
			return cast("DECIMAL(65)")
		}
		return v.AppendText(dst)
	case jsonb.Temporal:
		return cast(cmp.Or(temporalCasts[v.SQLType], "DATETIME(6)"))
	case jsonb.Opaque:
		if v.SQLType != rows.VarChar {
			e.fail(c, fmt.Errorf("its JSON holds bytes taken from a column of type %v, which no SQL expression can rebuild", v.SQLType))
		}
		return AppendHex(append(dst, "_binary "...), v.Data)
	default:
		return e.appendParsed(dst, v)
	}
}

var temporalCasts = map[rows.Type]string{rows.Date: "DATE", rows.OldTime: "TIME(6)"}

func (e *Encoder) appendElements(dst []byte, c *Column, v jsonb.Value) []byte {
	if v.Kind == jsonb.Object {
		dst = append(dst, "JSON_OBJECT("...)
	} else {
		dst = append(dst, "JSON_ARRAY("...)
	}
	for i := range v.Len() {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		key, element := v.At(i)
		if v.Kind == jsonb.Object {
			dst = append(appendString(dst, key), ',')
		}
		dst = e.appendElement(dst, c, element)
	}
	return append(dst, ')')
}

// appendPatched writes the changes of a partial update as calls around base,
// or around the column itself if base is Absent.
func (e *Encoder) appendPatched(dst []byte, c *Column, base rows.Value, data []byte) []byte {
	var diffs []rows.JSONDiff
	for d, err := range rows.Diffs(data) {
		if err != nil {
			e.fail(c, err)
			return dst
		}
		diffs = append(diffs, d)
	}
	// A run of like changes shares one call, or long lists would nest too deep.
	startsRun := func(i int) bool { return i == 0 || diffs[i].Function() != diffs[i-1].Function() }
	for i, d := range slices.Backward(diffs) {
		if startsRun(i) {
			dst = append(append(dst, d.Function()...), '(')
		}
	}
	if base.State == rows.Absent {
		dst = append(dst, c.Quoted...)
	} else {
		dst = e.AppendValue(dst, c, base)
	}
	for i, d := range diffs {
		dst = appendString(append(dst, ','), d.Path)
		if d.Op != rows.DiffRemove {
			dst = e.appendDocument(append(dst, ','), c, d.Value)
		}
		if i == len(diffs)-1 || startsRun(i+1) {
			dst = append(dst, ')')
		}
	}
	return dst
}
