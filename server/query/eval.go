package query

import (
	"cmp"
	"context"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/mysql-relay/relay/internal/sqltext"
	"github.com/mysql-relay/relay/server/result"
)

// maxWork bounds the bytes of all values that one statement computes, however
// often it names a large variable.
const maxWork = 256 << 20

var null result.Value

// evaluator is the state of one statement.
type evaluator struct {
	session    *Session
	ctx        context.Context
	now        time.Time
	markers    []int
	parameters []result.Value
	row        result.Row // the variable that SHOW is looking at
	work       int
	outcome    Outcome
}

func (s *Session) evaluator(ctx context.Context, markers []int, parameters []result.Value) *evaluator {
	return &evaluator{session: s, ctx: ctx, now: time.Now(), markers: markers, parameters: parameters}
}

func (e *evaluator) change(kind Changes, apply func()) {
	e.outcome.Changes = max(e.outcome.Changes, kind)
	e.outcome.apply = append(e.outcome.apply, apply)
}

// holds reports whether a condition is true. A missing one is.
func (e *evaluator) holds(condition ast.ExprNode) (bool, error) {
	if condition == nil {
		return true, nil
	}
	value, err := e.eval(condition)
	return err == nil && isTrue(value), err
}

func (e *evaluator) eval(node ast.ExprNode) (result.Value, error) {
	value, err := e.evalNode(node)
	if e.work += len(value.Text); err == nil && e.work > maxWork {
		err = errTooMuchWork
	}
	return value, err
}

var errTooMuchWork = mysql.NewError(mysql.ER_OUT_OF_RESOURCES, "The statement computes more than the relay allows")

