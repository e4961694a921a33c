package filter

import (
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
)

// safeName judges a name as a statement spells it.
func (n *names) safeName(kind statement.Kind, name statement.Name) verdict {
	switch kind {
	case statement.Change, statement.Definition, statement.Account:
		if name.Object != "" {
			return n.safeTable(n.rename(name.Database), name.Object)
		}
	}
	return n.safeDatabase(n.rename(name.Database))
}

func allWrites(s *statement.Statement) []statement.Name {
	return append(slices.Clip(s.Writes), s.MayWrite...)
}

// safeStatement returns what to send of a statement: itself, a shorter list,
// or nil.
func (n *names) safeStatement(s *statement.Statement) (*statement.Statement, *obstacle) {
	switch {
	case n.dropsMerged(s):
		return nil, passable("%s would also drop the tables that rewrite_db brings into the same database from another", s.Verb)
	case !n.excludes() || s.Kind == statement.Server:
		return s, nil
	case s.Kind == statement.Unknown || s.Uncertain && len(allWrites(s)) == 0:
		return nil, unclassified(s)
	case s.Kind == statement.Account && (!n.byDatabaseRules("mysql").keep || !n.firstHit(grantTables).keep):
		return nil, nil
	case s.ItemSize > 0:
		return n.safeList(s)
	}
	keep, blocked := n.agree(s, allWrites(s))
	if blocked == nil && keep {
		blocked = n.checkReads(s)
	}
	if blocked == nil {
		blocked = n.checkUnnamed(s, keep)
	}
	if blocked != nil || !keep {
		return nil, blocked
	}
	return s, nil
}

// dropsMerged reports whether s drops a kept database that rewrite_db merges with another.
func (n *names) dropsMerged(s *statement.Statement) bool {
	if s.Verb != "DROP DATABASE" || len(s.Writes) == 0 {
		return false
	}
	dropped := s.Writes[0].Database
	target := n.rename(dropped)
	for from, to := range n.renames {
		if from != n.fold(dropped) && n.fold(to) == n.fold(target) {
			return n.safeDatabase(target).keep
		}
	}
	return false
}

// agree judges names that stand or fall together.
func (n *names) agree(s *statement.Statement, written []statement.Name) (keep bool, blocked *obstacle) {
	var kept, excluded *statement.Name
	var rule ruleName
	for i := range written {
		if v := n.safeName(s.Kind, written[i]); v.keep {
			kept = &written[i]
		} else {
			excluded, rule = &written[i], v.rule
		}
	}
	if kept != nil && excluded != nil {
		return false, passable("%s writes both %s, which is kept, and %s, which %s excludes", s.Verb, *kept, *excluded, rule)
	}
	return excluded == nil, nil
}

func (n *names) safeList(s *statement.Statement) (*statement.Statement, *obstacle) {
	var keep []bool
	for item := range slices.Chunk(s.Writes, s.ItemSize) {
		kept, blocked := n.agree(s, item)
		if blocked != nil {
			return nil, blocked
		}
		keep = append(keep, kept)
	}
	switch {
	case !slices.Contains(keep, true):
		return nil, nil
	case !slices.Contains(keep, false):
		return s, nil
	}
	cut, err := s.Cut(keep)
	if err != nil {
		return nil, passable("%s lists kept and excluded tables, and %v", s.Verb, err)
	}
	return cut, nil
}

// systemDatabases are on every replica, whatever the filter.
var systemDatabases = []string{"mysql", "information_schema", "performance_schema", "sys"}

// checkReads refuses a kept statement that needs an excluded table. If the
// replica has an empty or stale copy of that table, a change would write other
// rows than the primary did, with no error. Without one, the applier would fail.
func (n *names) checkReads(s *statement.Statement) *obstacle {
	tables, err := s.Needs()
	if err != nil {
		return unreadable(s, err)
	}
	for _, table := range tables {
		switch v := n.safeName(s.Kind, table); {
		case v.keep:
		case s.Kind == statement.Change:
			return passable("%s in statement format writes %s, which is kept, and reads %s, which %s excludes",
				s.Verb, allWrites(s)[0], table, v.rule)
		case !slices.Contains(systemDatabases, strings.ToLower(table.Database)):
			return passable("%s makes %s, which is kept, depend on %s, which %s excludes; pass it if the replica has that table",
				s.Verb, s.Writes[0], table, v.rule)
		}
	}
	return nil
}

// unnamedDatabases lists those that a change used without naming them.
func (n *names) unnamedDatabases(s *statement.Statement) []string {
	if s.Kind != statement.Change && s.Kind != statement.Call {
		return nil
	}
	named, _ := s.Tables() // its error stops the statement elsewhere
	named = append(named, allWrites(s)...)
	return slices.DeleteFunc(slices.Clone(s.UsedDatabases()), func(database string) bool {
		return slices.ContainsFunc(named, func(table statement.Name) bool { return n.fold(table.Database) == n.fold(database) })
	})
}

// checkUnnamed refuses a change whose triggers, views or functions may cross the
// filter. They run on the replica, or do not, with the statement that is logged.
func (n *names) checkUnnamed(s *statement.Statement, keep bool) *obstacle {
	const format = "%s in statement format writes %s, which is %s, and through a trigger, view or function uses database %s, which has %s tables; set binlog_format = ROW"
	for _, database := range n.unnamedDatabases(s) {
		switch renamed := n.rename(database); {
		case keep && !n.everyTableOf(renamed):
			return passable(format, s.Verb, allWrites(s)[0], "kept", statement.Name{Database: database}, "excluded")
		case !keep && n.safeDatabase(renamed).keep:
			return passable(format, s.Verb, allWrites(s)[0], "excluded", statement.Name{Database: database}, "kept")
		}
	}
	return nil
}
