// Package charset maps MySQL's collation numbers to character sets, and
// converts text between those and UTF-8.
package charset

import (
	"fmt"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Charset is a character set, by MySQL's name for it.
type Charset string

// The character sets that callers tell apart.
const (
	Unknown Charset = ""
	Binary  Charset = "binary"
	ASCII   Charset = "ascii"
	UTF8MB3 Charset = "utf8mb3"
	UTF8MB4 Charset = "utf8mb4"
)

var encodings = map[Charset]encoding.Encoding{
	"big5":     traditionalchinese.Big5,
	"cp1250":   charmap.Windows1250,
	"cp1251":   charmap.Windows1251,
	"cp1256":   charmap.Windows1256,
	"cp1257":   charmap.Windows1257,
	"cp850":    charmap.CodePage850,
	"cp852":    charmap.CodePage852,
	"cp866":    charmap.CodePage866,
	"cp932":    japanese.ShiftJIS,
	"eucjpms":  japanese.EUCJP,
	"euckr":    korean.EUCKR,
	"gb18030":  simplifiedchinese.GB18030,
	"gb2312":   simplifiedchinese.GBK,
	"gbk":      simplifiedchinese.GBK,
	"greek":    charmap.ISO8859_7,
	"hebrew":   charmap.ISO8859_8,
	"koi8r":    charmap.KOI8R,
	"koi8u":    charmap.KOI8U,
	"latin1":   charmap.Windows1252,
	"latin2":   charmap.ISO8859_2,
	"latin5":   charmap.ISO8859_9,
	"latin7":   charmap.ISO8859_13,
	"macroman": charmap.Macintosh,
	"sjis":     japanese.ShiftJIS,
	"tis620":   charmap.Windows874,
	"ucs2":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"ujis":     japanese.EUCJP,
	"utf16":    unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"utf16le":  unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"utf32":    utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
}

// IsUTF8 reports whether text in c needs no conversion.
func (c Charset) IsUTF8() bool { return c == UTF8MB4 || c == UTF8MB3 }

// MinBytes is the size of c's shortest character. Where it is 1, ASCII text
// is its own encoding.
func (c Charset) MinBytes() int {
	switch c {
	case "ucs2", "utf16", "utf16le":
		return 2
	case "utf32":
		return 4
	}
	return 1
}

// MaxBytes is the size of c's longest character: a column of n characters
// is logged with a length of n times this.
func (c Charset) MaxBytes() int {
	switch c {
	case "big5", "cp932", "euckr", "gb2312", "gbk", "sjis", "ucs2":
		return 2
	case UTF8MB3, "eucjpms", "ujis":
		return 3
	case UTF8MB4, "gb18030", "utf16", "utf16le", "utf32", Unknown:
		return 4
	}
	return 1
}

// Decode converts text in c to UTF-8. Binary text is returned as it is.
func (c Charset) Decode(text string) (string, error) {
	if c.needsNoConversion(text) {
		return text, nil
	}
	enc, ok := encodings[c]
	if !ok {
		return "", fmt.Errorf("cannot convert from character set %q", c)
	}
	return enc.NewDecoder().String(text)
}

// Encode converts UTF-8 text to c, and fails if c lacks one of its characters.
func (c Charset) Encode(text string) (string, error) {
	if c == UTF8MB3 {
		for _, r := range text {
			if r > 0xFFFF {
				return "", fmt.Errorf("character set %q lacks a character of the text", c)
			}
		}
	}
	if c.needsNoConversion(text) {
		return text, nil
	}
	if enc, ok := encodings[c]; ok {
		if encoded, err := enc.NewEncoder().String(text); err == nil {
			return encoded, nil
		}
	}
	return "", fmt.Errorf("character set %q lacks a character of the text", c)
}

func (c Charset) needsNoConversion(text string) bool {
	return c.IsUTF8() || c == Binary || c.MinBytes() == 1 && isASCII(text)
}

// HidesASCII reports whether text starts with a two-byte character of a set
// whose second bytes may look like ASCII, such as a quote or a backslash.
func (c Charset) HidesASCII(text string) bool {
	if len(text) < 2 || text[0] <= 0x80 || text[0] == 0xFF {
		return false
	}
	lead, trail := text[0], text[1]
	lowTrail := trail >= 0x40 && trail <= 0x7E
	switch c {
	case "gbk":
		return lowTrail || trail >= 0x80 && trail <= 0xFE
	case "gb18030": // a four-byte character is two such pairs
		return lowTrail || trail >= 0x80 && trail <= 0xFE || trail >= '0' && trail <= '9'
	case "big5":
		return lead >= 0xA1 && lead <= 0xF9 && (lowTrail || trail >= 0xA1 && trail <= 0xFE)
	case "sjis", "cp932":
		return (lead <= 0x9F || lead >= 0xE0 && lead <= 0xFC) && (lowTrail || trail >= 0x80 && trail <= 0xFC)
	}
	return false
}
