package mask

import (
	"bytes"
	"crypto/aes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"hash"
	"math/bits"
	"slices"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
)

// Replicas keep hashed values for years. Any change to what a key and a value
// give breaks every one of them, which is why the tests pin some results.

// The top bits of a tweak keep the orders of different types apart.
const (
	tweakInteger uint64 = iota << 52
	tweakDecimal
	tweakMoment
	tweakText
	tweakBytes
)

// hasher holds the keys and buffers of one column's mask.
type hasher struct {
	shuffler
	mac     hash.Hash
	column  *rows.Column
	out     []byte
	scratch []byte
	digest  [sha256.Size]byte
}

// Hash replaces each value with one that depends only on it and on the key, so
// that equal values stay equal, and different ones different. NULL stays NULL.
func Hash(key []byte) Rule {
	derive := func(purpose string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(purpose))
		return mac.Sum(nil)
	}
	shuffleKey, macKey := derive("shuffle")[:16], derive("digest")
	return Rule{func(c *rows.Column) (replacer, error) {
		block, err := aes.NewCipher(shuffleKey)
		if err != nil {
			return nil, err
		}
		h := &hasher{shuffler: shuffler{cipher: block}, mac: hmac.New(sha256.New, macKey), column: c, out: []byte{}}
		var hashed func(dst, data []byte) []byte
		switch set := charset.OfCollation(int(c.Collation)); {
		case c.Type.IsInteger():
			hashed = h.integer
		case c.Type == rows.Decimal:
			hashed = h.decimal
		case c.Type == rows.Date || c.Type == rows.Datetime || c.Type == rows.Timestamp:
			hashed = h.moment
		case c.Type.IsString() && set == charset.Binary:
			hashed = h.bytes
		case c.Type.IsString() && set != charset.Unknown:
			hashed = newTextHasher(h, set).text
		default:
			return nil, fmt.Errorf("a hash takes strings, integers, DECIMAL, DATE, DATETIME and TIMESTAMP, not this %v; use null or a constant", c.Type)
		}
		var last []byte // an UPDATE mostly has the same value in both images
		return func(v rows.Value) rows.Value {
			if v.State == rows.Null {
				return v
			}
			if len(last) == 0 || !bytes.Equal(last, v.Data) {
				if h.out, last = hashed(h.out[:0], v.Data), last[:0]; len(v.Data) <= 1024 {
					last = append(last, v.Data...)
				}
			}
			return rows.Value{Data: h.out, State: rows.Present}
		}, nil
	}}
}

func (h *hasher) sum(data []byte) []byte {
	h.mac.Reset()
	h.mac.Write(data)
	return h.mac.Sum(h.digest[:0])
}

// integer shuffles a number among those that fit the very same integer types.
// So the result fits, and an INT still joins a BIGINT UNSIGNED.
func (h *hasher) integer(dst, data []byte) []byte {
	c := h.column
	n, invert := c.Uint(data), uint64(0)
	if !c.Unsigned && c.Int(data) < 0 {
		n, invert = uint64(^c.Int(data)), ^uint64(0)
	}
	shift := (max(1, bits.Len64(n)) - 1) &^ 7
	top, lowest, radix := int(n>>shift), 0, 128
	if top >= 128 {
		lowest = 128
	} else if shift > 0 {
		lowest, radix = 1, 127
	}
	var w word
	w.push(top-lowest, radix)
	for shift -= 8; shift >= 0; shift -= 8 {
		w.push(int(byte(n>>shift)), 256)
	}
	h.shuffle(&w, tweakInteger|uint64(lowest)<<1|invert&1)
	n = uint64(int(w.symbols[0]) + lowest)
	for _, symbol := range w.symbols[1:w.length] {
		n = n<<8 | uint64(symbol)
	}
	return c.EncodeUint(dst, n^invert)
}

