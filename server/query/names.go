package query

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/server/result"
)

// The variables that SET NAMES sets. The two for the connection always change together.
const (
	clientSet           = "character_set_client"
	resultsSet          = "character_set_results"
	connectionSet       = "character_set_connection"
	connectionCollation = "collation_connection"
)

var namesVariables = []string{clientSet, resultsSet, connectionSet, connectionCollation}

// defaultLanguages names the default collation of each character set for which that is not "general".
var defaultLanguages = map[string]string{
	"big5": "chinese", "gb2312": "chinese", "gbk": "chinese", "gb18030": "chinese", "euckr": "korean", "tis620": "thai",
	"cp932": "japanese", "eucjpms": "japanese", "sjis": "japanese", "ujis": "japanese",
	"dec8": "swedish", "latin1": "swedish", "swe7": "swedish", "hp8": "english", "latin5": "turkish",
}

var knownCollations = sync.OnceValue(func() map[string]bool {
	const highestID = 323
	known := map[string]bool{}
	for id := range highestID + 1 {
		if name := charset.CollationName(id); name != "" {
			known[name] = true
		}
	}
	return known
})

// collation is the name of one, with "utf8" for what later servers call utf8mb3.
type collation string

func (c collation) set() string {
	set, _, _ := strings.Cut(string(c), "_")
	return set
}

// readCollation takes a collation's name or number.
func readCollation(value result.Value) (collation, error) {
	name := strings.Replace(strings.ToLower(value.Text), "utf8mb3", "utf8", 1)
	if value.Type.IsNumber() {
		name = charset.CollationName(int(Number(value)))
	}
	if !knownCollations()[name] {
		return "", result.Errorf(mysql.ER_UNKNOWN_COLLATION, "Unknown collation: '%.64s'", value.Text)
	}
	return collation(name), nil
}

// defaultCollation takes a character set's name, or the number of any of its collations.
func (e *evaluator) defaultCollation(set result.Value) (c collation, err error) {
	switch name := strings.ToLower(set.Text); {
	case set.Type.IsNumber(), name == "binary":
		c, err = readCollation(set)
	case name == "utf8mb4":
		chosen, err := e.session.Globals.Variable(e.ctx, "default_collation_for_utf8mb4") // 5.7 has none
		return collation(cmp.Or(chosen.Value, "utf8mb4_general_ci")), err
	default:
		c, err = readCollation(result.String(name + "_" + cmp.Or(defaultLanguages[name], "general") + "_ci"))
	}
	if err != nil {
		return "", result.Errorf(mysql.ER_UNKNOWN_CHARACTER_SET, "Unknown character set: '%.64s'", set.Text)
	}
	return c, nil
}

// nameIn returns what one of the namesVariables holds for a collation, as the primary spells it.
func (e *evaluator) nameIn(variable string, c collation) result.Value {
	name := string(c)
	if variable != connectionCollation {
		name = c.set()
	}
	if c.set() == "utf8" {
		system, _ := e.session.Globals.Variable(e.ctx, "character_set_system") // always this set
		name = strings.Replace(name, "utf8", cmp.Or(system.Value, "utf8"), 1)
	}
	return result.String(name)
}

// setNames carries out SET NAMES and SET CHARACTER SET.
func (e *evaluator) setNames(system settings, assignment *ast.VariableAssignment) error {
	set, err := e.assigned(clientSet, assignment.Value)
	if err != nil {
		return err
	}
	c, err := e.defaultCollation(set)
	if err != nil {
		return err
	}
	connection := result.String(string(c))
	switch {
	case assignment.Name == ast.SetCharset:
		connection, err = e.system("collation_database", false)
	case assignment.ExtendValue != nil:
		connection, err = e.eval(assignment.ExtendValue)
	}
	err = cmp.Or(err, e.setName(system, clientSet, set), e.setName(system, resultsSet, set), e.setName(system, connectionCollation, connection))
	if err == nil && assignment.ExtendValue != nil && system[connectionSet] != system[clientSet] {
		return result.Errorf(mysql.ER_COLLATION_CHARSET_MISMATCH, "COLLATION '%.64s' is not valid for CHARACTER SET '%.64s'", connection.Text, set.Text)
	}
	return err
}

// setName assigns to one of the namesVariables.
func (e *evaluator) setName(system settings, variable string, value result.Value) error {
	if value.IsNull() && variable == resultsSet {
		system[variable] = value
		return nil
	}
	read := e.defaultCollation
	if variable == connectionCollation {
		read = readCollation
	}
	c, err := read(value)
	switch {
	case value.IsNull(), err == nil && variable == clientSet && charset.Charset(c.set()).MinBytes() > 1:
		return result.Errorf(mysql.ER_WRONG_VALUE_FOR_VAR, "Variable '%s' can't be set to the value of '%.64s'", variable, cmp.Or(value.Text, "NULL"))
	case err != nil:
		return err
	case slices.Contains([]string{connectionSet, connectionCollation}, variable):
		system[connectionSet], system[connectionCollation] = e.nameIn(connectionSet, c), e.nameIn(connectionCollation, c)
	default:
		system[variable] = e.nameIn(variable, c)
	}
	return nil
}
