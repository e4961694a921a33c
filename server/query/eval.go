package query

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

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
	row        shownRow
	pattern    string // of compiled
	compiled   *regexp.Regexp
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
	if err != nil {
		return null, err
	}
	return value, e.spend(len(value.Text))
}

func (e *evaluator) spend(work int) error {
	if e.work += work; e.work > maxWork {
		return mysql.NewError(mysql.ER_OUT_OF_RESOURCES, "The statement computes more than the relay allows")
	}
	return nil
}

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
	case *ast.PatternRegexpExpr:
		return e.regexp(node)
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
		number := result.Value{Type: result.Decimal, Text: node.GetMysqlDecimal().String()}
		return decimal(exact(number), number.Scale())
	case test_driver.KindString, test_driver.KindBytes: // not 0x41, which is text or a number by where it stands
		return result.String(node.GetString()), nil
	default:
		return null, ErrNeedsPrimary
	}
}

func (e *evaluator) column(name string) (result.Value, error) {
	if value, exists, err := e.row.column(name); exists {
		return value, err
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
		return negate(value)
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
	found := result.Bool(false)
	for _, candidate := range values[1:] {
		equal, err := operate(opcode.EQ, values[0], candidate)
		if err != nil {
			return null, err
		}
		found, _ = operate(opcode.LogicOr, found, equal) // logic never fails
	}
	if found.IsNull() {
		return null, nil
	}
	return result.Bool(isTrue(found) != node.Not), nil
}

func (e *evaluator) like(node *ast.PatternLikeOrIlikeExpr) (result.Value, error) {
	values, err := e.evalAll(node.Expr, node.Pattern)
	switch {
	case err != nil || slices.Contains(values, null):
		return null, err
	case node.Escape != '\\':
		return null, ErrNeedsPrimary
	}
	if err := e.spend(len(values[0].Text) * len(values[1].Text)); err != nil {
		return null, err
	}
	return result.Bool(sqltext.Like(strings.ToLower(values[1].Text), strings.ToLower(values[0].Text)) != node.Not), nil
}

// regexp leaves to the primary what Go's expressions could read otherwise than MySQL's.
func (e *evaluator) regexp(node *ast.PatternRegexpExpr) (result.Value, error) {
	const longest = 1000
	values, err := e.evalAll(node.Expr, node.Pattern)
	if err != nil || slices.Contains(values, null) {
		return null, err
	}
	text, pattern := values[0].Text, values[1].Text
	if pattern == "" || len(pattern) > longest || strings.ContainsFunc(text+pattern, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return null, ErrNeedsPrimary
	}
	if err := e.spend(len(text) * len(pattern)); err != nil {
		return null, err
	}
	if pattern != e.pattern { // SHOW asks once for each row
		if e.compiled, err = regexp.Compile("(?i)" + pattern); err != nil {
			return null, ErrNeedsPrimary
		}
		e.pattern = pattern
	}
	return result.Bool(e.compiled.MatchString(text) != node.Not), nil
}
