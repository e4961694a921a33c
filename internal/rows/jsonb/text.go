package jsonb

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/rows"
)

// AppendText appends v as JSON text, laid out as MySQL does.
func (v Value) AppendText(dst []byte) []byte {
	switch v.Kind {
	case Object:
		return append(v.appendElements(append(dst, '{')), '}')
	case Array:
		return append(v.appendElements(append(dst, '[')), ']')
	case Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Uint:
		return strconv.AppendUint(dst, v.Uint(), 10)
	case Double:
		start := len(dst)
		if dst = rows.AppendFloat(dst, v.Float(), 64); !bytes.ContainsAny(dst[start:], ".e") {
			dst = append(dst, ".0"...) // or it would be read back as an integer
		}
		return dst
	case String:
		return AppendString(dst, v.Data)
	case Decimal:
		precision, scale := v.Digits()
		return rows.AppendDecimal(dst, v.Data[2:], precision, scale)
	case Temporal:
		unpack := rows.UnpackDatetime
		if v.SQLType.IsTime() {
			unpack = rows.UnpackTime
		}
		return append(unpack(v.Int()).Append(append(dst, '"'), v.SQLType, 6), '"')
	case Opaque:
		dst = strconv.AppendUint(append(dst, `"base64:type`...), uint64(v.SQLType), 10)
		return append(base64.StdEncoding.AppendEncode(append(dst, ':'), v.Data), '"')
	default:
		return append(dst, [...]string{Null: "null", False: "false", True: "true"}[v.Kind]...)
	}
}

func (v Value) appendElements(dst []byte) []byte {
	for i := range v.Len() {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		key, element := v.At(i)
		if v.Kind == Object {
			dst = append(AppendString(dst, key), ": "...)
		}
		dst = element.AppendText(dst)
	}
	return dst
}

// needsCare marks the bytes that cannot be copied into a JSON string unseen.
var needsCare = func() (table [256]bool) {
	for b := range table {
		table[b] = b < ' ' || b == '"' || b == '\\' || b >= utf8.RuneSelf
	}
	return table
}()

// lastControl ends the control characters beyond ASCII, on which terminals act too.
const lastControl = 0x9f

var shortEscapes = [lastControl + 1]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends text as a JSON string, with U+FFFD for what is not UTF-8.
// Unlike encoding/json it does not allocate, which is most of a listing's time.
func AppendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); i++ {
		if !needsCare[text[i]] {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if r > lastControl && size > 1 {
			i += size - 1
			continue
		}
		dst, start = append(dst, text[start:i]...), i+size
		switch i += size - 1; {
		case r == utf8.RuneError:
			dst = utf8.AppendRune(dst, r)
		case shortEscapes[r] != 0:
			dst = append(dst, '\\', shortEscapes[r])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
		}
	}
	return append(append(dst, text[start:]...), '"')
}
