// Package encode turns values written as text into the storage format of row
// images. It never rounds or cuts: what a column cannot hold exactly is an error.
package encode

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

// Value appends the stored form of text, which is spelled as a server spells
// its results: strings in the column's own character set and a TIMESTAMP in
// UTC, but an ENUM, SET or BIT as its number.
func Value(dst []byte, c *rows.Column, text []byte) ([]byte, error) {
	var ok bool
	switch {
	case c.Type == rows.JSON:
		return jsonb.Encode(dst, text)
	case c.Size() == 0:
		dst, ok = append(dst, text...), len(text) <= int(c.Length)
	case c.Type == rows.Decimal:
		dst, ok = c.EncodeDecimal(dst, text)
	case c.Type.IsTemporal():
		var m rows.Moment
		if m, ok = Moment(text, c.Type); ok {
			dst, ok = c.EncodeMoment(dst, m)
		}
	case c.Type == rows.Float || c.Type == rows.Double:
		f, err := strconv.ParseFloat(string(text), 64)
		dst = c.EncodeFloat(dst, f)
		ok = err == nil && math.Abs(c.Float(dst[len(dst)-c.Size():])) <= math.MaxFloat64 && !(c.Unsigned && f < 0)
	default:
		dst, ok = integer(dst, c, text)
	}
	if !ok {
		return nil, fmt.Errorf("a column of type %v cannot hold the value exactly", c.Type)
	}
	return dst, nil
}

func integer(dst []byte, c *rows.Column, text []byte) ([]byte, bool) {
	const firstYear, lastYear = 1901, 2155
	bits := 8 * c.Size()
	switch {
	case c.Type.IsInteger() && !c.Unsigned:
		n, err := strconv.ParseInt(string(text), 10, bits)
		return c.EncodeUint(dst, uint64(n)), err == nil
	case c.Type == rows.Year:
		n, err := strconv.ParseUint(string(text), 10, 16)
		return c.EncodeUint(dst, n), err == nil && (n == 0 || n >= firstYear && n <= lastYear)
	case c.Type == rows.Bit:
		bits = int(c.Length)
	}
	n, err := strconv.ParseUint(string(text), 10, bits)
	return c.EncodeUint(dst, n), err == nil
}

// Moment reads [-]h:mm:ss[.ffffff] for a TIME, and for the other temporal types
// YYYY-MM-DD, with or without a time. As in MySQL, a month or a day may be zero.
func Moment(text []byte, t rows.Type) (m rows.Moment, ok bool) {
	const maxHours = 838
	in := digits{rest: text}
	if t.IsTime() {
		m.Negative = in.accept('-')
	} else {
		m.Year = in.number(4, 4, 9999)
		m.Month = in.after('-', 12)
		m.Day = in.after('-', 31)
		if !in.accept(' ') && !in.accept('T') {
			return m, in.done()
		}
	}
	m.Hour = in.number(1, 3, maxHours)
	m.Minute = in.after(':', 59)
	m.Second = in.after(':', 59)
	if in.accept('.') {
		width := len(in.rest)
		m.Micro = in.number(1, 6, 999_999) * uint32(math.Pow10(6-min(6, width)))
	}
	m.Negative = m.Negative && m.Packed() != 0
	return m, in.done() && (t.IsTime() || m.Hour < 24)
}

// digits reads the numbers of a moment.
type digits struct {
	rest []byte
	bad  bool
}

func (d *digits) done() bool { return !d.bad && len(d.rest) == 0 }

func (d *digits) accept(separator byte) (found bool) {
	d.rest, found = bytes.CutPrefix(d.rest, []byte{separator})
	return found
}

func (d *digits) after(separator byte, limit uint32) uint32 {
	d.bad = !d.accept(separator) || d.bad
	return d.number(1, 2, limit)
}

func (d *digits) number(shortest, longest int, limit uint32) (n uint32) {
	width := 0
	for ; width < min(longest, len(d.rest)) && d.rest[width]-'0' <= 9; width++ {
		n = n*10 + uint32(d.rest[width]-'0')
	}
	d.rest, d.bad = d.rest[width:], d.bad || width < shortest || n > limit
	return n
}
