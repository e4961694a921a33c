package rows

import (
	"bytes"
	"iter"
)

// A DECIMAL is stored as big-endian groups of nine digits, counted outwards
// from the point, with a shorter group at either end. A negative number has
// all its bits inverted, and then the very first bit of any number is flipped.
// So two values of one column order as their bytes do.
const (
	maxPrecision = 65
	groupDigits  = 9
	signBit      = 0x80
)

// groupSize gives the bytes of a group by its number of digits.
var groupSize = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

// DecimalSize returns the bytes that a DECIMAL(precision,scale) takes.
func DecimalSize(precision, scale int) int {
	whole := precision - scale
	return (whole/groupDigits+scale/groupDigits)*4 + groupSize[whole%groupDigits] + groupSize[scale%groupDigits]
}

// groups yields the number of digits in each group, from the left.
func groups(precision, scale int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for left := precision; left > 0; {
			digits := min(left, groupDigits)
			if left > scale {
				digits = (left-scale-1)%groupDigits + 1
			}
			if !yield(digits) {
				return
			}
			left -= digits
		}
	}
}

// AppendDecimal appends a DECIMAL(precision,scale) as MySQL prints it. The data
// must be DecimalSize bytes long.
func AppendDecimal(dst, data []byte, precision, scale int) []byte {
	var invert byte
	if data[0]&signBit == 0 {
		invert, dst = 0xff, append(dst, '-')
	}
	flip, left, started := invert^signBit, precision, false
	for digits := range groups(precision, scale) {
		var n uint32
		for _, b := range data[:groupSize[digits]] {
			n, flip = n<<8|uint32(b^flip), invert
		}
		data = data[groupSize[digits]:]
		if left == scale {
			if !started {
				dst, started = append(dst, '0'), true
			}
			dst = append(dst, '.')
		}
		switch {
		case started:
			dst = appendPadded(dst, n, digits)
		case n > 0:
			dst, started = appendPadded(dst, n, 1), true
		}
		left -= digits
	}
	if !started {
		dst = append(dst, '0')
	}
	return dst
}

// AppendDecimal appends the column's value as MySQL prints it.
func (c *Column) AppendDecimal(dst, data []byte) []byte {
	return AppendDecimal(dst, data, int(c.Length), int(c.Scale))
}

// EncodeDecimal appends the stored form of a number such as "-12.50". It
// returns false if text is no such number or the column cannot hold it exactly.
func (c *Column) EncodeDecimal(dst, text []byte) ([]byte, bool) {
	precision, scale := int(c.Length), int(c.Scale)
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(whole)+len(fraction) == 0 || !allDigits(whole) || !allDigits(fraction) {
		return dst, false
	}
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	negative = negative && len(whole)+len(fraction) > 0
	if len(whole) > precision-scale || len(fraction) > scale || negative && c.Unsigned {
		return dst, false
	}
	var padded [maxPrecision]byte
	copy(padded[precision-scale-len(whole):], whole)
	copy(padded[precision-scale:], fraction)
	start, rest := len(dst), padded[:]
	for digits := range groups(precision, scale) {
		var n uint64
		for _, digit := range rest[:digits] {
			n = n*10 + uint64(digit&0x0f) // the padding is 0 as well
		}
		if negative {
			n = ^n
		}
		dst, rest = appendBigEndian(dst, n, uint8(groupSize[digits])), rest[digits:]
	}
	dst[start] ^= signBit
	return dst, true
}

func allDigits(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
