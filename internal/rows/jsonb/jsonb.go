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

var numberSizes = [...]int{int16Code: 2, uint16Code: 2, int32Code: 4, uint32Code: 4, int64Code: 8, uint64Code: 8, doubleCode: 8}

// Value is a document or a part of one.
type Value struct {
	Kind Kind
	// SQLType is the column type that a Decimal, Temporal or Opaque came from.
	SQLType rows.Type
	// Data holds the bytes of a String or an Opaque.
	Data []byte

	bits  uint64 // a number, a packed moment, or the count of a container's elements
	width int    // bytes of each offset in a container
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
	budget := len(doc)
	if !ok || !root.check(maxDepth, &budget) {
		return Value{}, ErrMalformed
	}
	return root, nil
}

func (v Value) check(depth int, budget *int) bool {
	if v.Kind != Object && v.Kind != Array {
		*budget -= len(v.Data)
		return *budget >= 0
	}
	for i := range v.Len() {
		key, keyOK := v.key(i)
		element, ok := v.element(i)
		*budget -= 1 + len(key)
		if !ok || !keyOK || depth == 0 || *budget < 0 || !element.check(depth-1, budget) {
			return false
		}
	}
	return true
}

func decode(code byte, data []byte) (Value, bool) {
	switch {
	case code <= largeArray:
		return decodeContainer(code, data)
	case code == literal && len(data) > 0 && data[0] <= 2:
		return Value{Kind: [...]Kind{Null, True, False}[data[0]]}, true
	case code >= int16Code && code <= doubleCode && len(data) >= numberSizes[code]:
		return decodeNumber(code, data[:numberSizes[code]])
	case code == stringCode:
		text, ok := counted(data)
		return Value{Kind: String, Data: text}, ok
	case code == opaqueCode && len(data) > 0:
		return decodeOpaque(rows.Type(data[0]), data[1:])
	default:
		return Value{}, false
	}
}

func decodeNumber(code byte, data []byte) (Value, bool) {
	var wide [8]byte
	copy(wide[:], data)
	v := Value{Kind: Uint, bits: binary.LittleEndian.Uint64(wide[:])}
	switch code {
	case doubleCode:
		v.Kind = Double
		return v, !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	case int16Code, int32Code, int64Code:
		spare := 64 - 8*len(data)
		v.Kind, v.bits = Int, uint64(int64(v.bits<<spare)>>spare)
	}
	return v, true
}

func decodeOpaque(t rows.Type, data []byte) (Value, bool) {
	data, ok := counted(data)
	v := Value{Kind: Opaque, SQLType: t, Data: data}
	switch {
	case t == rows.Decimal: // precision, scale, digits
		v.Kind = Decimal
		ok = len(data) > 2 && data[1] <= data[0] && len(data)-2 == rows.DecimalSize(int(data[0]), int(data[1]))
	case t.IsTemporal():
		if ok = len(data) == 8; ok {
			v.Kind, v.bits = Temporal, binary.LittleEndian.Uint64(data)
		}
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
	v := Value{Kind: Object, Data: data, width: 2}
	if code >= smallArray {
		v.Kind = Array
	}
	if code == largeObject || code == largeArray {
		v.width = 4
	}
	if len(data) < 2*v.width || v.offset(v.width) > len(data) {
		return v, false
	}
	v.bits, v.Data = uint64(v.offset(0)), data[:v.offset(v.width)]
	return v, v.elementEntry(v.Len()) <= len(v.Data)
}

func (v Value) offset(at int) int {
	if v.width == 2 {
		return int(binary.LittleEndian.Uint16(v.Data[at:]))
	}
	return int(binary.LittleEndian.Uint32(v.Data[at:]))
}

func (v Value) keyEntry(i int) int { return 2*v.width + i*(v.width+2) }

func (v Value) elementEntry(i int) int {
	keys := 0
	if v.Kind == Object {
		keys = v.Len()
	}
	return v.keyEntry(keys) + i*(1+v.width)
}

func (v Value) key(i int) ([]byte, bool) {
	if v.Kind != Object {
		return nil, true
	}
	start := v.offset(v.keyEntry(i))
	end := start + int(binary.LittleEndian.Uint16(v.Data[v.keyEntry(i)+v.width:]))
	if end > len(v.Data) {
		return nil, false
	}
	return v.Data[start:end], true
}

func (v Value) element(i int) (Value, bool) {
	at := v.elementEntry(i)
	code := v.Data[at]
	if code == literal || code >= int16Code && code <= uint32Code && numberSizes[code] <= v.width {
		return decode(code, v.Data[at+1:]) // it stands in place of its offset
	}
	start := v.offset(at + 1)
	if start > len(v.Data) {
		return Value{}, false
	}
	return decode(code, v.Data[start:])
}

// Len returns the number of elements of an Object or Array.
func (v Value) Len() int { return int(v.bits) }

// At returns an element of an Object, with its key, or of an Array.
func (v Value) At(i int) (key []byte, element Value) {
	key, _ = v.key(i) // Parse has checked both
	element, _ = v.element(i)
	return key, element
}

// Int returns an Int.
func (v Value) Int() int64 { return int64(v.bits) }

// Uint returns a Uint.
func (v Value) Uint() uint64 { return v.bits }

// Float returns a Double.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Digits returns the precision and scale of a Decimal.
func (v Value) Digits() (precision, scale int) { return int(v.Data[0]), int(v.Data[1]) }
