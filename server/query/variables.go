package query

import (
	"maps"
	"regexp"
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
var sessionOnly = map[string]string{"sql_log_bin": "ON", "gtid_next": "AUTOMATIC", "last_insert_id": "0"}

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

var decimalNumber = regexp.MustCompile(`^\d+\.\d+$`)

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
	if decimalNumber.MatchString(text) {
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
	}
	return e.system(name, node.IsGlobal)
}

// namesVariables are those that SET NAMES sets to a character set.
var namesVariables = []string{"character_set_client", "character_set_connection", "character_set_results"}

// setting returns a system variable's value in this session, unless it has the global one.
func (s *Session) setting(name string) (_ result.Value, isSet bool) {
	if value, isSet := s.system[name]; isSet || s.Collation == "" {
		return value, isSet
	}
	if slices.Contains(namesVariables, name) {
		set, _, _ := strings.Cut(s.Collation, "_")
		return result.String(set), true
	}
	return result.String(s.Collation), name == "collation_connection"
}

func (e *evaluator) system(name string, global bool) (result.Value, error) {
	value, isSet := e.session.setting(name)
	switch {
	case global || !isSet:
		variable, err := e.lookUp(name)
		return typed(name, variable.Value), err
	case value.IsNull():
		return value, nil
	}
	return typed(name, value.Text), nil
}

func (e *evaluator) lookUp(name string) (Variable, error) {
	if value, ok := sessionOnly[name]; ok {
		return Variable{Value: value}, nil
	}
	variable, err := e.session.Globals.Variable(e.ctx, name)
	if e.outcome.Reads |= variable.Origin; err == nil && variable.Absent {
		err = result.Errorf(mysql.ER_UNKNOWN_SYSTEM_VARIABLE, "Unknown system variable '%.64s'", name)
	}
	return variable, err
}

func (e *evaluator) allVariables(global bool) (map[string]Variable, error) {
	variables, err := e.session.Globals.Variables(e.ctx)
	if err != nil || global {
		return variables, err
	}
	for name, value := range sessionOnly {
		variables[name] = Variable{Value: value}
	}
	for name, variable := range variables {
		if value, isSet := e.session.setting(name); isSet {
			variable.Value = value.Text
			variables[name] = variable
		}
	}
	return variables, nil
}

// set evaluates every value before it assigns any, as MySQL does.
func (e *evaluator) set(node *ast.SetStmt) error {
	user, system := map[string]result.Value{}, map[string]result.Value{}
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

func (e *evaluator) setNames(system map[string]result.Value, assignment *ast.VariableAssignment) error {
	for _, name := range namesVariables {
		if err := e.setSystem(system, name, assignment.Value); err != nil {
			return err
		}
	}
	if assignment.ExtendValue != nil {
		return e.setSystem(system, "collation_connection", assignment.ExtendValue)
	}
	return nil
}

func (e *evaluator) setSystem(system map[string]result.Value, name string, node ast.ExprNode) (err error) {
	var value result.Value
	switch node := node.(type) {
	case *ast.DefaultExpr:
		delete(system, name)
		delete(system, twins[name])
		return nil
	case *ast.ColumnNameExpr: // a bare word, such as OFF
		value = result.String(strings.Clone(node.Name.Name.O))
	default:
		if value, err = e.evalCopy(node); err != nil {
			return err
		}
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
