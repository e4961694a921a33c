package where

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/encode"
)

// key is a value in a form that orders as the value does: an integer from
// -2^63 to 2^64-1, or bytes.
type key struct {
	sign  int8   // -1 or 0
	bits  uint64 // in two's complement
	bytes []byte
}

func signed(n int64) key { return key{sign: int8(n >> 63), bits: uint64(n)} }

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.sign, other.sign), cmp.Compare(k.bits, other.bits), bytes.Compare(k.bytes, other.bytes))
}

func (k key) magnitude() uint64 {
	if k.sign < 0 {
		return -k.bits
	}
	return k.bits
}

// point is where a constant lies among keys: at one, or if it is no key itself,
// just below (side -1) or just above (side 1) one.
type point struct {
	key  key
	side int
}

// compare orders k against the constant.
func (p point) compare(k key) int { return cmp.Or(k.compare(p.key), -p.side) }

// subject is the side of a comparison that is read from a row.
type subject struct {
	name string
	// domain names the kind of key. Subjects of one domain can be compared.
	domain string
	// read returns false for NULL.
	read  func(row []rows.Value) (key, bool)
	place func(constant operand) (point, error)
	// exact is set for numbers, to compare those of different domains.
	exact func(key) *big.Rat
}

func (s *subject) locate(constant operand) (point, error) {
	p, err := s.place(constant)
	if err != nil {
		return p, fmt.Errorf("%s (%s) %w", s.name, s.domain, err)
	}
	return p, nil
}

var (
	errWantNumber = errors.New("can be compared only with a number")
	errWantString = errors.New("can be compared only with a string in quotes")
)

// subject binds an operand. An ENUM is its label if asText is set, or else its index.
func (b binder) subject(o operand, asText bool) (*subject, error) {
	switch {
	case o.remainder != nil:
		return b.remainder(o.remainder)
	case fitsInteger(o.number):
		p := placeInteger(o.number)
		return integers(o.number.RatString(), func([]rows.Value) (key, bool) { return p.key, true }), nil
	case o.isConstant():
		return nil, errors.New("a comparison of two constants is supported for integers only")
	}
	i, c, err := b.column(o.column)
	if err != nil {
		return nil, err
	}
	reading := func(decode func(data []byte) key) func([]rows.Value) (key, bool) {
		return func(row []rows.Value) (key, bool) {
			if row[i].State != rows.Present {
				return key{}, false
			}
			return decode(row[i].Data), true
		}
	}
	asStored := func(data []byte) key { return key{bytes: data} }
	switch {
	case c.Type.IsInteger() && !c.Unsigned:
		return integers(c.Name, reading(func(data []byte) key { return signed(c.Int(data)) })), nil
	case c.Type.IsInteger() || c.Type == rows.Bit || c.Type == rows.Year || c.Type == rows.Enum && !asText:
		return unsignedColumn(c, reading(func(data []byte) key { return key{bits: c.Uint(data)} })), nil
	case c.Type == rows.Decimal:
		return decimals(c, reading(asStored)), nil
	case c.Type.IsTemporal():
		return moments(c, reading(func(data []byte) key { return signed(c.Moment(data).Packed()) })), nil
	case c.Type == rows.Enum:
		labels := make([]key, 1+len(c.Labels)) // index 0, the error value, reads as ''
		for i, label := range c.Labels {
			labels[i+1].bytes = []byte(label)
		}
		return texts(c, reading(func(data []byte) key { return labels[min(c.Uint(data), uint64(len(c.Labels)))] })), nil
	case c.Padding(nil) > 0:
		return paddedBytes(c, reading(func(data []byte) key { return key{bytes: bytes.TrimRight(data, "\x00")} })), nil
	case c.Type.IsString():
		return texts(c, reading(asStored)), nil
	default:
		return nil, fmt.Errorf("%s is of type %v, which a row filter can test only with IS NULL", c.Name, c.Type)
	}
}

const integerDomain = "an integer"

var (
	lowestInteger  = new(big.Rat).SetInt64(math.MinInt64)
	highestInteger = new(big.Rat).SetUint64(math.MaxUint64)
)

func fitsInteger(n *big.Rat) bool {
	return n != nil && n.IsInt() && (n.Num().IsInt64() || n.Num().IsUint64())
}

// nearest returns the multiple of 10^-scale within the bounds that is next to n,
// and the side of it on which n lies.
func nearest(n, lowest, highest *big.Rat, scale int) (text string, side int) {
	within := n
	if n.Cmp(lowest) < 0 {
		within = lowest
	} else if n.Cmp(highest) > 0 {
		within = highest
	}
	text = within.FloatString(scale)
	rounded, _ := new(big.Rat).SetString(text)
	return rounded.FloatString(scale), n.Cmp(rounded)
}

func placeInteger(n *big.Rat) point {
	text, side := nearest(n, lowestInteger, highestInteger, 0)
	if bits, err := strconv.ParseUint(text, 10, 64); err == nil {
		return point{key{bits: bits}, side}
	}
	negative, _ := strconv.ParseInt(text, 10, 64)
	return point{signed(negative), side}
}

func integers(name string, read func([]rows.Value) (key, bool)) *subject {
	return &subject{
		name: name, domain: integerDomain, read: read,
		place: func(constant operand) (point, error) {
			if constant.number != nil {
				return placeInteger(constant.number), nil
			}
			// MySQL compares a quoted number as a DOUBLE, which is exact up to 2^53.
			n, err := strconv.ParseInt(*constant.text, 10, 53)
			if err != nil || constant.isBytes {
				return point{}, errWantNumber
			}
			return point{key: signed(n)}, nil
		},
		exact: func(k key) *big.Rat {
			if k.sign < 0 {
				return new(big.Rat).SetInt64(int64(k.bits))
			}
			return new(big.Rat).SetUint64(k.bits)
		},
	}
}

