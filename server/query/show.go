package query

import (
	"maps"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/mysql-relay/relay/internal/sqltext"
	"github.com/mysql-relay/relay/server/result"
)

var variableColumns = []result.Column{{Name: "Variable_name", Type: result.Text}, {Name: "Value", Type: result.Text, Nullable: true}}

// shownRow is the row that SHOW is judging. Some values take long to make, so each is made when it is asked for.
type shownRow struct {
	name    string
	valueOf func(name string) (Variable, error)
}

func (e *evaluator) show(node *ast.ShowStmt) (*result.Set, error) {
	globals := e.session.Globals
	switch node.Tp {
	case ast.ShowVariables:
		names, err := globals.Names(e.ctx)
		if err != nil {
			return nil, err
		}
		if node.GlobalScope {
			return e.showMatching(node, names, func(name string) (Variable, error) { return globals.Variable(e.ctx, name) })
		}
		return e.showMatching(node, slices.AppendSeq(names, maps.Keys(sessionOnly)), e.sessionVariable)
	case ast.ShowStatus:
		status := globals.Status()
		return e.showMatching(node, slices.Collect(maps.Keys(status)), func(name string) (Variable, error) {
			return Variable{Value: status[name], Origin: Own}, nil
		})
	default:
		return nil, ErrNeedsPrimary
	}
}

func (e *evaluator) sessionVariable(name string) (Variable, error) {
	variable, err := e.globalOrDefault(name)
	if value, isSet := e.setting(name); isSet {
		variable.Value = value.Text
	}
	return variable, err
}

// showMatching takes names in any order, and with repeats.
func (e *evaluator) showMatching(node *ast.ShowStmt, names []string, valueOf func(string) (Variable, error)) (*result.Set, error) {
	if node.Pattern != nil {
		value, err := e.eval(node.Pattern.Pattern)
		if err != nil {
			return nil, err
		}
		pattern := strings.ToLower(value.Text)
		if err := e.spend(len(pattern) * len(names)); err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !sqltext.Like(pattern, strings.ToLower(name)) })
	}
	slices.Sort(names)
	var rows []result.Row
	for _, name := range slices.Compact(names) {
		e.row = shownRow{name, valueOf}
		if matches, err := e.holds(node.Where); err != nil {
			return nil, err
		} else if !matches {
			continue
		}
		variable, err := valueOf(name)
		if err != nil {
			return nil, err
		}
		if e.outcome.Reads |= variable.Origin; !variable.Absent {
			rows = append(rows, result.Row{result.String(name), result.String(variable.Value)})
		}
	}
	return result.Table(variableColumns, rows...), nil
}

func (r shownRow) column(name string) (_ result.Value, exists bool, _ error) {
	switch {
	case r.valueOf == nil:
	case strings.EqualFold(name, variableColumns[0].Name):
		return result.String(r.name), true, nil
	case strings.EqualFold(name, variableColumns[1].Name):
		variable, err := r.valueOf(r.name)
		return result.String(variable.Value), true, err
	}
	return null, false, nil
}
