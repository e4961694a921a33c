package filter

import (
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
)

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
		return unreadable(s, err)
	}
	for _, table := range slices.Concat(allWrites(s), tables) {
		if len(rs.of(table.Database, table.Object)) > 0 {
			return passable("%s in statement format uses %s, to which rows or masks apply; set binlog_format = ROW", s.Verb, table)
		}
		if near := rs.nearlyMatching(table.Database, table.Object, nil); len(near) > 0 {
			return passable("%s in statement format uses %s, and a rule in %s may be meant for that; mend the rule, or list the table under unrestricted",
				s.Verb, table, rs.all[near[0]].name)
		}
	}
	for _, database := range rs.names.unnamedDatabases(s) {
		if rs.reach(database) {
			return passable("%s in statement format uses database %s, where rows or masks apply, through a trigger, view or function; set binlog_format = ROW", s.Verb, statement.Name{Database: database})
		}
	}
	return nil
}

// reach reports whether a rule could match some table of a database.
func (rs *restrictions) reach(database string) bool {
	n := rs.names
	prefix := n.fold(n.rename(database) + ".")
	return slices.ContainsFunc(rs.all, func(r *restriction) bool { return n.reaches(r.pattern, prefix) })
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
	maskOf := func(column string) *restriction {
		if i := slices.IndexFunc(rules, func(r *restriction) bool { return strings.EqualFold(r.column, column) }); i >= 0 {
			return rules[i]
		}
		return nil
	}
	selects := func(column string) bool {
		return slices.ContainsFunc(rules, func(r *restriction) bool {
			return r.where != nil && slices.ContainsFunc(r.where.Columns(), func(used string) bool { return strings.EqualFold(used, column) })
		})
	}
	flows, err := s.ColumnFlows()
	if err != nil {
		return unreadable(s, err)
	}
	for _, flow := range flows {
		switch from, to := maskOf(flow.From), maskOf(flow.To); {
		case from == nil:
		case flow.Kind == statement.Generated && (to == nil || to.with != withRecompute):
			return passable(`%s generates column %s of %s from masked column %s; give it the mask with = "recompute"`, s.Verb, flow.To, table, flow.From)
		case to == nil:
			return passable("%s puts values from masked column %s of %s into %s, which has no mask", s.Verb, flow.From, table, flow.To)
		}
		// Another column could take the name, and select other rows.
		if flow.Kind == statement.Renamed && selects(flow.From) && !strings.EqualFold(flow.From, flow.To) {
			return passable("%s renames column %s of %s, which a rows rule uses, to %s", s.Verb, flow.From, table, flow.To)
		}
	}
	return nil
}
