package mask

import (
	"bytes"
	"encoding/binary"
	"unicode"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/charset"
)

// hashLength is the length of a hashed string. So many letters hold 75 bits:
// among a billion different values, the odds of any collision are 1 in 90,000.
const hashLength = 16

// textHasher hashes the characters of a string, whatever their encoding, to no
// more characters than it has. So the result does not depend on the column, and
// any two columns still join.
type textHasher struct {
	*hasher
	set      charset.Charset
	room     int
	foldCase bool
}

func newTextHasher(h *hasher, set charset.Charset) *textHasher {
	return &textHasher{h, set, min(hashLength, characters(h.column, set)), charset.IgnoresCase(int(h.column.Collation))}
}

func (h *textHasher) text(dst, data []byte) []byte {
	if !h.set.IsUTF8() && (h.set.MinBytes() > 1 || !isPlain(data)) {
		if decoded, err := h.set.Decode(string(data)); err == nil {
			data = []byte(decoded)
		}
	}
	if len(data) < hashLength && isPlain(data) && bytes.ContainsFunc(data, isAlphanumeric) {
		dst = h.shuffled(dst, data)
	} else if len(data) > 0 {
		dst = h.digested(dst, data)
	}
	if h.set.MinBytes() > 1 {
		wide, _ := h.set.Encode(string(dst)) // every set has ASCII
		dst = append(dst[:0], wide...)
	}
	return dst
}

func isPlain(text []byte) bool {
	for _, b := range text {
		if b < ' ' || b > '~' {
			return false
		}
	}
	return true
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// alphabet returns the first character and the size of the class of b: digits,
// small letters or capitals. The size is 0 for anything else.
func alphabet(b byte) (first byte, size int) {
	switch {
	case b >= '0' && b <= '9':
		return '0', 10
	case b >= 'a' && b <= 'z':
		return 'a', 26
	case b >= 'A' && b <= 'Z':
		return 'A', 26
	default:
		return b, 0
	}
}

// shuffled replaces each digit with a digit and each letter with a letter of the
// same case. Two strings then compare equal, with or without regard to case,
// exactly if they did before.
func (h *textHasher) shuffled(dst, text []byte) []byte {
	var w word
	var shape uint64
	for _, b := range text {
		first, size := alphabet(b)
		if size > 0 {
			w.push(int(b-first), size)
		}
		shape = (shape*131 + uint64(first|0x20)) % (1 << 52)
	}
	h.shuffle(&w, tweakText|shape)
	symbols := w.symbols[:]
	for _, b := range text {
		if first, size := alphabet(b); size > 0 {
			b, symbols = first+byte(symbols[0]), symbols[1:]
		}
		dst = append(dst, b)
	}
	return dst
}

// digested returns letters drawn from a digest of the text.
func (h *textHasher) digested(dst, text []byte) []byte {
	if h.foldCase {
		text = h.lowered(text)
	}
	sum := h.sum(text)
	for i := range h.room {
		dst = append(dst, 'a'+byte(binary.LittleEndian.Uint16(sum[2*i:])%26))
	}
	return dst
}

func (h *textHasher) lowered(text []byte) []byte {
	h.scratch = append(h.scratch[:0], text...)
	lower := h.scratch
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	rest := lower
	for ; len(rest) >= 8; rest = rest[8:] { // eight bytes at a time
		word := binary.LittleEndian.Uint64(rest)
		low := word &^ highBits
		capitals := (low + (0x80-'A')*ones) &^ (low + (0x7F-'Z')*ones) &^ word & highBits
		binary.LittleEndian.PutUint64(rest, word|capitals>>2)
		seen |= word
	}
	for i, b := range rest {
		if seen |= uint64(b); b-'A' < 26 {
			rest[i] = b + 'a' - 'A'
		}
	}
	if seen&highBits != 0 && utf8.Valid(lower) {
		return bytes.ToLower(lower)
	}
	return lower
}
