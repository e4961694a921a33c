package query

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/mysql-relay/relay/server/result"
)

// comparisons gives the orders for which each operator is true.
var comparisons = map[opcode.Op][]int{
	opcode.EQ: {0}, opcode.NullEQ: {0}, opcode.NE: {-1, 1}, opcode.LT: {-1}, opcode.LE: {-1, 0}, opcode.GT: {1}, opcode.GE: {0, 1},
}

func operate(op opcode.Op, a, b result.Value) (result.Value, error) {
	unknown := a.IsNull() || b.IsNull()
	switch {
	case op == opcode.LogicOr && (isTrue(a) || isTrue(b)):
		return result.Bool(true), nil
	case op == opcode.LogicAnd && (isFalse(a) || isFalse(b)):
		return result.Bool(false), nil
	case op == opcode.NullEQ && unknown:
		return result.Bool(a.IsNull() == b.IsNull()), nil
	case unknown:
		return null, nil
	case op == opcode.LogicOr || op == opcode.LogicAnd:
		return result.Bool(op == opcode.LogicAnd), nil
	case comparisons[op] != nil:
		order, err := compare(a, b, op != opcode.EQ && op != opcode.NullEQ && op != opcode.NE)
		return result.Bool(slices.Contains(comparisons[op], order)), err
	}
	return arithmetic(op, a, b)
}

// arithmetic adds, subtracts and multiplies exact numbers. The rules for the rest are left to the primary.
func arithmetic(op opcode.Op, a, b result.Value) (result.Value, error) {
	x, y, scale := exact(a), exact(b), max(a.Scale(), b.Scale())
	switch {
	case x == nil || y == nil:
		return null, ErrNeedsPrimary
	case op == opcode.Plus:
		x.Add(x, y)
	case op == opcode.Minus:
		x.Sub(x, y)
	case op == opcode.Mul:
		x, scale = x.Mul(x, y), a.Scale()+b.Scale()
	default:
		return null, ErrNeedsPrimary
	}
	switch unsigned := a.Type == result.Uint || b.Type == result.Uint; {
	case a.Type == result.Decimal || b.Type == result.Decimal:
		return decimal(x, scale)
	case unsigned && x.Num().IsUint64():
		return result.Unsigned(x.Num().Uint64()), nil
	case !unsigned && x.Num().IsInt64():
		return result.Signed(x.Num().Int64()), nil
	}
	return null, mysql.NewError(mysql.ER_DATA_OUT_OF_RANGE, "BIGINT value is out of range")
}

func negate(v result.Value) (result.Value, error) {
	x := exact(v)
	if x == nil {
		if v.Type != result.Double && v.Type != result.Text {
			return null, ErrNeedsPrimary
		}
		return result.Float(-Number(v)), nil
	}
	if x.Neg(x); v.Type != result.Decimal && x.Num().IsInt64() {
		return result.Signed(x.Num().Int64()), nil
	}
	return decimal(x, v.Scale())
}

func decimal(x *big.Rat, scale int) (result.Value, error) {
	if value, fits := result.ParseDecimal(x.FloatString(scale)); fits {
		return value, nil
	}
	return null, ErrNeedsPrimary
}

// exact returns an integer or a decimal, and nil for any other value.
func exact(v result.Value) *big.Rat {
	if !v.Type.IsNumber() || v.Type == result.Double {
		return nil
	}
	x, _ := new(big.Rat).SetString(v.Text)
	return x
}

// compare orders two values that are not NULL: as numbers if either is one, else
// as text. Without needsOrder, a result other than 0 only says that they differ.
func compare(a, b result.Value, needsOrder bool) (int, error) {
	if !a.Type.IsNumber() && !b.Type.IsNumber() {
		return compareText(strings.ToLower(a.Text), strings.ToLower(b.Text), needsOrder)
	}
	if x, y := exact(a), exact(b); x != nil && y != nil {
		return x.Cmp(y), nil
	}
	return cmp.Compare(Number(a), Number(b)), nil
}

// compareText leaves to the primary what the usual collations disagree on:
// accents, blanks at the end, and the order of most punctuation.
func compareText(a, b string, needsOrder bool) (int, error) {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	low, high := min(a, b), max(a, b)
	isPlain := func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' }
	switch {
	case high == "":
	case high[0] >= utf8.RuneSelf, low == "" && high[0] == ' ',
		needsOrder && low != "" && (!isPlain(high[0]) || !isPlain(low[0]) && low[0] > '0'):
		return 0, ErrNeedsPrimary
	}
	return strings.Compare(a, b), nil
}

var leadingNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)

// Number converts as MySQL does: the number that the text begins with, else 0.
func Number(v result.Value) float64 {
	digits := v.Text
	if !v.Type.IsNumber() {
		digits = leadingNumber.FindString(strings.TrimSpace(v.Text))
	}
	f, _ := strconv.ParseFloat(digits, 64)
	return f
}

func isTrue(v result.Value) bool  { return Number(v) != 0 }
func isFalse(v result.Value) bool { return !v.IsNull() && !isTrue(v) }
