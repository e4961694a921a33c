// Package jsonb reads and writes the binary format in which MySQL stores JSON.
package jsonb

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/mysql-relay/relay/internal/rows"
)

// ErrMalformed reports bytes that are not a document.
var ErrMalformed = errors.New("a JSON value is malformed")

// maxDepth is above MySQL's limit of 100 levels.
const maxDepth = 128

// Kind is the type of a JSON value.
type Kind uint8

// The kinds. Those after String have no counterpart in JSON text.
const (
	Null Kind = iota
	False
	True
	Object
	Array
	Int
	Uint
	Double
	String
	Decimal
	Temporal
	Opaque
)

// The type codes of the format.
const (
	smallObject = iota
	largeObject
	smallArray
	largeArray
	literal
	int16Code
	uint16Code
	int32Code
	uint32Code
	int64Code
	uint64Code
	doubleCode
	stringCode
	opaqueCode = 15
)

var numbers = [...]struct {
	kind Kind
	size int
}{
	int16Code: {Int, 2}, uint16Code: {Uint, 2}, int32Code: {Int, 4}, uint32Code: {Uint, 4},
	int64Code: {Int, 8}, uint64Code: {Uint, 8}, doubleCode: {Double, 8},
}

// Value is a document or a part of one. It is small enough to live in registers.
type Value struct {
	// Data holds the bytes of a String or an Opaque, and the stored form of the rest.
	Data []byte
	Kind Kind
	// SQLType is the column type that a Decimal, Temporal or Opaque came from.
	SQLType rows.Type
	large   bool // a container whose offsets take four bytes rather than two
}

// Parse checks a whole document and returns its root. An empty one, which MySQL
// stores when it is made to put NULL in a NOT NULL column, is null.
func Parse(doc []byte) (Value, error) {
	if len(doc) == 0 {
		return Value{}, nil
	}
	root, ok := decode(doc[0], doc[1:])
	// Offsets could lead to the same bytes many times over. Real documents
	// never do that, so they hold no more than their size.
	if !ok || root.check(maxDepth, len(doc)) < 0 {
		return Value{}, ErrMalformed
	}
	return root, nil
}

// check returns what is left of a budget of bytes, which is negative on any fault.
func (v Value) check(depth, budget int) int {
	if v.Kind != Object && v.Kind != Array {
		return budget - len(v.Data)
	}
	for i := range v.Len() {
		key, keyOK := v.key(i)
		element, ok := v.element(i)
		if !ok || !keyOK || depth == 0 || budget < 0 {
			return -1
		}
		budget = element.check(depth-1, budget-1-len(key))
	}
	return budget
}

func decode(code byte, data []byte) (Value, bool) {
	switch {
	case code == stringCode:
		text, ok := counted(data)
		return Value{Kind: String, Data: text}, ok
	case code <= largeArray:
		return decodeContainer(code, data)
	case code == literal && len(data) > 0 && data[0] <= 2:
		return Value{Kind: [...]Kind{Null, True, False}[data[0]]}, true
	case code >= int16Code && code <= doubleCode && len(data) >= numbers[code].size:
		v := Value{Kind: numbers[code].kind, Data: data[:numbers[code].size]}
		return v, v.Kind != Double || math.Abs(v.Float()) <= math.MaxFloat64
	case code == opaqueCode && len(data) > 0:
		return decodeOpaque(rows.Type(data[0]), data[1:])
	default:
		return Value{}, false
	}
}

func decodeOpaque(t rows.Type, data []byte) (Value, bool) {
	data, ok := counted(data)
	v := Value{Kind: Opaque, SQLType: t, Data: data}
	switch {
	case t == rows.Decimal: // precision, scale, digits
		v.Kind = Decimal
		ok = len(data) > 2 && data[1] <= data[0] && len(data)-2 == rows.DecimalSize(int(data[0]), int(data[1]))
	case t.IsTemporal():
		v.Kind, ok = Temporal, len(data) == 8
	}
	return v, ok
}

func counted(data []byte) ([]byte, bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, false
	}
	return data[n:][:size], true
}

// A container is its count and size, then for an object the offset and length
// of each key, then the type and offset of each element, then their bytes.
func decodeContainer(code byte, data []byte) (Value, bool) {
	v := Value{Kind: Object, Data: data, large: code == largeObject || code == largeArray}
	if code >= smallArray {
		v.Kind = Array
	}
	if len(data) < 2*v.width() || v.offset(v.width()) > len(data) || v.offset(v.width()) < v.elementEntry(v.Len(), v.Len()) {
		return v, false
	}
	v.Data = data[:v.offset(v.width())]
	return v, true
}

func (v Value) width() int {
	if v.large {
		return 4
	}
	return 2
}

func (v Value) offset(at int) int {
	if v.large {
		return int(binary.LittleEndian.Uint32(v.Data[at:]))
	}
	return int(binary.LittleEndian.Uint16(v.Data[at:]))
}

func (v Value) keyEntry(i int) int { return 2*v.width() + i*(v.width()+2) }

func (v Value) elementEntry(i, count int) int {
	if v.Kind != Object {
		count = 0
	}
	return v.keyEntry(count) + i*(1+v.width())
}

// keyAt returns the bounds of a key, given where its entry is.
func (v Value) keyAt(entry int) (start, end int) {
	start = v.offset(entry)
	return start, start + int(binary.LittleEndian.Uint16(v.Data[entry+v.width():]))
}

// elementAt returns the type and the start of an element, given where its entry is.
func (v Value) elementAt(entry int) (code byte, start int) {
	// A value that is small enough stands in place of its offset.
	if code = v.Data[entry]; code >= literal && (code <= uint16Code || v.large && code <= uint32Code) {
		return code, entry + 1
	}
	return code, v.offset(entry + 1)
}

func (v Value) key(i int) ([]byte, bool) {
	if v.Kind != Object {
		return nil, true
	}
	start, end := v.keyAt(v.keyEntry(i))
	if end > len(v.Data) {
		return nil, false
	}
	return v.Data[start:end], true
}

func (v Value) element(i int) (Value, bool) {
	code, start := v.elementAt(v.elementEntry(i, v.Len()))
	return decode(code, v.Data[min(start, len(v.Data)):])
}

// Len returns the number of elements of an Object or Array.
func (v Value) Len() int { return v.offset(0) }

// At returns an element of an Object, with its key, or of an Array.
func (v Value) At(i int) (key []byte, element Value) {
	key, _ = v.key(i) // Parse has checked both
	element, _ = v.element(i)
	return key, element
}

// Int returns an Int.
func (v Value) Int() int64 {
	spare := 64 - 8*len(v.Data)
	return int64(v.Uint()<<spare) >> spare
}

// Uint returns a Uint.
func (v Value) Uint() uint64 {
	switch len(v.Data) {
	case 2:
		return uint64(binary.LittleEndian.Uint16(v.Data))
	case 4:
		return uint64(binary.LittleEndian.Uint32(v.Data))
	default:
		return binary.LittleEndian.Uint64(v.Data)
	}
}

// Float returns a Double.
func (v Value) Float() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(v.Data)) }

// Digits returns the precision and scale of a Decimal.
func (v Value) Digits() (precision, scale int) { return int(v.Data[0]), int(v.Data[1]) }
