package jsonb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/internal/rows"
)

// Encode appends the document that JSON text stands for. A number that a double
// would print differently, such as 1.50, becomes a Decimal, so that text which
// came from MySQL prints the same again.
func Encode(dst, text []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var root any
	if !json.Valid(text) || decoder.Decode(&root) != nil {
		return nil, errors.New("the value is not JSON")
	}
	start := len(dst)
	code, dst := appendValue(append(dst, 0), root)
	dst[start] = code
	if _, err := Parse(dst[start:]); err != nil {
		return nil, errors.New("the JSON is beyond MySQL's limits")
	}
	return dst, nil
}

func appendValue(dst []byte, value any) (code byte, out []byte) {
	switch v := value.(type) {
	case map[string]any:
		keys := slices.SortedFunc(maps.Keys(v), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
		elements := make([]any, len(keys))
		for i, key := range keys {
			elements[i] = v[key]
		}
		return largeObject, appendContainer(dst, keys, elements)
	case Value:
		return appendStored(dst, v)
	case []any:
		return largeArray, appendContainer(dst, nil, v)
	case string:
		return stringCode, append(binary.AppendUvarint(dst, uint64(len(v))), v...)
	case json.Number:
		return appendNumber(dst, string(v))
	case bool:
		if v {
			return literal, append(dst, 1)
		}
		return literal, append(dst, 2)
	default:
		return literal, append(dst, 0)
	}
}

func appendContainer(dst []byte, keys []string, elements []any) []byte {
	start, count, shape := len(dst), len(elements), Value{Kind: Array, large: true}
	if keys != nil {
		shape.Kind = Object
	}
	put := func(at, n int) { binary.LittleEndian.PutUint32(dst[start+at:], uint32(n)) }
	dst = append(dst, make([]byte, shape.elementEntry(count, count))...)
	for i, key := range keys {
		put(shape.keyEntry(i), len(dst)-start)
		binary.LittleEndian.PutUint16(dst[start+shape.keyEntry(i)+shape.width():], uint16(len(key)))
		dst = append(dst, key...)
	}
	for i, element := range elements {
		var code byte
		offset := len(dst) - start
		if code, dst = appendValue(dst, element); code == literal { // it stands in place of its offset
			offset, dst = int(dst[len(dst)-1]), dst[:len(dst)-1]
		}
		dst[start+shape.elementEntry(i, count)] = code
		put(shape.elementEntry(i, count)+1, offset)
	}
	put(0, count)
	put(shape.width(), len(dst)-start)
	return dst
}

func appendNumber(dst []byte, text string) (code byte, out []byte) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n <= math.MaxUint32 {
		return int64Code, binary.LittleEndian.AppendUint64(dst, uint64(n))
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return uint64Code, binary.LittleEndian.AppendUint64(dst, n)
	}
	f, _ := strconv.ParseFloat(text, 64) // too large gives infinity, which Parse refuses
	if plain := strconv.FormatFloat(f, 'f', -1, 64); text != plain+".0" && (text != plain || !strings.Contains(text, ".")) {
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
		c, err := rows.NewColumn(rows.Decimal, uint32(len(whole)+len(fraction)), uint8(len(fraction)))
		if err == nil && len(fraction) <= 30 {
			if out, ok := c.EncodeDecimal(append(dst, byte(rows.Decimal), byte(2+c.Size()), byte(c.Length), c.Scale), []byte(text)); ok {
				return opaqueCode, out
			}
		}
	}
	return doubleCode, binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}
