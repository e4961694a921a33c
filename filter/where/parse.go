// Package where decides whether a row image satisfies a WHERE expression, as
// MySQL would, except that strings compare by their bytes.
//
// Compile checks the syntax once. Bind then checks the types against one shape
// of a table, and turns every constant into the storage format of its column,
// so that judging a row needs no decoding and no allocation.
package where

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"
)

// Expr is an expression whose syntax is supported.
type Expr struct {
	root    condition
	columns []string
}

// condition is a node of an expression. Every NOT has been pushed down into
// the comparisons, so NULL need not be told from false: neither selects a row.
type condition interface {
	bind(b binder) (test, error)
}

type (
	allOf []condition
	anyOf []condition

	comparison struct {
		left, right operand
		wanted      outcomes
	}
	membership struct {
		subject   operand
		constants []operand
		negated   bool
	}
	nullTest struct {
		subject operand
		negated bool
	}
)

// outcomes is a set of the results of comparing two values.
type outcomes uint8

const (
	less outcomes = 1 << iota
	equal
	greater
)

func (o outcomes) has(order int) bool { return o&(equal<<max(0, order)>>max(0, -order)) != 0 }

func (o outcomes) mirrored() outcomes { return o&equal | o&less<<2 | o&greater>>2 }

var comparisons = map[opcode.Op]outcomes{
	opcode.LT: less, opcode.LE: less | equal, opcode.EQ: equal,
	opcode.GT: greater, opcode.GE: greater | equal, opcode.NE: less | greater,
}

// operand is a column, a remainder, a number, a string, or with nothing set NULL.
type operand struct {
	column    string
	remainder *[2]operand
	number    *big.Rat
	text      *string
	isBytes   bool // text was written in hex
}

func (o operand) isConstant() bool { return o.column == "" && o.remainder == nil }

func (o operand) isNull() bool { return o == operand{} }

// Compile parses the text of a WHERE clause.
func Compile(text string) (expr *Expr, err error) {
	defer func() {
		if recover() != nil { // as the parser does on a number of 90 digits
			expr, err = nil, errors.New("the expression cannot be parsed: is a number too long?")
		}
	}()
	if strings.Contains(text, "/*!") || strings.Contains(text, "/*T!") {
		return nil, errors.New("version comments are not supported")
	}
	statement, err := parser.New().ParseOneStmt("DO "+text, "utf8mb4", "")
	if err != nil {
		_, near, _ := strings.Cut(err.Error(), " near ")
		return nil, fmt.Errorf("not an SQL expression: syntax error near %s", strings.TrimSpace(near))
	}
	do, ok := statement.(*ast.DoStmt)
	if !ok || len(do.Exprs) != 1 {
		return nil, errors.New("not one SQL expression: join conditions with AND")
	}
	expr = new(Expr)
	if expr.root, err = expr.condition(do.Exprs[0], false); err != nil {
		return nil, err
	}
	return expr, nil
}

// Columns returns the names that the expression uses.
func (e *Expr) Columns() []string { return e.columns }

func unsupported(node ast.Node) error {
	var text strings.Builder
	_ = node.Restore(format.NewRestoreCtx(format.DefaultRestoreFlags|format.RestoreStringWithoutDefaultCharset, &text))
	return fmt.Errorf("%s is not supported: a row filter takes comparisons, IN, BETWEEN, IS NULL, AND, OR and NOT, "+
		"over plain column names, integer %%, exact numbers and strings", text.String())
}

// join returns the AND of parts if all is set, and otherwise their OR.
func join(all bool, parts ...condition) condition {
	if all {
		return allOf(parts)
	}
	return anyOf(parts)
}

func compare(left, right operand, wanted outcomes, negated bool) condition {
	if negated {
		wanted ^= less | equal | greater
	}
	if left.isConstant() {
		return comparison{right, left, wanted.mirrored()}
	}
	return comparison{left, right, wanted}
}

func (e *Expr) condition(node ast.ExprNode, negated bool) (condition, error) {
	switch n := node.(type) {
	case *ast.ParenthesesExpr:
		return e.condition(n.Expr, negated)
	case *ast.UnaryOperationExpr:
		if n.Op == opcode.Not || n.Op == opcode.Not2 {
			return e.condition(n.V, !negated)
		}
	case *ast.BinaryOperationExpr:
		return e.binary(n, negated)
	case *ast.IsNullExpr:
		subject, err := e.operand(n.Expr)
		return nullTest{subject, negated != n.Not}, err
	case *ast.BetweenExpr:
		o, err := e.operands(n.Expr, n.Left, n.Right)
		if err != nil {
			return nil, err
		}
		if o[1].isNull() || o[2].isNull() { // MySQL would compare as strings
			break
		}
		negated = negated != n.Not
		return join(!negated, compare(o[0], o[1], greater|equal, negated), compare(o[0], o[2], less|equal, negated)), nil
	case *ast.PatternInExpr:
		if n.Sel == nil {
			return e.in(n, negated != n.Not)
		}
	}
	return nil, unsupported(node)
}

