package rows

import (
	"fmt"
	"strconv"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Type is a column's storage type, numbered as in MySQL's enum_field_types.
type Type uint8

// The types that row images hold. The temporal types named Old are those of
// MySQL 5.5, which tables keep until they are rebuilt.
const (
	TinyInt      Type = 1
	SmallInt     Type = 2
	Int          Type = 3
	Float        Type = 4
	Double       Type = 5
	OldTimestamp Type = 7
	BigInt       Type = 8
	MediumInt    Type = 9
	Date         Type = 10
	OldTime      Type = 11
	OldDatetime  Type = 12
	Year         Type = 13
	VarChar      Type = 15 // also VARBINARY
	Bit          Type = 16
	Timestamp    Type = 17
	Datetime     Type = 18
	Time         Type = 19
	TypedArray   Type = 20 // the hidden column of a multi-valued index
	Vector       Type = 242
	JSON         Type = 245
	Decimal      Type = 246
	Enum         Type = 247
	Set          Type = 248
	Blob         Type = 252 // also TEXT
	Char         Type = 254 // also BINARY
	Geometry     Type = 255
)

var typeNames = map[Type]string{
	TinyInt: "TINYINT", SmallInt: "SMALLINT", MediumInt: "MEDIUMINT", Int: "INT", BigInt: "BIGINT",
	Float: "FLOAT", Double: "DOUBLE", Decimal: "DECIMAL", Bit: "BIT",
	Date: "DATE", Year: "YEAR", Time: "TIME", Datetime: "DATETIME", Timestamp: "TIMESTAMP",
	OldTime: "TIME", OldDatetime: "DATETIME", OldTimestamp: "TIMESTAMP",
	Char: "CHAR", VarChar: "VARCHAR", Blob: "BLOB", Enum: "ENUM", Set: "SET",
	JSON: "JSON", TypedArray: "ARRAY", Vector: "VECTOR", Geometry: "GEOMETRY",
}

func (t Type) String() string {
	if name, ok := typeNames[t]; ok {
		return name
	}
	return "type " + strconv.Itoa(int(t))
}

// IsInteger reports whether t is one of TINYINT to BIGINT.
func (t Type) IsInteger() bool {
	return t == Int || t == BigInt || t == TinyInt || t == SmallInt || t == MediumInt
}

// IsString reports whether t holds characters, or bytes if its collation is binary.
func (t Type) IsString() bool { return t == VarChar || t == Char || t == Blob }

// IsTemporal reports whether [Column.Moment] decodes t. YEAR is a number.
func (t Type) IsTemporal() bool { return t == Date || t.IsTime() || t.HasDateAndTime() }

// IsTime reports whether t is TIME, in either format.
func (t Type) IsTime() bool { return t == Time || t == OldTime }

// HasDateAndTime reports whether t is DATETIME or TIMESTAMP, in either format.
func (t Type) HasDateAndTime() bool {
	return t == Datetime || t == Timestamp || t == OldDatetime || t == OldTimestamp
}

// BinaryCollation marks BINARY, VARBINARY and BLOB columns.
const BinaryCollation = 63

// Column describes one column of a table.
type Column struct {
	Type     Type
	Nullable bool
	// Length is the most bytes of a string, the digits of a DECIMAL or the bits of a BIT.
	Length uint32
	// Scale is the number of digits after the point of a DECIMAL or of a temporal type.
	Scale uint8

	// The rest is known only if the primary logs it: see [Table].
	Name      string
	Unsigned  bool
	Collation uint16   // of a string, or of Labels; 0 if unknown
	Labels    []string // of an ENUM or SET, in the column's character set

	size   uint8 // bytes of a value, if fixed
	prefix uint8 // otherwise, bytes of the length before it
}

// Size returns the bytes that each value takes, or 0 if that varies.
func (c *Column) Size() int { return int(c.size) }

// fixedSizes holds the types that have no parameters in a TABLE_MAP.
var fixedSizes = map[Type]uint8{
	TinyInt: 1, SmallInt: 2, MediumInt: 3, Int: 4, BigInt: 8,
	Year: 1, Date: 3, OldTime: 3, OldTimestamp: 4, OldDatetime: 8,
}

// wholeSecondSizes holds the temporal types that a fraction may follow.
var wholeSecondSizes = map[Type]uint8{Time: 3, Timestamp: 4, Datetime: 5}

// NewColumn returns a column of the given type, with length and scale as in
// [Column]. For an ENUM or SET, length is the size of a value in bytes.
func NewColumn(t Type, length uint32, scale uint8) (Column, error) {
	c := Column{Type: t, Length: length, Scale: scale}
	valid := true
	switch t {
	case Float:
		c.size = 4
	case Double:
		c.size = 8
	case Time, Timestamp, Datetime:
		c.size, valid = wholeSecondSizes[t]+fractionSize(scale), scale <= 6
	case Decimal:
		if valid = length >= 1 && length <= maxPrecision && uint32(scale) <= length; valid {
			c.size = uint8(DecimalSize(int(length), int(scale)))
		}
	case Bit:
		c.size, valid = uint8((length+7)/8), length >= 1 && length <= 64
	case Enum, Set:
		c.size, valid = uint8(length), length >= 1 && length <= 8
	case Char, VarChar:
		c.prefix = uint8(min(2, max(1, bytesFor(length))))
	case Blob, JSON, TypedArray, Geometry, Vector:
		c.prefix, valid = uint8(bytesFor(length)), length > 0
	default:
		if c.size, valid = fixedSizes[t]; !valid {
			return c, fmt.Errorf("%v is not a column type of MySQL 5.5 to 9.6", t)
		}
	}
	if !valid {
		return c, fmt.Errorf("%v(%d,%d) is not a valid type", t, length, scale)
	}
	return c, nil
}

// bytesFor returns how many bytes it takes to write n.
func bytesFor(n uint32) (size int) {
	for ; n > 0; n >>= 8 {
		size++
	}
	return size
}

// readColumn takes one column's parameters from the metadata block of a TABLE_MAP.
func readColumn(t Type, meta *binlog.Cursor) (Column, error) {
	var length uint32
	var scale uint8
	switch t {
	case Float, Double:
		meta.Uint(1)
	case Time, Timestamp, Datetime:
		scale = byte(meta.Uint(1))
	case Decimal:
		length, scale = uint32(meta.Uint(1)), byte(meta.Uint(1))
	case Bit:
		length = uint32(meta.Uint(1))
		length += 8 * uint32(meta.Uint(1))
	case VarChar:
		length = uint32(meta.Uint(2))
	case Char:
		// ENUM and SET are logged as CHAR with the real type in the first
		// byte. Two of its bits, inverted, extend the length of a long CHAR.
		first := byte(meta.Uint(1))
		t, length = Type(first|0x30), uint32(meta.Uint(1))|uint32(^first&0x30)<<4
	case Blob, JSON, Geometry, Vector:
		if prefix := byte(meta.Uint(1)); prefix <= 4 {
			length = uint32(uint64(1)<<(8*prefix) - 1)
		}
	case TypedArray:
		// The element's type and parameters. The value itself is binary JSON.
		meta.Bytes(arrayElementParameters[Type(meta.Uint(1))])
		length = 1<<32 - 1
	default:
	}
	return NewColumn(t, length, scale)
}

var arrayElementParameters = map[Type]int{VarChar: 3, Decimal: 2, Time: 1, Datetime: 1, Timestamp: 1}

// Padding returns how many zero bytes MySQL cut off the end of a BINARY(n)
// value when it logged it. For other types it is 0.
func (c *Column) Padding(data []byte) int {
	if c.Type != Char || c.Collation != BinaryCollation {
		return 0
	}
	return max(0, int(c.Length)-len(data))
}
