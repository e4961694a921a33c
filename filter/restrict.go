package filter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/filter/mask"
	"github.com/mysql-relay/relay/filter/where"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// RowRule keeps only the rows that Where selects.
type RowRule struct {
	Table string `toml:"table"` // database.table, with wildcards
	Where string `toml:"where"`
}

// MaskRule hides the values of a column.
type MaskRule struct {
	Table  string `toml:"table"` // database.table, with wildcards
	Column string `toml:"column"`
	// With is "null", "hash", "recompute" or "constant"; with a Value it may be left out.
	With string `toml:"with"`
	// Value is the constant: a string, number, boolean or date.
	Value any `toml:"value"`
}

// restriction is one rule of rows or masks.
type restriction struct {
	name    ruleName
	pattern string
	effect  string      // the rule as written, less its table
	where   *where.Expr // nil for a mask
	column  string
	mask    mask.Rule
	with    string
}

// The kinds of mask, as With spells them.
const (
	withNull      = "null"
	withHash      = "hash"
	withConstant  = "constant"
	withRecompute = "recompute"
)

// columns lists those that a table needs for the rule.
func (r *restriction) columns() []string {
	if r.where != nil {
		return r.where.Columns()
	}
	return []string{r.column}
}

// restrictions holds the rules that look inside rows.
type restrictions struct {
	names *names
	all   []*restriction
	// patterns has those of all, and lowered has them in small letters.
	patterns, lowered *sqltext.LikeSet
}

func (rs *restrictions) compile(n *names, rules Rules, maskKey []byte) (problems RuleErrors) {
	rs.names = n
	add := func(key string, i int, table string, r *restriction, err error) {
		if err = errors.Join(n.checkRule(key, table), err); err != nil {
			problems = append(problems, mistake(key, i, err))
		}
		r.name, r.pattern = ruleName{key, table}, n.fold(table)
		rs.all = append(rs.all, r)
	}
	for i, rule := range rules.Rows {
		expr, err := where.Compile(rule.Where)
		add("rows", i, rule.Table, &restriction{effect: "WHERE " + rule.Where, where: expr}, err)
	}
	for i, rule := range rules.Masks {
		compiled, err := rule.compile(maskKey)
		effect := fmt.Sprintf("%q %q %#v", rule.Column, rule.With, rule.Value)
		add("masks", i, rule.Table, &restriction{effect: effect, column: rule.Column, mask: compiled, with: rule.With}, err)
	}
	var patterns, lowered []string
	for _, r := range rs.all {
		patterns, lowered = append(patterns, r.pattern), append(lowered, strings.ToLower(r.pattern))
	}
	rs.patterns, rs.lowered = n.newLikeSet(patterns), n.newLikeSet(lowered)
	return problems
}

func (m MaskRule) compile(key []byte) (mask.Rule, error) {
	switch {
	case m.Column == "":
		return mask.Rule{}, errors.New("names no column")
	case m.Value != nil && (m.With == "" || m.With == withConstant):
		text, err := constantText(m.Value)
		return mask.Constant(text), err
	case m.Value != nil:
		return mask.Rule{}, fmt.Errorf("has both with = %q and a value; keep one of them", m.With)
	case m.With == withNull:
		return mask.Null(), nil
	case m.With == withRecompute:
		return mask.Omit(), nil
	case m.With == withHash && len(key) == 0:
		return mask.Rule{}, errors.New("a hash needs mask_key, a long random secret, in the same filter")
	case m.With == withHash:
		return mask.Hash(key), nil
	}
	return mask.Rule{}, errors.New(`needs with = "null", "hash" or "recompute", or a constant in value`)
}

func constantText(value any) (string, error) {
	switch v := value.(type) {
	case string, int64, int:
		return fmt.Sprint(v), nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case bool:
		if v {
			return "1", nil
		}
		return "0", nil
	}
	return "", errors.New("value must be a string or a number; put it in quotes")
}

// matching returns, in order, the indexes of the rules for a table that is named
// as on the primary. A shadow table holds the same secrets as its original, and
// gets the same rules.
func (rs *restrictions) matching(database, table string) []int {
	if len(rs.all) == 0 {
		return nil
	}
	return rs.search(database, table, rs.patterns.AppendMatches)
}

// nearlyMatching is matching for the rules that may be meant for the table, and misspelt.
func (rs *restrictions) nearlyMatching(database, table string, matching []int) []int {
	if len(rs.all) == len(matching) {
		return nil
	}
	found := rs.search(database, table, func(found []int, name string) []int {
		return rs.lowered.AppendNearMatches(found, strings.ToLower(name))
	})
	found = slices.DeleteFunc(found, func(i int) bool { _, exact := slices.BinarySearch(matching, i); return exact })
	if len(found) > 0 && len(rs.search(database, table, rs.names.unrestricted.appendMatches)) > 0 {
		return nil
	}
	return found
}

// search looks a table up under its own name and those of its originals.
func (rs *restrictions) search(database, table string, match func(found []int, name string) []int) []int {
	n := rs.names
	database = n.rename(database)
	found := match(nil, n.fold(database+"."+table))
	for _, original := range shadowed(table) {
		found = match(found, n.fold(database+"."+original))
		slices.Sort(found)
	}
	return slices.Compact(found)
}

func (rs *restrictions) of(database, table string) (found []*restriction) {
	for _, i := range rs.matching(database, table) {
		found = append(found, rs.all[i])
	}
	return found
}

// Restricts reports whether rows or masks apply to a table.
func (f *Filter) Restricts(database, table string) bool {
	return len(f.restrictions.matching(database, table)) > 0
}

// MayRestrict is also true of a table that a misspelt rule may be meant for.
// Only [Filter.Shape] can then tell whether it may be sent.
func (f *Filter) MayRestrict(database, table string) bool {
	return f.Restricts(database, table) || len(f.restrictions.nearlyMatching(database, table, nil)) > 0
}

// Unmatched names the rows and masks that apply to none of the tables, each a
// row that starts with its database and name. A misspelt rule hides nothing.
func (f *Filter) Unmatched(tables [][]string) (rules []string) {
	matched := map[*restriction]bool{}
	for _, table := range tables {
		for _, r := range f.restrictions.of(table[0], table[1]) {
			matched[r] = true
		}
	}
	for _, r := range f.restrictions.all {
		if name := fmt.Sprintf("%s for %q", r.name.key, r.name.pattern); !matched[r] && !slices.Contains(rules, name) {
			rules = append(rules, name)
		}
	}
	return rules
}
