// Package result holds the values and result sets that the relay computes, and
// their encoding in MySQL's text and binary protocols.
package result

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Type is the SQL type of a value or a column.
type Type uint8

// The types that the relay's answers use.
const (
	Null Type = iota
	Text
	Int    // BIGINT
	Uint   // BIGINT UNSIGNED
	Int32  // INT
	Uint32 // INT UNSIGNED
	Decimal
	Double
	Datetime
	Time
)

// IsNumber reports whether values of this type compare as numbers.
func (t Type) IsNumber() bool { return t >= Int && t <= Double }

// Value is a SQL value in the form that MySQL prints. The zero Value is NULL.
type Value struct {
	Type Type
	Text string
}

// String returns a text value.
func String(s string) Value { return Value{Text, s} }

// Signed returns a BIGINT.
func Signed(n int64) Value { return Value{Int, strconv.FormatInt(n, 10)} }

// Unsigned returns a BIGINT UNSIGNED.
func Unsigned[N ~int | ~int64 | ~uint16 | ~uint32 | ~uint64](n N) Value {
	return Value{Uint, strconv.FormatUint(uint64(n), 10)}
}

// Float returns a DOUBLE: the shortest digits that give f back, with an
// exponent where MySQL uses one.
func Float(f float64) Value {
	const mostPlaces = 15
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	if power >= -mostPlaces && (power < mostPlaces || f != math.Trunc(f)) {
		return Value{Double, strconv.FormatFloat(f, 'f', -1, 64)}
	}
	return Value{Double, digits + "e" + strconv.Itoa(power)}
}

var decimalNumber = regexp.MustCompile(`^-?\d{1,65}(\.\d{1,30})?$`)

// ParseDecimal returns a DECIMAL, if text is one as MySQL prints them.
func ParseDecimal(text string) (Value, bool) {
	return Value{Decimal, text}, decimalNumber.MatchString(text)
}

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Value{Int, "1"}
	}
	return Value{Int, "0"}
}

// Timestamp returns t's wall clock as a DATETIME.
func Timestamp(t time.Time) Value { return Value{Datetime, t.Format(time.DateTime)} }

// Duration returns d as a TIME.
func Duration(d time.Duration) Value {
	sign, seconds := "", int64(d/time.Second)
	if seconds < 0 {
		sign, seconds = "-", -seconds
	}
	return Value{Time, fmt.Sprintf("%s%02d:%02d:%02d", sign, seconds/3600, seconds/60%60, seconds%60)}
}

// ParseTime reads a TIME such as "-08:00:00", or a zone offset such as "+05:30".
func ParseTime(text string) (time.Duration, bool) {
	parts := strings.Split(text, ":")
	if len(parts) == 2 {
		parts = append(parts, "0")
	}
	if len(parts) != 3 {
		return 0, false
	}
	d, err := time.ParseDuration(parts[0] + "h" + parts[1] + "m" + parts[2] + "s")
	return d, err == nil
}

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.Type == Null }

// Scale counts the digits after a Decimal's point. It is 0 for other types.
func (v Value) Scale() int {
	if _, fraction, _ := strings.Cut(v.Text, "."); v.Type == Decimal {
		return len(fraction)
	}
	return 0
}

// Column describes one column of a result set.
type Column struct {
	Name     string
	Type     Type
	Nullable bool
	Scale    uint8 // of a Decimal
}

// Row is one value for each column.
type Row []Value

// Set is a result set.
type Set struct {
	Columns []Column
	Rows    []Row
	// Stream, if set, produces further rows while they are sent.
	Stream func(*RowWriter) error
}

// Table returns a set of rows that are all known beforehand.
func Table(columns []Column, rows ...Row) *Set { return &Set{Columns: columns, Rows: rows} }

// Errorf returns an error for the client, with the SQL state that goes with code.
func Errorf(code uint16, format string, args ...any) *mysql.MyError {
	return mysql.NewError(code, fmt.Sprintf(format, args...))
}
