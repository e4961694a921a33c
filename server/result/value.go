// Package result holds the values and result sets that the relay computes, and
// their encoding in MySQL's text and binary protocols.
package result

import (
	"fmt"
	"iter"
	"strconv"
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

// Float returns a DOUBLE.
func Float(f float64) Value { return Value{Double, strconv.FormatFloat(f, 'f', -1, 64)} }

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Value{Int, "1"}
	}
	return Value{Int, "0"}
}

// Timestamp returns t's wall clock as a DATETIME.
func Timestamp(t time.Time) Value { return Value{Datetime, t.Format(time.DateTime)} }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.Type == Null }

// Column describes one column of a result set.
type Column struct {
	Name     string
	Type     Type
	Nullable bool
}

// Row is one value for each column.
type Row []Value

// Set is a result set. Its rows are produced while they are sent, and each is
// valid only until the next.
type Set struct {
	Columns []Column
	Rows    iter.Seq2[Row, error]
}

// Table returns the set of rows that are all known beforehand.
func Table(columns []Column, rows ...Row) *Set {
	return &Set{columns, func(yield func(Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}}
}

// Errorf returns an error for the client, with the SQL state that goes with code.
func Errorf(code uint16, format string, args ...any) *mysql.MyError {
	return mysql.NewError(code, fmt.Sprintf(format, args...))
}
