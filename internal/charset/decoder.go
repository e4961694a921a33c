package charset

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"
)

// Decoder converts many values of one character set to UTF-8, without allocating.
type Decoder struct {
	set     Charset
	byteMap *charmap.Charmap // of a set with one byte for each character
	forth   *encoding.Decoder
	back    *encoding.Encoder

	decoded, encoded []byte
}

// NewDecoder returns a Decoder from c.
func (c Charset) NewDecoder() *Decoder {
	d := &Decoder{set: c}
	if enc, ok := encodings[c]; ok {
		d.byteMap, _ = enc.(*charmap.Charmap)
		d.forth, d.back = enc.NewDecoder(), enc.NewEncoder()
	}
	return d
}

// Exact returns text in UTF-8, valid until the next call. If the bytes could not
// be told from that again, it returns text itself and false.
func (d *Decoder) Exact(text []byte) (_ []byte, ok bool) {
	switch {
	case d.set.IsUTF8():
		return text, utf8.Valid(text)
	case d.set.MinBytes() == 1 && isASCII(text):
		return text, true
	case d.byteMap != nil:
		ok = d.mapBytes(text)
	case d.forth != nil:
		ok = d.convertBothWays(text)
	}
	if !ok {
		return text, false
	}
	return d.decoded, true
}

func (d *Decoder) mapBytes(text []byte) bool {
	out := d.decoded[:0]
	for _, b := range text {
		r := rune(b)
		if b >= utf8.RuneSelf {
			if r = d.byteMap.DecodeByte(b); r == utf8.RuneError {
				return false
			}
		}
		out = utf8.AppendRune(out, r)
	}
	d.decoded = out
	return true
}

// convertBothWays goes back too, because some sets spell a character in two ways.
func (d *Decoder) convertBothWays(text []byte) bool {
	var err error
	if d.decoded, _, err = transform.Append(d.forth, d.decoded[:0], text); err == nil {
		d.encoded, _, err = transform.Append(d.back, d.encoded[:0], d.decoded)
	}
	return err == nil && bytes.Equal(d.encoded, text) && !bytes.Contains(d.decoded, []byte(string(utf8.RuneError)))
}

func isASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