func (e *evaluator) evalAll(nodes ...ast.ExprNode) ([]result.Value, error) {
	values := make([]result.Value, len(nodes))
	for i, node := range nodes {
		var err error
		if values[i], err = e.eval(node); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (e *evaluator) evalNode(node ast.ExprNode) (result.Value, error) {
	switch node := node.(type) {
	case *test_driver.ValueExpr:
		return literal(node)
	case *test_driver.ParamMarkerExpr:
		if i := slices.Index(e.markers, node.Offset); i >= 0 && i < len(e.parameters) {
			return e.parameters[i], nil
		}
		return null, mysql.NewError(mysql.ER_PARSE_ERROR, "You have an error in your SQL syntax: ? outside a prepared statement")
	case *ast.ParenthesesExpr:
		return e.eval(node.Expr)
	case *ast.VariableExpr:
		return e.variable(node)
	case *ast.ColumnNameExpr:
		return e.column(node.Name.Name.O)
	case *ast.FuncCallExpr:
		return e.call(node)
	case *ast.TimeUnitExpr:
		return result.String(node.Unit.String()), nil
	case *ast.UnaryOperationExpr:
		return e.unary(node)
	case *ast.BinaryOperationExpr:
		operands, err := e.evalAll(node.L, node.R)
		if err != nil {
			return null, err
		}
		return operate(node.Op, operands[0], operands[1])
	case *ast.IsNullExpr:
		value, err := e.eval(node.Expr)
		return result.Bool(value.IsNull() != node.Not), err
	case *ast.PatternInExpr:
		return e.in(node)
	case *ast.PatternLikeOrIlikeExpr:
		return e.like(node)
	default:
		return null, ErrNeedsPrimary
	}
}

func literal(node *test_driver.ValueExpr) (result.Value, error) {
	switch node.Kind() {
	case test_driver.KindNull:
		return null, nil
	case test_driver.KindInt64:
		return result.Signed(node.GetInt64()), nil
	case test_driver.KindUint64:
		return result.Unsigned(node.GetUint64()), nil
	case test_driver.KindFloat64:
		return result.Float(node.GetFloat64()), nil
	case test_driver.KindMysqlDecimal:
		return result.Value{Type: result.Double, Text: node.GetMysqlDecimal().String()}, nil
	case test_driver.KindString, test_driver.KindBytes, test_driver.KindBinaryLiteral:
		return result.String(node.GetString()), nil
	default:
		return null, ErrNeedsPrimary
	}
}

func (e *evaluator) column(name string) (result.Value, error) {
	for i := range e.row {
		if strings.EqualFold(name, variableColumns[i].Name) {
			return e.row[i], nil
		}
	}
	return null, result.Errorf(mysql.ER_BAD_FIELD_ERROR, "Unknown column '%.192s'", name)
}

func (e *evaluator) unary(node *ast.UnaryOperationExpr) (result.Value, error) {
	value, err := e.eval(node.V)
	switch {
	case err != nil || value.IsNull() || node.Op == opcode.Plus:
		return value, err
	case node.Op == opcode.Not || node.Op == opcode.Not2:
		return result.Bool(!isTrue(value)), nil
	case node.Op == opcode.Minus:
		return operate(opcode.Minus, result.Signed(0), value)
	}
	return null, ErrNeedsPrimary
}

func (e *evaluator) in(node *ast.PatternInExpr) (result.Value, error) {
	if node.Sel != nil {
		return null, ErrNeedsPrimary
	}
	values, err := e.evalAll(append([]ast.ExprNode{node.Expr}, node.List...)...)
	if err != nil || values[0].IsNull() {
		return null, err
	}
	found := slices.ContainsFunc(values[1:], func(v result.Value) bool { return !v.IsNull() && compare(values[0], v) == 0 })
	if !found && slices.Contains(values, null) {
		return null, nil
	}
	return result.Bool(found != node.Not), nil
}

func (e *evaluator) like(node *ast.PatternLikeOrIlikeExpr) (result.Value, error) {
	subject := node.Expr
	if subject == nil { // SHOW ... LIKE
		subject = &ast.ColumnNameExpr{Name: &ast.ColumnName{Name: ast.NewCIStr(variableColumns[0].Name)}}
	}
	values, err := e.evalAll(subject, node.Pattern)
	switch {
	case err != nil || slices.Contains(values, null):
		return null, err
	case node.Escape != '\\':
		return null, ErrNeedsPrimary
	}
	if e.work += len(values[0].Text) * len(values[1].Text); e.work > maxWork {
		return null, errTooMuchWork
	}
	return result.Bool(sqltext.Like(strings.ToLower(values[1].Text), strings.ToLower(values[0].Text)) != node.Not), nil
}

var comparisons = map[opcode.Op][]int{
	opcode.EQ: {0}, opcode.NE: {-1, 1}, opcode.LT: {-1}, opcode.LE: {-1, 0}, opcode.GT: {1}, opcode.GE: {0, 1},
}

func operate(op opcode.Op, a, b result.Value) (result.Value, error) {
	unknown := a.IsNull() || b.IsNull()
	switch {
	case op == opcode.LogicOr && (isTrue(a) || isTrue(b)):
		return result.Bool(true), nil
	case op == opcode.LogicAnd && (isFalse(a) || isFalse(b)):
		return result.Bool(false), nil
	case op == opcode.NullEQ:
		return result.Bool(a.IsNull() == b.IsNull() && (unknown || compare(a, b) == 0)), nil
	case unknown:
		return null, nil
	case op == opcode.LogicOr || op == opcode.LogicAnd:
		return result.Bool(op == opcode.LogicAnd), nil
	case comparisons[op] != nil:
		return result.Bool(slices.Contains(comparisons[op], compare(a, b))), nil
	}
	return arithmetic(op, a, b)
}

// arithmetic does whole numbers. The rules for the rest are left to the primary.
func arithmetic(op opcode.Op, a, b result.Value) (result.Value, error) {
	x, y := integer(a), integer(b)
	switch {
	case x == nil || y == nil:
		return null, ErrNeedsPrimary
	case op == opcode.Plus:
		x.Add(x, y)
	case op == opcode.Minus:
		x.Sub(x, y)
	case op == opcode.Mul:
		x.Mul(x, y)
	default:
		return null, ErrNeedsPrimary
	}
	switch {
	case x.IsInt64():
		return result.Signed(x.Int64()), nil
	case x.IsUint64():
		return result.Unsigned(x.Uint64()), nil
	}
	return null, mysql.NewError(mysql.ER_DATA_OUT_OF_RANGE, "BIGINT value is out of range")
}

func integer(v result.Value) *big.Int {
	if v.Type != result.Int && v.Type != result.Uint {
		return nil
	}
	n, _ := new(big.Int).SetString(v.Text, 10)
	return n
}

// compare orders two values that are not NULL: as numbers if either is one,
// else as text without regard to case.
func compare(a, b result.Value) int {
	if x, y := integer(a), integer(b); x != nil && y != nil {
		return x.Cmp(y)
	}
	if a.Type.IsNumber() || b.Type.IsNumber() {
		return cmp.Compare(Number(a), Number(b))
	}
	return strings.Compare(strings.ToLower(a.Text), strings.ToLower(b.Text))
}

var leadingNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)

// Number converts as MySQL does: the number that the text begins with, else 0.
func Number(v result.Value) float64 {
	f, _ := strconv.ParseFloat(leadingNumber.FindString(strings.TrimSpace(v.Text)), 64)
	return f
}

func isTrue(v result.Value) bool  { return Number(v) != 0 }
func isFalse(v result.Value) bool { return !v.IsNull() && !isTrue(v) }
