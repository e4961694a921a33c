package filter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/internal/sqltext"
)

// Mode says how a filter judges statements.
type Mode string

// The modes. docs/filters.md lists where they differ.
const (
	// Safe judges a statement by what it writes, and stops rather than lose or leak.
	Safe Mode = "safe"
	// MySQL decides as a replica with the same replicate-* options would.
	MySQL Mode = "mysql"
)

// Rules is a filter as the operator wrote it.
type Rules struct {
	Mode            Mode       `toml:"mode"`
	DoDB            []string   `toml:"do_db"`
	IgnoreDB        []string   `toml:"ignore_db"`
	DoTable         []string   `toml:"do_table"`
	IgnoreTable     []string   `toml:"ignore_table"`
	WildDoTable     []string   `toml:"wild_do_table"`
	WildIgnoreTable []string   `toml:"wild_ignore_table"`
	RewriteDB       []string   `toml:"rewrite_db"`
	Rows            []RowRule  `toml:"rows"`
	Masks           []MaskRule `toml:"masks"`
	// Pass and Skip name transactions, by GTID set or file:position, that
	// would stop a stream.
	Pass []string `toml:"pass"`
	Skip []string `toml:"skip"`
}

// RuleError is a mistake in one rule.
type RuleError struct {
	Key string // such as "mode", or "do_db.0" for the first of a list
	Err error
}

func mistake(key string, index int, err error) RuleError {
	return RuleError{key + "." + strconv.Itoa(index), err}
}

// RuleErrors is every mistake in some Rules.
type RuleErrors []RuleError

func (e RuleErrors) Error() string {
	lines := make([]string, len(e))
	for i, mistake := range e {
		lines[i] = fmt.Sprintf("%s: %v", mistake.Key, mistake.Err)
	}
	return strings.Join(lines, "\n")
}

// ruleList is the rules of one key.
type ruleList struct {
	key       string
	written   []string
	folded    []string
	described []string // for messages
	matches   func(rule, name string) bool
}

// verdict is a decision, with the rule behind it for messages.
type verdict struct {
	keep bool
	rule string // empty if no rule had a say
}

func (l *ruleList) empty() bool { return len(l.folded) == 0 }

// find describes the first rule that matches name.
func (l *ruleList) find(name string) (rule string, found bool) {
	for i, folded := range l.folded {
		if l.matches(folded, name) {
			return l.described[i], true
		}
	}
	return "", false
}

// names holds the rules about database and table names. Its methods take names
// as they are after rewrite_db.
type names struct {
	foldCase bool
	// lenient admits rules that an earlier one overrides, as MySQL does.
	lenient                                            bool
	doDB, ignoreDB                                     ruleList
	doTable, ignoreTable, wildDoTable, wildIgnoreTable ruleList
	renames                                            map[string]string
}

func newNames(rules Rules, foldCase bool) (*names, RuleErrors) {
	n := &names{foldCase: foldCase, lenient: rules.Mode == MySQL, renames: map[string]string{}}
	list := func(key string, written []string, matches func(rule, name string) bool) ruleList {
		l := ruleList{key: key, written: written, matches: matches}
		for _, rule := range written {
			l.folded, l.described = append(l.folded, n.fold(rule)), append(l.described, key+` "`+rule+`"`)
		}
		return l
	}
	equal := func(rule, name string) bool { return rule == name }
	n.doDB, n.ignoreDB = list("do_db", rules.DoDB, equal), list("ignore_db", rules.IgnoreDB, equal)
	n.doTable, n.ignoreTable = list("do_table", rules.DoTable, equal), list("ignore_table", rules.IgnoreTable, equal)
	n.wildDoTable = list("wild_do_table", rules.WildDoTable, n.like)
	n.wildIgnoreTable = list("wild_ignore_table", rules.WildIgnoreTable, n.like)

	var problems RuleErrors
	for i, rule := range rules.RewriteDB {
		if err := n.addRename(rule); err != nil {
			problems = append(problems, mistake("rewrite_db", i, err))
		}
	}
	for _, l := range []*ruleList{&n.doDB, &n.ignoreDB, &n.doTable, &n.ignoreTable, &n.wildDoTable, &n.wildIgnoreTable} {
		for i, rule := range l.written {
			if err := n.checkRule(l.key, rule); err != nil {
				problems = append(problems, mistake(l.key, i, err))
			}
		}
	}
	return n, problems
}

// maxNameLength is MySQL's limit, in characters, on the name of a database.
const maxNameLength = 64

