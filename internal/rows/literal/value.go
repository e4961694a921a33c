package literal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

// A literal can be twice the size of its value, and so exceed the max_allowed_packet
// under which the value itself was accepted. Once a statement holds inlineBytes of
// strings, those longer than shortValue go ahead of it, in variables of pieceSize.
const (
	inlineBytes = 768 << 10
	shortValue  = 256
	pieceSize   = 1 << 20
)

// Column is a column with what it takes to write its values quickly.
type Column struct {
	*rows.Column
	// Quoted is the name in backticks.
	Quoted string
	// HoldsText is set if the SQL of a value may hold any character.
	HoldsText bool

	text   repertoire
	labels []string // nil if a label might not lead back to its own number
}

// Columns prepares the columns of a table.
func Columns(t *rows.Table) []Column {
	columns := make([]Column, len(t.Columns))
	for i := range columns {
		c := &t.Columns[i]
		columns[i] = Column{Column: c, Quoted: Name(c.Name), HoldsText: c.Size() == 0 || c.Labels != nil, text: repertoireOf(c)}
		if unambiguous(c.Labels, columns[i].text) {
			columns[i].labels = c.Labels
		}
	}
	return columns
}

func repertoireOf(c *rows.Column) repertoire {
	switch set := charset.OfCollation(int(c.Collation)); {
	case c.Type == rows.Vector || set == charset.Unknown || set == "swe7" || set.MinBytes() > 1:
		return noText
	case set.IsUTF8():
		return anyUTF8
	default:
		return basicASCII
	}
}

// unambiguous reports whether labels are plain words that no collation confuses.
func unambiguous(labels []string, text repertoire) bool {
	if labels == nil {
		return false
	}
	seen := make(map[string]bool, len(labels))
	for _, label := range labels {
		folded := strings.ToLower(strings.TrimSpace(label))
		odd := strings.ContainsFunc(label, func(r rune) bool { return r < ' ' || r >= '~' || r == '\\' })
		if odd || folded == "" || seen[folded] {
			return false
		}
		seen[folded] = true
	}
	return text != noText
}

// Encoder writes the values of one statement at a time.
type Encoder struct {
	// Preamble holds statements that must run before the one being written.
	Preamble []byte

	inline  int
	pieces  int
	scratch []byte
	printer jsonb.Printer
	err     error
}

// Reset starts another statement.
func (e *Encoder) Reset() { e.Preamble, e.inline, e.pieces, e.err = e.Preamble[:0], 0, 0, nil }

// Err returns why the first value since Reset that has no exact SQL has none.
func (e *Encoder) Err() error { return e.err }

func (e *Encoder) fail(c *Column, err error) {
	if e.err == nil {
		e.err = fmt.Errorf("column %s: %w", c.Quoted, err)
	}
}

// AppendValue appends an expression to assign to c. A Diff is applied to the
// column's present value.
func (e *Encoder) AppendValue(dst []byte, c *Column, v rows.Value) []byte {
	switch {
	case v.State == rows.Null:
		return append(dst, "NULL"...)
	case v.State == rows.Diff:
		return e.appendPatched(dst, c, rows.Value{}, v.Data)
	case c.Type.IsInteger():
	case c.Type.IsString() || c.Type == rows.Geometry || c.Type == rows.Vector:
		return e.appendBytes(dst, c, v.Data)
	case c.Type.IsTemporal():
		return append(c.AppendMoment(append(dst, '\''), v.Data), '\'')
	case c.Type == rows.Decimal:
		return c.AppendDecimal(dst, v.Data)
	case c.Type == rows.Float || c.Type == rows.Double:
		return e.appendFloat(dst, c, c.Float(v.Data), c.Type == rows.Float)
	case c.Type == rows.JSON || c.Type == rows.TypedArray:
		return e.appendDocument(dst, c, v.Data)
	case c.labels != nil:
		var ok bool
		if e.scratch, ok = c.AppendLabels(e.scratch[:0], v.Data, c.labels); ok {
			return appendString(dst, e.scratch)
		}
	}
	return c.AppendInteger(dst, v.Data)
}

func (e *Encoder) appendBytes(dst []byte, c *Column, data []byte) []byte {
	if !e.fitsInline(data) {
		return e.appendPieces(dst, data)
	}
	if padding := c.Padding(data); padding > 0 {
		e.scratch = append(append(e.scratch[:0], data...), make([]byte, padding)...)
		data = e.scratch
	}
	if quoted, ok := appendQuoted(dst, data, c.text); ok {
		return quoted
	}
	return AppendHex(dst, data)
}

func (e *Encoder) fitsInline(data []byte) bool {
	e.inline += len(data)
	return len(data) <= shortValue || e.inline <= inlineBytes
}

func (e *Encoder) appendPieces(dst, data []byte) []byte {
	if len(data) > pieceSize { // CONCAT would give NULL, with no more than a warning
		e.Preamble = fmt.Appendf(e.Preamble, "SET sql_mode = IF(@@max_allowed_packet < %d, "+
			"'relay: the next statement has a value of %[1]d bytes; raise max_allowed_packet', @@sql_mode);\n", len(data))
	}
	dst = append(dst, "CONCAT("...)
	for piece := range slices.Chunk(data, pieceSize) {
		e.pieces++
		e.Preamble = append(AppendHex(fmt.Appendf(e.Preamble, "SET @relay_piece%d = ", e.pieces), piece), ";\n"...)
		dst = fmt.Appendf(dst, "@relay_piece%d,", e.pieces)
	}
	return append(dst[:len(dst)-1], ')')
}

// appendFloat writes an exponent always, or MySQL would read a DECIMAL. It reads
// a DOUBLE even for a FLOAT, so the short digits of one are used only if they
// survive that double rounding.
func (e *Encoder) appendFloat(dst []byte, c *Column, f float64, short bool) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		e.fail(c, errors.New("SQL cannot express a value that is not a finite number"))
	}
	start := len(dst)
	if short {
		dst = rows.AppendFloat(dst, f, 32)
		read, err := strconv.ParseFloat(string(dst[start:]), 64)
		short = err == nil && math.Abs(read) <= math.MaxFloat32 && float64(float32(read)) == f
	}
	if !short {
		dst = rows.AppendFloat(dst[:start], f, 64)
	}
	if bytes.IndexByte(dst[start:], 'e') < 0 {
		dst = append(dst, "e0"...)
	}
	return dst
}
