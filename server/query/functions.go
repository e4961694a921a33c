package query

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/server/result"
)

// signature is a function's name and its number of arguments.
type signature struct {
	name string
	args int
}

func (e *evaluator) call(node *ast.FuncCallExpr) (result.Value, error) {
	args, err := e.evalAll(node.Args...)
	if err != nil {
		return null, err
	}
	if node.Schema.L != "" {
		return null, ErrNeedsPrimary
	}
	s := e.session
	switch f := (signature{node.FnName.L, len(args)}); f {
	case signature{"version", 0}:
		return e.system("version", true)
	case signature{"database", 0}, signature{"schema", 0}:
		if s.Database == "" {
			return null, nil
		}
		return result.String(s.Database), nil
	case signature{"user", 0}, signature{"session_user", 0}, signature{"system_user", 0}:
		return result.String(s.User + "@" + s.Host), nil
	case signature{"current_user", 0}:
		return result.String(s.User + "@%"), nil
	case signature{"connection_id", 0}:
		e.outcome.Reads |= Own
		return result.Unsigned(s.ID), nil
	case signature{"uuid", 0}:
		return result.String(uuid.NewString()), nil
	case signature{"if", 3}:
		if isTrue(args[0]) {
			return oneOf(args[1:], 0)
		}
		return oneOf(args[1:], 1)
	case signature{"ifnull", 2}, signature{"coalesce", max(f.args, 1)}:
		return oneOf(args, max(slices.IndexFunc(args, func(v result.Value) bool { return !v.IsNull() }), 0))
	case signature{"lower", 1}, signature{"upper", 1}, signature{"length", 1}, signature{"concat", max(f.args, 1)}:
		return textFunction(f.name, args), nil
	case signature{"gtid_subset", 2}, signature{"gtid_subtract", 2}:
		return gtidFunction(f.name, args)
	default:
		return e.timeFunction(f, args)
	}
}

// oneOf returns a value in the type that MySQL gives all the choices together.
func oneOf(choices []result.Value, chosen int) (result.Value, error) {
	value := choices[chosen]
	isFractional := func(v result.Value) bool { return v.Type == result.Decimal || v.Type == result.Double }
	switch {
	case value.IsNull():
	case slices.ContainsFunc(choices, func(v result.Value) bool { return v.Type == result.Text }):
		value.Type = result.Text
	case slices.ContainsFunc(choices, func(v result.Value) bool {
		return isFractional(v) && (v.Type != value.Type || v.Scale() != value.Scale())
	}):
		return null, ErrNeedsPrimary
	}
	return value, nil
}

func textFunction(name string, args []result.Value) result.Value {
	if slices.Contains(args, null) {
		return null
	}
	switch name {
	case "lower":
		return result.String(strings.ToLower(args[0].Text))
	case "upper":
		return result.String(strings.ToUpper(args[0].Text))
	case "length":
		return result.Signed(int64(len(args[0].Text)))
	}
	var joined strings.Builder
	for _, arg := range args {
		joined.WriteString(arg.Text)
	}
	return result.String(joined.String())
}

func gtidFunction(name string, args []result.Value) (result.Value, error) {
	if slices.Contains(args, null) {
		return null, nil
	}
	var sets [2]gtid.Set
	for i, arg := range args {
		var err error
		if sets[i], err = gtid.Parse(arg.Text); err != nil {
			return null, result.Errorf(mysql.ER_MALFORMED_GTID_SET_SPECIFICATION, "Malformed GTID set specification '%.200s'.", arg.Text)
		}
	}
	if name == "gtid_subset" {
		return result.Bool(sets[1].Contains(sets[0])), nil
	}
	return result.String(sets[0].Subtract(sets[1]).Lines()), nil
}
