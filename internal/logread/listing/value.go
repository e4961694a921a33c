package listing

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

// column is a column as one of the two layouts shows it.
type column struct {
	*rows.Column
	label    string   // what stands before a value
	decoder  decoder  // of a string
	labels   []string // in UTF-8
	signless bool     // the log does not say whether it is unsigned
}

// table is a table as one of the two layouts shows it.
type table struct {
	heading string
	columns []column
}

func (w *values) columnsOf(t *logread.Table, label func(name string) string) []column {
	columns := make([]column, len(t.Columns))
	for i := range columns {
		c := column{Column: &t.Columns[i], label: label(columnName(t, i)), signless: !t.HasSigns}
		if c.Type.IsString() || c.Labels != nil {
			c.decoder = w.decoderOf(c.Collation)
		}
		for _, text := range c.Labels {
			decoded, ok := c.decoder([]byte(text))
			if c.labels = append(c.labels, string(decoded)); !ok {
				c.labels = nil
				break
			}
		}
		columns[i] = c
	}
	return columns
}

func columnName(t *logread.Table, i int) string {
	if t.HasNames {
		return t.Columns[i].Name
	}
	return "@" + strconv.Itoa(i+1)
}

// A decoder returns text in UTF-8, or as it is and false if that would lose anything.
type decoder func(text []byte) ([]byte, bool)

func (w *values) decoderOf(collation uint16) decoder {
	set := charset.OfCollation(int(collation))
	switch {
	case set.IsUTF8():
		return decodeUTF8
	case set == charset.Unknown || set == charset.Binary:
		return decodeIfText
	case w.decoders[set] == nil:
		w.decoders[set] = set.NewDecoder().Exact
	}
	return w.decoders[set]
}

func decodeUTF8(text []byte) ([]byte, bool) { return text, utf8.Valid(text) }

// decodeIfText takes bytes for UTF-8 if they look like it.
func decodeIfText(text []byte) ([]byte, bool) {
	for i := charset.SkipPlain(text, 0, '\\'); i < len(text); i = charset.SkipPlain(text, i+1, '\\') {
		if text[i] < utf8.RuneSelf && isControl(rune(text[i])) {
			return text, false
		}
	}
	return decodeUTF8(text)
}

func isControl(r rune) bool {
	return r < ' ' && r != '\n' && r != '\t' && r != '\r' || r >= 0x7f && r < 0xa0
}

// values writes values. The text layout differs from JSON only where a person
// can do without what keeps JSON exact for a program.
type values struct {
	asJSON    bool
	decoders  map[charset.Charset]decoder
	documents jsonb.Printer
	scratch   []byte
	err       error
}

func (w *values) append(dst []byte, c *column, v rows.Value) []byte {
	switch {
	case v.State == rows.Null && w.asJSON:
		return append(dst, "null"...)
	case v.State == rows.Null:
		return append(dst, "NULL"...)
	case v.State == rows.Diff:
		return w.appendDiffs(dst, v.Data)
	case c.Type.IsInteger() && !c.signless:
		return c.AppendInteger(dst, v.Data)
	case c.Type.IsString():
		return w.appendString(dst, c, v.Data)
	case c.Type.IsTemporal():
		return append(c.AppendMoment(append(dst, '"'), v.Data), '"')
	case c.Type == rows.Decimal && w.asJSON:
		return append(c.AppendDecimal(append(dst, '"'), v.Data), '"')
	case c.Type == rows.Decimal:
		return c.AppendDecimal(dst, v.Data)
	case c.Type == rows.Float || c.Type == rows.Double:
		return appendFloat(dst, c.Float(v.Data), 8*c.Size())
	case c.Type == rows.JSON || c.Type == rows.TypedArray:
		return w.appendDocument(dst, v.Data)
	case c.Type == rows.Vector && len(v.Data)%4 == 0:
		return appendVector(dst, v.Data)
	case c.Size() == 0:
		return w.appendBytes(dst, v.Data)
	default:
		return w.appendInteger(dst, c, v.Data)
	}
}

func (w *values) appendInteger(dst []byte, c *column, data []byte) []byte {
	if c.labels != nil {
		var ok bool
		if w.scratch, ok = c.AppendLabels(w.scratch[:0], data, c.labels); ok {
			return jsonb.AppendString(dst, w.scratch)
		}
	}
	switch {
	case !c.signless || !c.Type.IsInteger() || c.Int(data) >= 0:
		return c.AppendInteger(dst, data)
	case w.asJSON:
		return fmt.Appendf(dst, `{"signed":%d,"unsigned":%d}`, c.Int(data), c.Uint(data))
	default:
		return fmt.Appendf(dst, "%d (%d)", c.Int(data), c.Uint(data))
	}
}

func (w *values) appendString(dst []byte, c *column, data []byte) []byte {
	if padding := c.Padding(data); padding > 0 {
		w.scratch = append(append(w.scratch[:0], data...), make([]byte, padding)...)
		data = w.scratch
	}
	if c.Collation == rows.BinaryCollation && w.asJSON { // a program gets all its values in one form
		return w.appendBytes(dst, data)
	}
	if text, ok := c.decoder(data); ok {
		return jsonb.AppendString(dst, text)
	}
	return w.appendBytes(dst, data)
}

func (w *values) appendBytes(dst, data []byte) []byte {
	if w.asJSON {
		return append(hex.AppendEncode(append(dst, `{"hex":"`...), data), `"}`...)
	}
	return hex.AppendEncode(append(dst, "0x"...), data)
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Appendf(dst, `"%v"`, f)
	}
	return rows.AppendFloat(dst, f, bits)
}

func appendVector(dst, data []byte) []byte {
	dst = append(dst, '[')
	for element := range slices.Chunk(data, 4) {
		dst = append(appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(element))), 32), ',')
	}
	return closeList(dst, ']')
}

// appendDocument gives a program the document as a string, since otherwise it
// could not tell JSON's null from SQL's.
func (w *values) appendDocument(dst, data []byte) []byte {
	if w.asJSON {
		dst = append(dst, '"')
	}
	dst, err := w.documents.Append(dst, data)
	if err != nil {
		w.err = err
	}
	if w.asJSON {
		dst = append(dst, '"')
	}
	return dst
}

func (w *values) appendDiffs(dst, data []byte) []byte {
	dst = append(dst, `{"diffs":[`...)
	for d, err := range rows.Diffs(data) {
		if err != nil {
			w.err = err
			break
		}
		dst = jsonb.AppendString(fmt.Appendf(dst, `{"op":"%v","path":`, d.Op), d.Path)
		if d.Op != rows.DiffRemove {
			dst = w.appendDocument(append(dst, `,"value":`...), d.Value)
		}
		dst = append(dst, "},"...)
	}
	return append(closeList(dst, ']'), '}')
}
