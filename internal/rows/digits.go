package rows

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// Numbers are most of what a listing prints. These functions take a third of the
// time of strconv's, but may overwrite dst's spare capacity past what they append.

const eightDigits = 100_000_000

// spread returns the eight decimal digits of n, one in each byte, the first in the
// lowest. Each step divides all parts of the word at once, by 100 and then by 10.
func spread(n uint32) uint64 {
	fours := uint64(n/10_000) | uint64(n%10_000)<<32
	high := fours * 10486 >> 20 & 0x7f_0000007f
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f_000f_000f_000f
	return high | (twos-10*high)<<8
}

// appendLast appends the last count of the digits that spread returned.
func appendLast(dst []byte, digits uint64, count int) []byte {
	const zeros = 0x3030303030303030
	return binary.LittleEndian.AppendUint64(dst, (digits|zeros)>>(8*(8-count)&63))[:len(dst)+count]
}

// AppendUint appends n in decimal.
func AppendUint(dst []byte, n uint64) []byte {
	if n >= eightDigits {
		return appendLast(AppendUint(dst, n/eightDigits), spread(uint32(n%eightDigits)), 8)
	}
	digits := spread(uint32(n))
	return appendLast(dst, digits, 8-bits.TrailingZeros64(digits|1<<56)/8)
}

// AppendInt appends n in decimal.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return AppendUint(append(dst, '-'), -uint64(n))
	}
	return AppendUint(dst, uint64(n))
}

var powersOfTen = [...]uint32{1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000}

// appendPadded appends n with zeros before it, up to width digits, from 1 to 9.
func appendPadded(dst []byte, n uint32, width int) []byte {
	if n >= powersOfTen[width-1] {
		return AppendUint(dst, uint64(n))
	}
	if width > 8 {
		dst, width = append(dst, '0'), 8
	}
	return appendLast(dst, spread(n), width)
}

// AppendFloat appends the fewest digits that identify f among floats of the
// given width in bits, with an exponent only if it is very large or small.
func AppendFloat(dst []byte, f float64, width int) []byte {
	size := math.Abs(f)
	if size != 0 && (size < 1e-5 || size >= 1e15) {
		return strconv.AppendFloat(dst, f, 'e', -1, width)
	}
	// No two numbers of up to 15 digits are the same double, so one that fits is the shortest.
	const scale = 1_000_000
	if n := int64(size*scale + 0.5); width == 64 && size != 0 && size < 1e9 && float64(n)/scale == size {
		if f < 0 {
			dst = append(dst, '-')
		}
		if dst = AppendUint(dst, uint64(n/scale)); n%scale == 0 {
			return dst
		}
		fraction := spread(uint32(n % scale))
		dst = appendLast(append(dst, '.'), fraction, 6)
		return dst[:len(dst)-bits.LeadingZeros64(fraction)/8]
	}
	return strconv.AppendFloat(dst, f, 'f', -1, width)
}
