package jsonb

import (
	"bytes"
	"encoding/base64"
	"math"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
)

// Printer writes documents as JSON text, laid out as MySQL does. It checks them
// as it goes, which takes half the time of a Parse beforehand.
type Printer struct {
	// InString writes the text as it would stand inside a JSON string.
	InString bool
	// Lossy tells that MySQL would read the last document's text back as another
	// value, or as one of another type.
	Lossy bool

	budget  int // as in Value.check
	scratch []byte
}

// Append appends the text of a stored document, which is as Parse takes it.
func (p *Printer) Append(dst, doc []byte) ([]byte, error) {
	if p.Lossy, p.budget = false, len(doc); len(doc) == 0 {
		return append(dst, "null"...), nil
	}
	if out := p.appendValue(dst, doc[0], doc[1:], maxDepth); p.budget >= 0 {
		return out, nil
	}
	return dst, ErrMalformed
}

// AppendText appends v as a Printer does.
func (v Value) AppendText(dst []byte) []byte {
	p := Printer{budget: math.MaxInt}
	if v.Kind == Object || v.Kind == Array {
		return p.appendContainer(dst, v, maxDepth)
	}
	return p.appendScalar(dst, v)
}

func (p *Printer) appendValue(dst []byte, code byte, data []byte, depth int) []byte {
	v, ok := decode(code, data)
	switch {
	case !ok || depth < 0:
		p.budget = -1
		return dst
	case code <= largeArray:
		return p.appendContainer(dst, v, depth)
	case code == stringCode:
		p.budget -= len(v.Data)
		return p.appendString(dst, v.Data)
	default:
		p.budget -= len(v.Data)
		return p.appendScalar(dst, v)
	}
}

func (p *Printer) appendContainer(dst []byte, v Value, depth int) []byte {
	brackets, count, width := "[]", v.Len(), v.width()
	if v.Kind == Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	keyEntry, entry := v.keyEntry(0), v.elementEntry(0, count)
	for i := 0; i < count && p.budget >= 0; i, keyEntry, entry = i+1, keyEntry+width+2, entry+1+width {
		if p.budget--; i > 0 {
			dst = append(dst, ", "...)
		}
		code, start := v.elementAt(entry)
		if v.Kind == Object {
			keyStart, keyEnd := v.keyAt(keyEntry)
			if p.budget -= keyEnd - keyStart; keyEnd > len(v.Data) {
				p.budget = -1
				break
			}
			dst = append(p.appendString(dst, v.Data[keyStart:keyEnd]), ": "...)
		}
		dst = p.appendValue(dst, code, v.Data[min(start, len(v.Data)):], depth-1)
	}
	return append(dst, brackets[1])
}

func (p *Printer) appendScalar(dst []byte, v Value) []byte {
	switch v.Kind {
	case Int: // in text, size alone decides whether a number is unsigned
		p.Lossy = p.Lossy || v.Int() > math.MaxUint32
		return rows.AppendInt(dst, v.Int())
	case Uint:
		p.Lossy = p.Lossy || v.Uint() <= math.MaxUint32
		return rows.AppendUint(dst, v.Uint())
	case Double:
		start := len(dst)
		dst = rows.AppendFloat(dst, v.Float(), 64)
		hasExponent := bytes.IndexByte(dst[start:], 'e') >= 0
		p.Lossy = p.Lossy || hasExponent || len(dst)-start > longestExactNumber
		if !hasExponent && v.Float() == math.Trunc(v.Float()) {
			dst = append(dst, ".0"...) // or it would be read back as an integer
		}
		return dst
	case String:
		return p.appendString(dst, v.Data)
	case Decimal, Temporal, Opaque:
		p.Lossy = true
		return p.appendTyped(dst, v)
	default:
		return append(dst, literals[v.Kind]...)
	}
}

var literals = [...]string{Null: "null", False: "false", True: "true"}

func (p *Printer) appendTyped(dst []byte, v Value) []byte {
	switch {
	case v.Kind == Decimal:
		precision, scale := v.Digits()
		return rows.AppendDecimal(dst, v.Data[2:], precision, scale)
	case v.Kind == Opaque:
		dst = rows.AppendUint(append(p.appendQuote(dst), "base64:type"...), uint64(v.SQLType))
		return p.appendQuote(base64.StdEncoding.AppendEncode(append(dst, ':'), v.Data))
	case v.SQLType.IsTime():
		return p.appendQuote(rows.UnpackTime(v.Int()).Append(p.appendQuote(dst), v.SQLType, 6))
	default:
		return p.appendQuote(rows.UnpackDatetime(v.Int()).Append(p.appendQuote(dst), v.SQLType, 6))
	}
}

func (p *Printer) appendQuote(dst []byte) []byte {
	if p.InString {
		return append(dst, '\\', '"')
	}
	return append(dst, '"')
}

func (p *Printer) appendString(dst, text []byte) []byte {
	if charset.SkipPlain(text, 0, '"') == len(text) {
		return p.appendQuote(append(p.appendQuote(dst), text...))
	}
	if p.Lossy = p.Lossy || !utf8.Valid(text); !p.InString {
		return AppendString(dst, text)
	}
	p.scratch = AppendString(p.scratch[:0], text)
	return appendEscaped(dst, p.scratch)
}

// lastControl ends the control characters beyond ASCII, on which terminals act too.
const lastControl = 0x9f

var shortEscapes = [lastControl + 1]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends text as a JSON string, with U+FFFD for what is not UTF-8.
// Unlike encoding/json it does not allocate, which is most of a listing's time.
func AppendString(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '"'), text), '"')
}

func appendEscaped(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	start := 0
	for i := 0; i < len(text); {
		if text[i] < utf8.RuneSelf {
			if i = charset.SkipPlain(text, i, '"'); i == len(text) {
				break
			}
		}
		r, size := utf8.DecodeRune(text[i:])
		if i += size; r > lastControl && size > 1 || r == '~' || r == '\x7f' {
			continue
		}
		switch dst, start = append(dst, text[start:i-size]...), i; {
		case r == utf8.RuneError:
			dst = utf8.AppendRune(dst, r)
		case shortEscapes[r] != 0:
			dst = append(dst, '\\', shortEscapes[r])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
		}
	}
	return append(dst, text[start:]...)
}
