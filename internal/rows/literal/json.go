package literal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

func (e *Encoder) appendDocument(dst []byte, c *Column, data []byte) []byte {
	var err error
	if e.scratch, err = e.printer.Append(e.scratch[:0], data); err != nil {
		e.fail(c, err)
		return dst
	}
	if !e.printer.Lossy {
		return e.AppendJSONText(dst, e.scratch)
	}
	root, _ := jsonb.Parse(data) // the printer has checked it
	if root.Kind == jsonb.Object || root.Kind == jsonb.Array {
		return e.appendElements(dst, c, root)
	}
	// Only as a function's argument does an SQL scalar become JSON with its type intact.
	return append(e.appendElement(append(dst, "JSON_EXTRACT(JSON_ARRAY("...), c, root), "),'$[0]')"...)
}

// AppendJSONText appends the document that MySQL makes of text.
func (e *Encoder) AppendJSONText(dst, text []byte) []byte {
	return append(e.appendText(append(dst, "CAST("...), text), " AS JSON)"...)
}

func (e *Encoder) appendText(dst, text []byte) []byte {
	if !e.fitsInline(text) {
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
		return append(v.AppendText(append(dst, "CAST('"...)), "' AS JSON)"...)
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
