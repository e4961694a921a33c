package filter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/filter/mask"
	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/filter/where"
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
	// With is "null", "hash" or "constant"; with a Value it may be left out.
	With string `toml:"with"`
	// Value is the constant: a string, number, boolean or date.
	Value any `toml:"value"`
}

// restriction is one rule of rows or masks.
type restriction struct {
	name    string // for messages
	pattern string
	effect  string      // the rule as written, less its table
	where   *where.Expr // nil for a mask
	column  string
	mask    mask.Rule
	// keepsDistinct is set for a mask under which different values stay different.
	keepsDistinct bool
}

// restrictions holds the rules that look inside rows.
type restrictions struct {
	names *names
	all   []*restriction
}

func (rs *restrictions) compile(n *names, rules Rules, maskKey []byte) (problems RuleErrors) {
	rs.names = n
	add := func(key string, i int, table string, r *restriction, err error) {
		if err = errors.Join(n.checkRule(key, table), err); err != nil {
			problems = append(problems, mistake(key, i, err))
		}
		r.name, r.pattern = fmt.Sprintf("%s for %q", key, table), n.fold(table)
		rs.all = append(rs.all, r)
	}
	for i, rule := range rules.Rows {
		expr, err := where.Compile(rule.Where)
		add("rows", i, rule.Table, &restriction{effect: "WHERE " + rule.Where, where: expr}, err)
	}
	for i, rule := range rules.Masks {
		compiled, err := rule.compile(maskKey)
		effect := fmt.Sprintf("%q %q %#v", rule.Column, rule.With, rule.Value)
		add("masks", i, rule.Table, &restriction{effect: effect, column: rule.Column, mask: compiled, keepsDistinct: rule.With == "hash"}, err)
	}
	return problems
}

func (m MaskRule) compile(key []byte) (mask.Rule, error) {
	switch {
	case m.Column == "":
		return mask.Rule{}, errors.New("names no column")
	case m.Value != nil && (m.With == "" || m.With == "constant"):
		text, err := constantText(m.Value)
		return mask.Constant(text), err
	case m.Value != nil:
		return mask.Rule{}, fmt.Errorf("has both with = %q and a value; keep one of them", m.With)
	case m.With == "null":
		return mask.Null(), nil
	case m.With == "hash" && len(key) == 0:
		return mask.Rule{}, errors.New("a hash needs mask_key, a long random secret, in the same filter")
	case m.With == "hash":
		return mask.Hash(key), nil
	}
	return mask.Rule{}, errors.New(`needs with = "null", with = "hash", or a constant in value`)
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

// of returns the rules for a table, named as on the primary. A shadow table
// holds the same secrets as its original, and gets the same rules.
func (rs *restrictions) of(database, table string) (found []*restriction) {
	if len(rs.all) == 0 {
		return nil
	}
	n, tables := rs.names, append(shadowed(table), table)
	for _, r := range rs.all {
		if slices.ContainsFunc(tables, func(table string) bool {
			return n.like(r.pattern, n.fold(n.rename(database)+"."+table))
		}) {
			found = append(found, r)
		}
	}
	return found
}

// Restricts reports whether rows or masks apply to a table.
func (f *Filter) Restricts(database, table string) bool {
	return len(f.restrictions.of(database, table)) > 0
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
		if !matched[r] && !slices.Contains(rules, r.name) {
			rules = append(rules, r.name)
		}
	}
	return rules
}

// checkStatement refuses a statement that would carry hidden values to the
// reader, or take them out of the rules' reach.
func (rs *restrictions) checkStatement(s *statement.Statement) *obstacle {
	if len(rs.all) == 0 {
		return nil
	}
	switch s.Kind {
	case statement.Unknown:
		return unclassified(s)
	case statement.Call:
		return passable("a call of %s in statement format may write a table with rows or masks; set binlog_format = ROW", s.Writes[0])
	case statement.Change:
		return rs.checkChange(s)
	case statement.Definition:
		return rs.checkDefinition(s)
	}
	return nil
}

func (rs *restrictions) checkChange(s *statement.Statement) *obstacle {
	tables, err := s.Tables()
	if err != nil {
		return passable("%s cannot be read to its end: %v", s.Verb, err)
	}
	for _, table := range slices.Concat(allWrites(s), tables) {
		if len(rs.of(table.Database, table.Object)) > 0 {
			return passable("%s in statement format uses %s, to which rows or masks apply; set binlog_format = ROW", s.Verb, table)
		}
	}
	return nil
}

// alike reports whether two tables have rules that say the same.
func (rs *restrictions) alike(a, b statement.Name) bool {
	return slices.EqualFunc(rs.of(a.Database, a.Object), rs.of(b.Database, b.Object), func(x, y *restriction) bool {
		return x.effect == y.effect
	})
}

func (rs *restrictions) checkDefinition(s *statement.Statement) *obstacle {
	if s.ItemSize != 1 { // rows move between the names of a RENAME or an EXCHANGE
		written := allWrites(s)
		for i := 1; i < len(written); i++ {
			from, to := written[i-1], written[i]
			if (s.ItemSize == 0 || i%2 == 1) && !rs.alike(from, to) {
				return passable("%s moves rows between %s and %s, which have different rows or masks", s.Verb, from, to)
			}
		}
	}
	table := s.Writes[0]
	rules := rs.of(table.Database, table.Object)
	if len(rules) == 0 {
		return nil
	}
	if s.HasSample {
		return passable("%s holds values from %s, to which rows or masks apply", s.Verb, table)
	}
	masked := func(column string) bool {
		return slices.ContainsFunc(rules, func(r *restriction) bool { return strings.EqualFold(r.column, column) })
	}
	selects := func(column string) bool {
		return slices.ContainsFunc(rules, func(r *restriction) bool {
			return r.where != nil && slices.ContainsFunc(r.where.Columns(), func(used string) bool { return strings.EqualFold(used, column) })
		})
	}
	flows, err := s.ColumnFlows()
	if err != nil {
		return passable("%s cannot be read to its end: %v", s.Verb, err)
	}
	for _, flow := range flows {
		if masked(flow.From) && !masked(flow.To) {
			return passable("%s puts values from masked column %s of %s into %s, which has no mask", s.Verb, flow.From, table, flow.To)
		}
		// Another column could take the name, and select other rows.
		if flow.Renamed && selects(flow.From) && !strings.EqualFold(flow.From, flow.To) {
			return passable("%s renames column %s of %s, which a rows rule uses, to %s", s.Verb, flow.From, table, flow.To)
		}
	}
	return nil
}