func unsignedColumn(c *rows.Column, read func([]rows.Value) (key, bool)) *subject {
	s := integers(c.Name, read)
	if c.Type.IsInteger() {
		return s
	}
	s.place = func(constant operand) (point, error) {
		if constant.number == nil || !constant.number.IsInt() {
			return point{}, errWantNumber
		}
		p := placeInteger(constant.number)
		if c.Type == rows.Year && p.key.bits-1 < 99 { // MySQL would guess the century
			return p, errors.New("must be compared with a year of four digits")
		}
		return p, nil
	}
	return s
}

func (b binder) remainder(operands *[2]operand) (*subject, error) {
	var sides [2]*subject
	for i, o := range operands {
		var err error
		if sides[i], err = b.subject(o, true); err != nil {
			return nil, err
		}
		if sides[i].domain != integerDomain {
			return nil, fmt.Errorf("%% takes integers, and %s is %s", sides[i].name, sides[i].domain)
		}
	}
	return integers(sides[0].name+" % "+sides[1].name, func(row []rows.Value) (key, bool) {
		dividend, ok := sides[0].read(row)
		divisor, _ := sides[1].read(row)
		if !ok || divisor.bits == 0 { // as it is for NULL
			return key{}, false
		}
		rest := dividend.magnitude() % divisor.magnitude()
		if dividend.sign < 0 {
			return signed(int64(-rest)), true
		}
		return key{bits: rest}, true
	}), nil
}

func decimals(c *rows.Column, read func([]rows.Value) (key, bool)) *subject {
	highest, _ := new(big.Rat).SetString("0" + strings.Repeat("9", int(c.Length)-int(c.Scale)) + "." + strings.Repeat("9", int(c.Scale)) + "0")
	lowest := new(big.Rat)
	if !c.Unsigned {
		lowest.Neg(highest)
	}
	return &subject{
		name: c.Name, domain: fmt.Sprintf("a DECIMAL(%d,%d)", c.Length, c.Scale), read: read,
		place: func(constant operand) (point, error) {
			if constant.number == nil {
				return point{}, errWantNumber
			}
			text, side := nearest(constant.number, lowest, highest, int(c.Scale))
			stored, _ := c.EncodeDecimal(nil, []byte(text))
			return point{key{bytes: stored}, side}, nil
		},
		exact: func(k key) *big.Rat {
			n, _ := new(big.Rat).SetString(string(c.AppendDecimal(nil, k.bytes)))
			return n
		},
	}
}

func moments(c *rows.Column, read func([]rows.Value) (key, bool)) *subject {
	domain, example := "a date", "'2024-02-29' or '2024-02-29 13:05:00'"
	if c.Type.IsTime() {
		domain, example = "a time", "'13:05:00'"
	}
	return &subject{name: c.Name, domain: domain, read: read, place: func(constant operand) (point, error) {
		var m rows.Moment
		ok := constant.text != nil
		if ok {
			m, ok = encode.Moment([]byte(*constant.text), c.Type)
		}
		switch {
		case !ok || m.Day != 0 && !m.InCalendar():
			return point{}, fmt.Errorf("can be compared only with a valid value such as %s", example)
		// In these two cases MySQL may first change the constant to fit the column.
		case c.Type != rows.Date && c.Type != rows.Datetime && m.Micro%uint32(math.Pow10(6-int(c.Scale))) != 0:
			return point{}, fmt.Errorf("has %d digits after the second, and can be compared with no more", c.Scale)
		case (c.Type == rows.Timestamp || c.Type == rows.OldTimestamp) && m.Packed() != 0 && m.Packed() < firstTimestamp.Packed():
			return point{}, errors.New("cannot be compared with a time before '1970-01-01 00:00:01'")
		}
		return point{key: signed(m.Packed())}, nil
	}}
}

var firstTimestamp = rows.Moment{Year: 1970, Month: 1, Day: 1, Second: 1}

func texts(c *rows.Column, read func([]rows.Value) (key, bool)) *subject {
	set := charset.OfCollation(int(c.Collation))
	domain := set
	if set.IsUTF8() {
		domain = charset.UTF8MB4
	}
	return &subject{name: c.Name, domain: "a string in " + string(domain), read: read, place: func(constant operand) (point, error) {
		if constant.text == nil {
			return point{}, errWantString
		}
		text, err := *constant.text, error(nil)
		if !constant.isBytes {
			text, err = set.Encode(text)
		}
		if err != nil {
			return point{}, fmt.Errorf("cannot be compared with the rule's string: %w", err)
		}
		return point{key: key{bytes: []byte(text)}}, nil
	}}
}

// paddedBytes is for BINARY(n), whose values all end in enough zeros to be n
// long. Keys leave the zeros out, as the log does.
func paddedBytes(c *rows.Column, read func([]rows.Value) (key, bool)) *subject {
	return &subject{name: c.Name, domain: fmt.Sprintf("a BINARY(%d)", c.Length), read: read, place: func(constant operand) (point, error) {
		if constant.text == nil {
			return point{}, errWantString
		}
		text := []byte(*constant.text)
		return point{key{bytes: bytes.TrimRight(text[:min(len(text), int(c.Length))], "\x00")}, cmp.Compare(len(text), int(c.Length))}, nil
	}}
}