// decimal shuffles all the digits that the column has, and keeps the sign.
func (h *hasher) decimal(dst, data []byte) []byte {
	c := h.column
	text := c.AppendDecimal(h.scratch[:0], data)
	negative, precision := text[0] == '-', int(c.Length)
	var buffer [66]byte // an even number of digits, aligned to its end
	at := len(buffer)
	for _, b := range slices.Backward(text) {
		if b >= '0' && at > len(buffer)-precision {
			at--
			buffer[at] = b - '0'
		}
	}
	digits := buffer[len(buffer)-precision-precision%2:]
	if len(digits) > 2*maxSymbols { // too many to shuffle, and too many to collide
		for i, b := range h.sum(text) {
			digits[i], digits[len(digits)-1-i] = b%10, b/10%10
		}
	} else {
		h.shuffleDigits(digits, precision%2 == 1, negative)
	}
	if text = text[:0]; negative {
		text = append(text, '-')
	}
	for i, digit := range buffer[len(buffer)-precision:] {
		if i == precision-int(c.Scale) {
			text = append(text, '.')
		}
		text = append(text, '0'+digit)
	}
	h.scratch = text
	dst, _ = c.EncodeDecimal(dst, text)
	return dst
}

// shuffleDigits takes digits in pairs. If padded is set, the first must stay 0.
func (h *hasher) shuffleDigits(digits []byte, padded, negative bool) {
	var w word
	for i := 0; i < len(digits); i += 2 {
		w.push(int(10*digits[i]+digits[i+1]), 100)
	}
	tweak := tweakDecimal
	if padded {
		w.radixes[0] = 10
	}
	if negative {
		tweak |= 1
	}
	h.shuffle(&w, tweak)
	if negative && w.symbols == [maxSymbols]uint16{} { // there is no -0
		h.shuffle(&w, tweak)
	}
	for i, pair := range w.symbols[:w.length] {
		digits[2*i], digits[2*i+1] = byte(pair/10), byte(pair%10)
	}
}

// moment shuffles a date and its time within its century, going on through the
// order until it meets a value that is valid if, and only if, the original was.
func (h *hasher) moment(dst, data []byte) []byte {
	c := h.column
	m := c.Moment(data)
	valid := func() bool {
		_, fits := c.EncodeMoment(dst, m)
		return fits && m.InCalendar()
	}
	if m == (rows.Moment{}) || m.Month > 12 || m.Hour > 23 || m.Minute > 59 || m.Second > 59 || m.Micro > 999_999 {
		dst, _ = c.EncodeMoment(dst, rows.Moment{})
		return dst
	}
	wasValid, century := valid(), m.Year/100*100
	var w word
	w.push(int(m.Year%100), 100)
	w.push(int(m.Month), 13)
	w.push(int(m.Day), 32)
	if c.Type != rows.Date {
		w.push(int(m.Hour), 24)
		w.push(int(m.Minute), 60)
		w.push(int(m.Second), 60)
	}
	const firstDigit = 6 // of the fraction
	for unit := uint32(100_000); w.length >= firstDigit && w.length < firstDigit+int(c.Scale); unit /= 10 {
		w.push(int(m.Micro/unit%10), 10)
	}
	for {
		h.shuffle(&w, tweakMoment|uint64(century))
		part := func(i int) uint32 { return uint32(w.symbols[i]) }
		m = rows.Moment{Year: century + part(0), Month: part(1), Day: part(2), Hour: part(3), Minute: part(4), Second: part(5)}
		for i := range 6 {
			m.Micro = 10*m.Micro + part(firstDigit+i)
		}
		if valid() == wasValid && (m != rows.Moment{}) {
			dst, _ = c.EncodeMoment(dst, m)
			return dst
		}
	}
}

// bytes hashes a binary string to 16 bytes, or shuffles one that is shorter.
func (h *hasher) bytes(dst, data []byte) []byte {
	if padding := h.column.Padding(data); padding > 0 {
		h.scratch = append(append(h.scratch[:0], data...), make([]byte, padding)...)
		data = h.scratch
	}
	if len(data) >= hashLength {
		dst = append(dst, h.sum(data)[:hashLength]...)
	} else {
		var w word
		for _, b := range data {
			w.push(int(b), 256)
		}
		h.shuffle(&w, tweakBytes)
		for _, symbol := range w.symbols[:w.length] {
			dst = append(dst, byte(symbol))
		}
	}
	if h.column.Type == rows.Char { // as MySQL logs it
		return bytes.TrimRight(dst, "\x00")
	}
	return dst
}
