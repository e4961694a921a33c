package result

import (
	"math"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Parameters decodes the values that a client binds to one prepared statement.
type Parameters struct {
	Count int
	// Spoiled is set when a value was sent in pieces, which the relay does not keep.
	Spoiled bool
	// types has two bytes a parameter. A client sends them only when they change.
	types []byte
}

var errParameters = mysql.NewDefaultError(mysql.ER_WRONG_ARGUMENTS, "mysqld_stmt_execute")

// Decode reads the part of COM_STMT_EXECUTE that follows the iteration count.
func (p *Parameters) Decode(b []byte) ([]Value, error) {
	if p.Count == 0 {
		return nil, nil
	}
	size := (p.Count + 7) / 8
	if len(b) <= size || p.Spoiled {
		p.Spoiled = false
		return nil, errParameters
	}
	nulls, hasTypes, b := b[:size], b[size] == 1, b[size+1:]
	if hasTypes && len(b) >= 2*p.Count {
		p.types, b = append(p.types[:0], b[:2*p.Count]...), b[2*p.Count:]
	} else if hasTypes || p.types == nil {
		return nil, errParameters
	}
	values := make([]Value, p.Count)
	for i := range values {
		if nulls[i/8]&(1<<(i%8)) != 0 {
			continue
		}
		value, n := decodeParameter(b, p.types[2*i], p.types[2*i+1]&mysql.PARAM_UNSIGNED != 0)
		if n == 0 {
			return nil, errParameters
		}
		values[i], b = value, b[n:]
	}
	return values, nil
}

var fixedSizes = map[byte]int{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_YEAR: 2, mysql.MYSQL_TYPE_INT24: 4,
	mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_FLOAT: 4, mysql.MYSQL_TYPE_LONGLONG: 8, mysql.MYSQL_TYPE_DOUBLE: 8,
}

// decodeParameter returns the value at the start of b and its size, which is 0 if it is malformed.
func decodeParameter(b []byte, code byte, unsigned bool) (Value, int) {
	if size := fixedSizes[code]; size > len(b) {
		return Value{}, 0
	} else if size > 0 {
		return decodeNumber(mysql.FixedLengthInt(b[:size]), size, code, unsigned), size
	}
	text, _, n, err := mysql.LengthEncodedString(b)
	if err != nil {
		return Value{}, 0
	}
	switch code {
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		text, err = mysql.FormatBinaryDateTime(len(text), text)
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		if number, ok := ParseDecimal(string(text)); ok {
			return number, n
		}
	case mysql.MYSQL_TYPE_TIME:
		text, err = mysql.FormatBinaryTime(len(text), text)
	}
	if err != nil {
		return Value{}, 0
	}
	return String(string(text)), n
}

func decodeNumber(bits uint64, size int, code byte, unsigned bool) Value {
	switch {
	case code == mysql.MYSQL_TYPE_FLOAT:
		return Float(float64(math.Float32frombits(uint32(bits))))
	case code == mysql.MYSQL_TYPE_DOUBLE:
		return Float(math.Float64frombits(bits))
	case unsigned:
		return Unsigned(bits)
	}
	shift := 64 - 8*size
	return Signed(int64(bits<<shift) >> shift)
}
