package query

import (
	"context"
	"errors"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/mysql-relay/relay/server/result"
)

// ErrNeedsPrimary is the answer to a statement that reads tables, or uses
// something else that the relay does not evaluate.
var ErrNeedsPrimary = errors.New("the statement needs the primary")

// Origin says whose value a variable holds. Origins combine as bits.
type Origin uint8

// The origins.
const (
	// Copied values are the primary's.
	Copied Origin = 1 << iota
	// Own values describe the relay, and the primary's would be wrong here.
	Own
	// Coordinate values say how far the relay's log reaches. The primary's are further on.
	Coordinate
	// Diagnostic values describe the statement before, whichever server ran it.
	Diagnostic
)

// Variable is a global system variable.
type Variable struct {
	Value  string
	Origin Origin
	// Absent is set for a name that the relay does not have.
	Absent bool
}

// Globals gives a session the server's variables, by their lower-case names.
type Globals interface {
	Variable(ctx context.Context, name string) (Variable, error)
	// Names lists them in any order, perhaps with repeats and absent ones.
	Names(ctx context.Context) ([]string, error)
	// Status returns the rows of SHOW STATUS.
	Status() map[string]string
}

// Session is the SQL state of one connection.
type Session struct {
	Globals    Globals
	ID         uint32
	User, Host string
	Database   string
	// Collation is the one that the client named at its login, if it is known.
	Collation string
	// Diagnostics are those of the current statement, and between statements of the last.
	Diagnostics Diagnostics

	before Diagnostics
	user   map[string]result.Value
	system settings
}

// settings are the system variables that a session has set.
type settings map[string]result.Value

// Reset forgets all that the client has set.
func (s *Session) Reset() { s.user, s.system, s.Diagnostics = nil, nil, Diagnostics{} }

// UserVariable returns the first of the named variables that is not NULL.
func (s *Session) UserVariable(names ...string) result.Value {
	for _, name := range names {
		if value := s.user[name]; !value.IsNull() {
			return value
		}
	}
	return result.Value{}
}

// Setting returns a system variable if this session has set it, else NULL.
func (s *Session) Setting(name string) result.Value { return s.system[name] }

// Outcome is what a statement gives. Nothing has changed until Apply is called.
type Outcome struct {
	// Set is nil for a statement that is answered with OK.
	Set *result.Set
	// Reads holds the origins of the variables that were read, even after an error.
	Reads Origin
	// Changes says what Apply would change.
	Changes Changes

	apply []func()
}

// Changes is how far a statement's effects reach.
type Changes uint8

// The kinds of change, from the least to the most.
const (
	Nothing Changes = iota
	UserVariables
	Settings    // system variables, or the default database
	Transaction // it begins or ends one, which means nothing to the relay
)

// Apply makes the statement's changes to the session.
func (o Outcome) Apply() {
	for _, change := range o.apply {
		change()
	}
}

// Run evaluates a statement with a value for each of its parameters.
func (s *Session) Run(ctx context.Context, statement Evaluable, parameters []result.Value) (Outcome, error) {
	e := s.evaluator(ctx, statement.markers, parameters)
	var err error
	switch node := statement.node.(type) {
	case nil:
	case *ast.SelectStmt:
		e.outcome.Set, err = e.selectValues(node)
	case *ast.ShowStmt:
		e.outcome.Set, err = e.show(node)
	case *ast.SetStmt:
		err = e.set(node)
	case *ast.UseStmt:
		e.change(Settings, func() { s.Database = strings.Clone(node.DBName) })
	case *ast.BeginStmt, *ast.CommitStmt, *ast.RollbackStmt:
		e.outcome.Changes = Transaction
	default:
		err = ErrNeedsPrimary
	}
	return e.outcome, err
}

// Value evaluates the argument of a statement.
func (s *Session) Value(ctx context.Context, expression Expression, parameters []result.Value) (result.Value, error) {
	return s.evaluator(ctx, expression.markers, parameters).eval(expression.node)
}

func (e *evaluator) selectValues(node *ast.SelectStmt) (*result.Set, error) {
	if node.Kind != ast.SelectStmtKindSelect || node.From != nil || node.With != nil ||
		node.GroupBy != nil || node.Having != nil || node.SelectIntoOpt != nil {
		return nil, ErrNeedsPrimary
	}
	var columns []result.Column
	var row result.Row
	for _, field := range node.Fields.Fields {
		value, err := e.eval(field.Expr)
		if err != nil {
			return nil, err
		}
		column := result.Column{Name: columnName(field), Type: value.Type, Nullable: true, Scale: uint8(value.Scale())}
		if value.IsNull() {
			column.Type = result.Text
		}
		columns, row = append(columns, column), append(row, value)
	}
	keep, err := e.keepsRow(node)
	if !keep {
		return result.Table(columns), err
	}
	return result.Table(columns, row), nil
}

// keepsRow applies WHERE and LIMIT to the one row of a SELECT without tables.
func (e *evaluator) keepsRow(node *ast.SelectStmt) (bool, error) {
	if limit := node.Limit; limit != nil {
		if some, err := e.holds(limit.Count); !some {
			return false, err
		}
		if limit.Offset != nil {
			if skips, err := e.holds(limit.Offset); skips || err != nil {
				return false, err
			}
		}
	}
	return e.holds(node.Where)
}

func columnName(field *ast.SelectField) string {
	const longest = 256
	name := field.AsName.O
	if name == "" {
		name = strings.TrimSpace(field.Text())
		if literal, ok := field.Expr.(ast.ValueExpr); ok && literal.GetString() != "" {
			name = literal.GetString()
		}
	}
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}
