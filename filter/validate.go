package filter

import (
	"errors"
	"fmt"
	"strings"
)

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
	isWild := takesWildcards(key)
	_, isKeptDatabase := n.doDB.exact[n.fold(rule)]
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
	case key == "ignore_db" && !n.lenient && isKeptDatabase:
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
