package rows

import (
	"math"
	"math/bits"
	"slices"
)

// Picks is some columns of a table. A [Walker] that is given them reads only
// those, and strides over the others.
type Picks struct {
	stops []stop
	sizes []uint8 // of each column, for those that are NULL between two stops
	count int
}

// stop is a column that must be looked at: it is picked, or its size varies.
type stop struct {
	column       uint16
	size, prefix uint8
	picked       bool
	// stride is the size of the columns since the last stop, if none is NULL.
	stride int32
}

// span is where in an image a picked column stands, with its length.
type span struct{ column, start, end int }

// Pick prepares to read the given columns.
func (t *Table) Pick(columns []int) *Picks {
	p := &Picks{sizes: make([]uint8, len(t.Columns))}
	var stride int32
	for i := range t.Columns {
		c, picked := &t.Columns[i], slices.Contains(columns, i)
		if p.sizes[i] = c.size; !picked && c.prefix == 0 {
			stride += int32(c.size)
			continue
		}
		if picked {
			p.count++
		}
		p.stops, stride = append(p.stops, stop{uint16(i), c.size, c.prefix, picked, stride}), 0
	}
	p.stops = append(p.stops, stop{column: uint16(len(t.Columns)), stride: stride})
	return p
}

// next returns the first bit that is set from i on, or a number above any column's.
func (b Bitmap) next(i int) int {
	for at, mask := i>>3, byte(0xFF)<<(i&7); at < len(b); at, mask = at+1, 0xFF {
		if set := b[at] & mask; set != 0 {
			return at<<3 + bits.TrailingZeros8(set)
		}
	}
	return math.MaxInt
}

// cut reads the image that in starts with, which holds every column.
func (p *Picks) cut(image *Image, in []byte) bool {
	at := bitmapSize(len(p.sizes))
	if at > len(in) {
		return false
	}
	nulls := Bitmap(in[:at])
	null, spans := nulls.next(0), image.spans
	for i := range p.stops {
		s := &p.stops[i]
		column := int(s.column)
		for at += int(s.stride); null < column; null = nulls.next(null + 1) {
			at -= int(p.sizes[null])
		}
		start, data, state := at, at+int(s.prefix), Present
		switch {
		case null == column:
			null, data, state = nulls.next(null+1), at, Null
		case data > len(in):
			return false
		case s.prefix == 1:
			at = data + int(in[at])
		default:
			at = data + int(s.size) + int(littleEndian(in[at:data]))
		}
		if at > len(in) {
			return false
		}
		if s.picked {
			v := &image.Values[column]
			v.Data, v.State = in[data:at:at], state
			spans[0], spans = span{column, start, at}, spans[1:]
		}
	}
	image.Raw = in[:at]
	return true
}

// appendSpliced appends an image that was read by its picks, with their present values.
func (t *Table) appendSpliced(dst []byte, image *Image) []byte {
	nulls, copied := len(dst), 0
	for _, s := range image.spans {
		dst, copied = append(dst, image.Raw[copied:s.start]...), s.end
		v, bit := &image.Values[s.column], byte(1)<<(s.column&7)
		if v.State == Null {
			dst[nulls+s.column>>3] |= bit
			continue
		}
		dst[nulls+s.column>>3] &^= bit
		dst = append(appendLittleEndian(dst, uint64(len(v.Data)), t.Columns[s.column].prefix), v.Data...)
	}
	return append(dst, image.Raw[copied:]...)
}
