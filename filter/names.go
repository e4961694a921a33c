package filter

import (
	"slices"
	"strings"

	"github.com/mysql-relay/relay/internal/sqltext"
)

// ruleList is the rules of one key.
type ruleList struct {
	key     string
	written []string
	folded  []string
	// One of these gives the indexes of the rules that match a name.
	exact map[string]int
	wild  *sqltext.LikeSet
}

// ruleName is a rule in a message. Without a pattern it is all the rules of its key.
type ruleName struct{ key, pattern string }

func (r ruleName) String() string {
	if r.pattern == "" {
		return r.key
	}
	return r.key + ` "` + r.pattern + `"`
}

// verdict is a decision, with the rule behind it for messages.
type verdict struct {
	keep bool
	rule ruleName // zero if no rule had a say
}

func (l *ruleList) empty() bool { return len(l.folded) == 0 }

func (l *ruleList) name(i int) ruleName { return ruleName{l.key, l.written[i]} }

// find returns the first rule that matches name.
func (l *ruleList) find(name string) (rule ruleName, found bool) {
	if i, found := l.exact[name]; found {
		return l.name(i), true
	}
	if matches := l.appendMatches(nil, name); len(matches) > 0 {
		return l.name(matches[0]), true
	}
	return ruleName{}, false
}

// appendMatches appends the indexes of the wild rules that match name.
func (l *ruleList) appendMatches(found []int, name string) []int {
	if l.wild == nil {
		return found
	}
	return l.wild.AppendMatches(found, name)
}

// names holds the rules about database and table names. Its methods take names
// as they are after rewrite_db.
type names struct {
	foldCase bool
	// lenient admits rules that an earlier one overrides, as MySQL does.
	lenient                                            bool
	doDB, ignoreDB                                     ruleList
	doTable, ignoreTable, wildDoTable, wildIgnoreTable ruleList
	unrestricted                                       ruleList
	renames                                            map[string]string
}

func newNames(rules Rules, foldCase bool) (*names, RuleErrors) {
	n := &names{foldCase: foldCase, lenient: rules.Mode == MySQL, renames: map[string]string{}}
	n.doDB, n.ignoreDB = n.newList("do_db", rules.DoDB), n.newList("ignore_db", rules.IgnoreDB)
	n.doTable, n.ignoreTable = n.newList("do_table", rules.DoTable), n.newList("ignore_table", rules.IgnoreTable)
	n.wildDoTable, n.wildIgnoreTable = n.newList("wild_do_table", rules.WildDoTable), n.newList("wild_ignore_table", rules.WildIgnoreTable)
	n.unrestricted = n.newList("unrestricted", rules.Unrestricted)

	var problems RuleErrors
	for i, rule := range rules.RewriteDB {
		if err := n.addRename(rule); err != nil {
			problems = append(problems, mistake("rewrite_db", i, err))
		}
	}
	for _, l := range []*ruleList{&n.doDB, &n.ignoreDB, &n.doTable, &n.ignoreTable, &n.wildDoTable, &n.wildIgnoreTable, &n.unrestricted} {
		for i, rule := range l.written {
			if err := n.checkRule(l.key, rule); err != nil {
				problems = append(problems, mistake(l.key, i, err))
			}
		}
	}
	return n, problems
}

func takesWildcards(key string) bool {
	return strings.HasPrefix(key, "wild_") || key == "rows" || key == "masks" || key == "unrestricted"
}

func (n *names) newList(key string, written []string) ruleList {
	l := ruleList{key: key, written: written}
	for _, rule := range written {
		l.folded = append(l.folded, n.fold(rule))
	}
	switch {
	case l.empty():
	case takesWildcards(key):
		l.wild = n.newLikeSet(l.folded)
	default:
		l.exact = make(map[string]int, len(written))
		for i, rule := range slices.Backward(l.folded) {
			l.exact[rule] = i
		}
	}
	return l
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

func (n *names) newLikeSet(patterns []string) *sqltext.LikeSet {
	return sqltext.NewLikeSet(patterns, !n.foldCase)
}

func (n *names) rename(database string) string {
	if to, ok := n.renames[n.fold(database)]; ok {
		return to
	}
	return database
}

func (n *names) hasDatabaseRules() bool { return !n.doDB.empty() || !n.ignoreDB.empty() }

func (n *names) hasTableRules() bool {
	return !n.doTable.empty() || !n.ignoreTable.empty() || !n.wildDoTable.empty() || !n.wildIgnoreTable.empty()
}

// excludes reports whether any table could be left out.
func (n *names) excludes() bool { return n.hasDatabaseRules() || n.hasTableRules() }

// byDatabaseRules applies do_db and ignore_db.
func (n *names) byDatabaseRules(database string) verdict {
	if !n.doDB.empty() {
		if rule, found := n.doDB.find(n.fold(database)); found {
			return verdict{true, rule}
		}
		return verdict{false, ruleName{key: n.doDB.key}}
	}
	rule, found := n.ignoreDB.find(n.fold(database))
	return verdict{!found, rule}
}

// tableHit tries the table rules in MySQL's order.
func (n *names) tableHit(database, table string) (v verdict, hit bool) {
	if !n.hasTableRules() {
		return verdict{}, false
	}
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
		return verdict{false, ruleName{key: n.wildDoTable.key}}
	case !n.doTable.empty():
		return verdict{false, ruleName{key: n.doTable.key}}
	}
	return verdict{keep: true}
}
