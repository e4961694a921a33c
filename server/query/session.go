package query

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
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
	Variables(ctx context.Context) (map[string]Variable, error)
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
	// LastError and Warning are those of the last statement, for SHOW WARNINGS.
	LastError, Warning *mysql.MyError

	user   map[string]result.Value
	system map[string]result.Value // set in this session
}

// Reset forgets all that the client has set.
func (s *Session) Reset() { s.user, s.system, s.LastError, s.Warning = nil, nil, nil, nil }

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

// IsDiagnostic reports whether the statement asks about the one before it.
func (e Evaluable) IsDiagnostic() bool {
	show, ok := e.node.(*ast.ShowStmt)
	return ok && (show.Tp == ast.ShowWarnings || show.Tp == ast.ShowErrors)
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
		column := result.Column{Name: columnName(field), Type: value.Type, Nullable: true}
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

func (e *evaluator) show(node *ast.ShowStmt) (*result.Set, error) {
	switch node.Tp {
	case ast.ShowVariables:
		variables, err := e.allVariables(node.GlobalScope)
		if err != nil {
			return nil, err
		}
		return e.showMatching(node, variables)
	case ast.ShowStatus:
		variables := map[string]Variable{}
		for name, value := range e.session.Globals.Status() {
			variables[name] = Variable{Value: value, Origin: Own}
		}
		return e.showMatching(node, variables)
	case ast.ShowWarnings, ast.ShowErrors:
		return e.session.diagnostics(node.Tp == ast.ShowWarnings, node.CountWarningsOrErrors), nil
	default:
		return nil, ErrNeedsPrimary
	}
}

func (e *evaluator) showMatching(node *ast.ShowStmt, variables map[string]Variable) (*result.Set, error) {
	condition := node.Where
	if node.Pattern != nil {
		condition = node.Pattern
	}
	var rows []result.Row
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		variable := variables[name]
		e.row = result.Row{result.String(name), result.String(variable.Value)}
		matches, err := e.holds(condition)
		if err != nil {
			return nil, err
		}
		if matches {
			if e.outcome.Reads |= variable.Origin; !variable.Absent {
				rows = append(rows, e.row)
			}
		}
	}
	return result.Table(variableColumns, rows...), nil
}

var variableColumns = []result.Column{{Name: "Variable_name", Type: result.Text}, {Name: "Value", Type: result.Text, Nullable: true}}

func (s *Session) diagnostics(withWarnings, countOnly bool) *result.Set {
	var rows []result.Row
	add := func(level string, e *mysql.MyError) {
		if e != nil {
			rows = append(rows, result.Row{result.String(level), result.Unsigned(e.Code), result.String(e.Message)})
		}
	}
	if withWarnings {
		add("Warning", s.Warning)
	}
	add("Error", s.LastError)
	if countOnly {
		name := "@@session.error_count"
		if withWarnings {
			name = "@@session.warning_count"
		}
		return result.Table([]result.Column{{Name: name, Type: result.Uint}}, result.Row{result.Unsigned(len(rows))})
	}
	return result.Table([]result.Column{
		{Name: "Level", Type: result.Text}, {Name: "Code", Type: result.Uint32}, {Name: "Message", Type: result.Text},
	}, rows...)
}