func (n *names) addRename(rule string) error {
	from, to, _ := strings.Cut(rule, "->")
	from, to = n.fold(strings.TrimSpace(from)), strings.TrimSpace(to)
	switch {
	case from == "" || to == "" || strings.Contains(to, "->"):
		return fmt.Errorf(`%q must have the form "old->new"`, rule)
	case len([]rune(to)) > maxNameLength || strings.ContainsFunc(to, func(r rune) bool { return r == 0 || r > 0xFFFF }):
		return fmt.Errorf("%q is not a name that MySQL allows for a database", to)
	case n.renames[from] != "" && n.lenient:
		return nil
	case n.renames[from] != "":
		return fmt.Errorf("%q can never match: an earlier rule renames %q", rule, from)
	}
	n.renames[from] = to
	return nil
}

// checkRule refuses a rule that can never match: it would lose or leak in silence.
func (n *names) checkRule(key, rule string) error {
	database, isTableRule := rule, !strings.HasSuffix(key, "_db")
	if isTableRule {
		var table string
		if database, table, _ = strings.Cut(rule, "."); table == "" {
			return fmt.Errorf(`%q must have the form "database.table"`, rule)
		}
	}
	isWild := strings.HasPrefix(key, "wild_") || key == "rows" || key == "masks"
	switch {
	case database == "":
		return errors.New("a database name is empty")
	case rule != strings.TrimSpace(rule):
		return fmt.Errorf("%q starts or ends with a blank", rule)
	case strings.HasPrefix(rule, "`") && strings.HasSuffix(database, "`"), strings.HasSuffix(rule, "`") && strings.Contains(rule, ".`"):
		return fmt.Errorf("%q can never match: write names without backticks", rule)
	case strings.Contains(rule, ","):
		return fmt.Errorf(`%q holds a comma: list each name on its own, as in ["a", "b"] (in a wild rule, _ matches a comma)`, rule)
	case strings.Contains(rule, "*"):
		return fmt.Errorf("%q can never match: the wildcard is %%, in wild_do_table and wild_ignore_table", rule)
	case !isWild && strings.Contains(rule, "%"):
		return fmt.Errorf("%q is taken literally here; wildcards work in wild_do_table and wild_ignore_table", rule)
	case key == "ignore_db" && !n.lenient && slices.Contains(n.doDB.folded, n.fold(rule)):
		return fmt.Errorf("%q can never match: do_db lists it too, and comes first", rule)
	case isWild:
		database = strings.ReplaceAll(database, `\_`, "_")
	}
	if to := n.renames[n.fold(database)]; to != "" && !n.isRenameTarget(database, isWild) {
		return fmt.Errorf("%q can never match: rules see names after rewrite_db, so write %q for %q", rule, to, database)
	}
	return nil
}

func (n *names) isRenameTarget(database string, isWild bool) bool {
	for _, to := range n.renames {
		if n.fold(to) == n.fold(database) || isWild && n.like(n.fold(database), n.fold(to)) {
			return true
		}
	}
	return false
}

func (n *names) fold(name string) string {
	if n.foldCase {
		return strings.ToLower(name)
	}
	return name
}

// like follows MySQL, which compares bytes unless it ignores case.
func (n *names) like(pattern, name string) bool {
	if n.foldCase {
		return sqltext.Like(pattern, name)
	}
	return sqltext.LikeBytes(pattern, name)
}

func (n *names) rename(database string) string {
	if to, ok := n.renames[n.fold(database)]; ok {
		return to
	}
	return database
}

func (n *names) hasDatabaseRules() bool { return !n.doDB.empty() || !n.ignoreDB.empty() }

// byDatabaseRules applies do_db and ignore_db.
func (n *names) byDatabaseRules(database string) verdict {
	if !n.doDB.empty() {
		if rule, found := n.doDB.find(n.fold(database)); found {
			return verdict{true, rule}
		}
		return verdict{false, "do_db"}
	}
	rule, found := n.ignoreDB.find(n.fold(database))
	return verdict{!found, rule}
}

// tableHit tries the table rules in MySQL's order.
func (n *names) tableHit(database, table string) (v verdict, hit bool) {
	name := n.fold(database + "." + table)
	for i, l := range []*ruleList{&n.doTable, &n.ignoreTable, &n.wildDoTable, &n.wildIgnoreTable} {
		if rule, found := l.find(name); found {
			return verdict{i%2 == 0, rule}, true
		}
	}
	return verdict{}, false
}

// withoutHit is the verdict on a table that no table rule matches.
func (n *names) withoutHit() verdict {
	switch {
	case !n.wildDoTable.empty():
		return verdict{false, n.wildDoTable.key}
	case !n.doTable.empty():
		return verdict{false, n.doTable.key}
	}
	return verdict{keep: true}
}