func (e *Expr) binary(n *ast.BinaryOperationExpr, negated bool) (condition, error) {
	if n.Op == opcode.LogicAnd || n.Op == opcode.LogicOr {
		left, err := e.condition(n.L, negated)
		if err != nil {
			return nil, err
		}
		right, err := e.condition(n.R, negated)
		return join(n.Op == opcode.LogicAnd != negated, left, right), err
	}
	wanted, ok := comparisons[n.Op]
	if !ok && n.Op != opcode.NullEQ {
		return nil, unsupported(n)
	}
	o, err := e.operands(n.L, n.R)
	switch {
	case err != nil:
		return nil, err
	case ok:
		return compare(o[0], o[1], wanted, negated), nil
	}
	isNull := func(i int, want bool) condition { return nullTest{subject: o[i], negated: !want} }
	if negated {
		return anyOf{compare(o[0], o[1], equal, true), allOf{isNull(0, true), isNull(1, false)}, allOf{isNull(0, false), isNull(1, true)}}, nil
	}
	return anyOf{compare(o[0], o[1], equal, false), allOf{isNull(0, true), isNull(1, true)}}, nil
}

func (e *Expr) in(n *ast.PatternInExpr, negated bool) (condition, error) {
	o, err := e.operands(append([]ast.ExprNode{n.Expr}, n.List...)...)
	if err != nil {
		return nil, err
	}
	var parts []condition
	set := membership{subject: o[0], negated: negated}
	for _, item := range o[1:] {
		if item.isConstant() && !item.isNull() && !o[0].isConstant() {
			set.constants = append(set.constants, item)
		} else {
			parts = append(parts, compare(o[0], item, equal, negated))
		}
	}
	if set.constants != nil {
		parts = append(parts, set)
	}
	return join(negated, parts...), nil
}

func (e *Expr) operands(nodes ...ast.ExprNode) (operands []operand, err error) {
	operands = make([]operand, len(nodes))
	for i, node := range nodes {
		if operands[i], err = e.operand(node); err != nil {
			return nil, err
		}
	}
	return operands, nil
}

func (e *Expr) operand(node ast.ExprNode) (operand, error) {
	switch n := node.(type) {
	case *ast.ParenthesesExpr:
		return e.operand(n.Expr)
	case *ast.ColumnNameExpr:
		if name := n.Name.Name.O; n.Name.Table.O == "" && name != "" {
			if !slices.Contains(e.columns, name) {
				e.columns = append(e.columns, name)
			}
			return operand{column: name}, nil
		}
	case *ast.BinaryOperationExpr:
		if n.Op == opcode.Mod {
			o, err := e.operands(n.L, n.R)
			if err != nil {
				return operand{}, err
			}
			if !slices.ContainsFunc(o, func(o operand) bool { return o.isConstant() && !fitsInteger(o.number) }) {
				return operand{remainder: (*[2]operand)(o)}, nil
			}
		}
	case *ast.UnaryOperationExpr:
		if o, err := e.operand(n.V); err == nil && o.number != nil && n.Op == opcode.Minus {
			return operand{number: o.number.Neg(o.number)}, nil
		}
	case *ast.FuncCallExpr:
		if name := n.FnName.L; name == ast.DateLiteral || name == ast.TimeLiteral || name == ast.TimestampLiteral {
			return e.operand(n.Args[0])
		}
	case *driver.ValueExpr:
		if o, ok := constant(n); ok {
			return o, nil
		}
	}
	return operand{}, unsupported(node)
}

func constant(n *driver.ValueExpr) (operand, bool) {
	switch n.Kind() {
	case driver.KindNull:
		return operand{}, true
	case driver.KindInt64, driver.KindUint64, driver.KindMysqlDecimal:
		number, ok := new(big.Rat).SetString(fmt.Sprint(n.GetValue()))
		return operand{number: number}, ok
	case driver.KindString:
		set := n.Type.GetCharset() // none in DATE '...'
		return operand{text: new(n.GetString())}, set == "utf8mb4" || set == ""
	case driver.KindBinaryLiteral:
		return operand{text: new(string(n.GetBytes())), isBytes: true}, true
	default:
		return operand{}, false
	}
}
