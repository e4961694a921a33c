package charset

import (
	"encoding/binary"
	"math/bits"
)

// SkipPlain returns the index of the first byte from text[i] on that a writer of
// quoted text must look at, or len(text). Those are quote, the backslash, and all
// but the printable ASCII before '~'. It takes eight bytes at a time.
func SkipPlain(text []byte, i int, quote byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	quotes := ones * uint64(quote)
	for all := text[:cap(text)]; i < len(text) && i+8 <= len(all); i += 8 {
		// A carry can mark a plain byte too, but only after one that is not.
		w := binary.LittleEndian.Uint64(all[i:])
		if marks := (w | (w - ones*' ') | (w + ones*(0x80-'~')) | (w ^ quotes - ones) | (w ^ ones*'\\' - ones)) & highBits; marks != 0 {
			return min(i+bits.TrailingZeros64(marks)/8, len(text))
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] < '~' && text[i] != quote && text[i] != '\\' {
		i++
	}
	return min(i, len(text))
}
