package query

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/mysql-relay/relay/server/result"
)

// maxStateSize bounds the names and values that one session keeps.
const maxStateSize = 4 << 20

// sessionOnly holds variables that SHOW GLOBAL VARIABLES does not list.
var sessionOnly = map[string]string{"sql_log_bin": "ON", "gtid_next": "AUTOMATIC", "last_insert_id": "0", errorCount: "0", warningCount: "0"}

// switchesByName are the variables that may be ON or OFF but select as words,
// where the others select as 1 or 0.
var switchesByName = []string{
	"delay_key_write", "enforce_gtid_consistency", "event_scheduler", "gtid_mode", "innodb_doublewrite",
	"myisam_recover_options", "query_cache_type", "relay_following", "replica_skip_errors", "session_track_gtids",
	"session_track_transaction_info", "slave_skip_errors", "ssl_fips_mode",
}

// twins are the old and new names of one setting. The parser turns SET
// TRANSACTION into the old.
var twins = map[string]string{
	"tx_isolation": "transaction_isolation", "transaction_isolation": "tx_isolation",
	"tx_read_only": "transaction_read_only", "transaction_read_only": "tx_read_only",
}

// typed turns a value as SHOW VARIABLES prints it into what SELECT gives.
func typed(name, text string) result.Value {
	if (text == "ON" || text == "OFF") && !slices.Contains(switchesByName, name) {
		return result.Bool(text == "ON")
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil && result.Unsigned(n).Text == text {
		return result.Unsigned(n)
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n < 0 {
		return result.Signed(n)
	}
	if _, isNumber := result.ParseDecimal(text); isNumber && strings.Contains(text, ".") {
		return result.Value{Type: result.Double, Text: text}
	}
	return result.String(text)
}

func (e *evaluator) variable(node *ast.VariableExpr) (result.Value, error) {
	name := strings.ToLower(node.Name)
	switch {
	case node.Value != nil:
		return result.Value{}, ErrNeedsPrimary
	case !node.IsSystem:
		return e.session.user[name], nil
	case sessionOnly[name] != "" && node.IsGlobal:
		return null, result.Errorf(mysql.ER_INCORRECT_GLOBAL_LOCAL_VAR, "Variable '%s' is a SESSION variable", name)
	case name == errorCount || name == warningCount:
		e.outcome.Reads |= Diagnostic
		return result.Unsigned(len(e.session.before.rows(name))), nil
	}
	return e.system(name, node.IsGlobal)
}

// setting returns a system variable's value in this session, unless it has the global one.
func (e *evaluator) setting(name string) (_ result.Value, isSet bool) {
	value, isSet := e.session.system[name]
	if !isSet && e.session.Collation != "" && slices.Contains(namesVariables, name) {
		return e.nameIn(name, collation(e.session.Collation)), true
	}
	return value, isSet
}

func (e *evaluator) system(name string, global bool) (result.Value, error) {
	value, isSet := e.setting(name)
	switch {
	case global || !isSet:
		variable, err := e.lookUp(name)
		return typed(name, variable.Value), err
	case value.IsNull():
		return value, nil
	}
	return typed(name, value.Text), nil
}

// globalOrDefault returns the value with which a session begins.
func (e *evaluator) globalOrDefault(name string) (Variable, error) {
	if value, ok := sessionOnly[name]; ok {
		return Variable{Value: value}, nil
	}
	return e.session.Globals.Variable(e.ctx, name)
}

// lookUp is globalOrDefault for a name that the statement gives.
func (e *evaluator) lookUp(name string) (Variable, error) {
	variable, err := e.globalOrDefault(name)
	if e.outcome.Reads |= variable.Origin; err == nil && variable.Absent {
		err = result.Errorf(mysql.ER_UNKNOWN_SYSTEM_VARIABLE, "Unknown system variable '%.64s'", name)
	}
	return variable, err
}

// set evaluates every value before it assigns any, as MySQL does.
func (e *evaluator) set(node *ast.SetStmt) error {
	user, system := map[string]result.Value{}, settings{}
	maps.Copy(user, e.session.user)
	maps.Copy(system, e.session.system)
	changes := UserVariables
	for _, assignment := range node.Variables {
		// Copies, so that the session does not hold on to the statement's text.
		name := strings.Clone(strings.ToLower(assignment.Name))
		var err error
		switch {
		case assignment.IsGlobal || assignment.IsInstance:
			err = ErrNeedsPrimary
		case assignment.Name == ast.SetNames || assignment.Name == ast.SetCharset:
			changes, err = Settings, e.setNames(system, assignment)
		case assignment.IsSystem:
			changes, err = Settings, e.setSystem(system, name, assignment.Value)
		default:
			user[name], err = e.evalCopy(assignment.Value)
		}
		if err != nil {
			return err
		}
	}
	if stateSize(user)+stateSize(system) > maxStateSize {
		return result.Errorf(mysql.ER_OUT_OF_RESOURCES, "A session's variables may hold %d MiB on the relay", maxStateSize>>20)
	}
	e.change(changes, func() { e.session.user, e.session.system = user, system })
	return nil
}

func (e *evaluator) evalCopy(node ast.ExprNode) (result.Value, error) {
	value, err := e.eval(node)
	value.Text = strings.Clone(value.Text)
	return value, err
}

func stateSize(variables map[string]result.Value) (size int) {
	const overhead = 1024 // so that the limit bounds their number too
	for name, value := range variables {
		size += overhead + len(name) + len(value.Text)
	}
	return size
}

// assigned evaluates what is assigned to a system variable.
func (e *evaluator) assigned(name string, node ast.ExprNode) (result.Value, error) {
	switch node := node.(type) {
	case *ast.DefaultExpr:
		return e.system(name, true)
	case *ast.ColumnNameExpr: // a bare word, such as OFF
		return result.String(strings.Clone(node.Name.Name.O)), nil
	}
	return e.evalCopy(node)
}

func (e *evaluator) setSystem(system settings, name string, node ast.ExprNode) error {
	if _, isDefault := node.(*ast.DefaultExpr); isDefault && !slices.Contains(namesVariables, name) {
		delete(system, name)
		delete(system, twins[name])
		return nil
	}
	value, err := e.assigned(name, node)
	switch {
	case err != nil:
		return err
	case slices.Contains(namesVariables, name):
		return e.setName(system, name, value)
	case name == errorCount || name == warningCount:
		return result.Errorf(mysql.ER_INCORRECT_GLOBAL_LOCAL_VAR, "Variable '%s' is a read only variable", name)
	}
	if name == "tx_isolation_one_shot" { // SET TRANSACTION, for the next one alone
		return nil
	}
	if twin := twins[name]; twin != "" {
		if strings.HasSuffix(name, "read_only") {
			value = asSwitch(value)
		}
		system[name], system[twin] = value, value
		return nil
	}
	current, err := e.lookUp(name)
	switch {
	case err != nil:
		return err
	case current.Origin&(Own|Coordinate) != 0:
		return result.Errorf(mysql.ER_GLOBAL_VARIABLE, "Variable '%s' is a GLOBAL variable, and on the relay it is read only", name)
	case current.Value == "ON" || current.Value == "OFF":
		value = asSwitch(value)
	}
	system[name] = value
	return nil
}

func asSwitch(value result.Value) result.Value {
	switch value.Text {
	case "1":
		return result.String("ON")
	case "0":
		return result.String("OFF")
	}
	return result.String(strings.ToUpper(value.Text))
}
