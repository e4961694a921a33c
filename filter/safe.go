package filter

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
)

// shadowName matches the copies that gh-ost and pt-online-schema-change make
// of a table while they alter it.
var shadowName = regexp.MustCompile(`^(_+.+?)(?:_\d{14}_del|_gho|_del|_new|_old)$`)

// shadowed lists the tables that table may be a copy of: the tools add
// underscores until a name is free.
func shadowed(table string) (originals []string) {
	if !strings.HasPrefix(table, "_") {
		return nil
	}
	if match := shadowName.FindStringSubmatch(table); match != nil {
		for name := match[1]; len(name) > 1 && name[0] == '_'; name = name[1:] {
			originals = append(originals, name[1:])
		}
	}
	return originals
}

// safeTable is the native verdict, except that a shadow table follows its
// original: it holds the same rows, and is about to take its place.
func (n *names) safeTable(database, table string) verdict {
	own, originals := n.nativeTable(database, table), shadowed(table)
	if originals == nil {
		return own
	}
	_, hit := n.tableHit(database, table)
	_, named := n.doTable.find(n.fold(database + "." + table))
	if named || hit && !own.keep || !n.byDatabaseRules(database).keep {
		return own
	}
	for _, original := range originals {
		if v, hit := n.tableHit(database, original); hit {
			if own = v; !v.keep {
				break
			}
		}
	}
	return own
}

// safeDatabase keeps a database if it could hold a kept table.
func (n *names) safeDatabase(database string) verdict {
	if v := n.byDatabaseRules(database); !v.keep {
		return v
	}
	return n.anyTableOf(database)
}

// anyTableOf tells whether the table rules could keep some table of a database.
func (n *names) anyTableOf(database string) verdict {
	prefix := n.fold(database + ".")
	if v := n.withoutHit(); !v.keep {
		v.keep = slices.ContainsFunc(n.doTable.folded, func(rule string) bool { return strings.HasPrefix(rule, prefix) }) ||
			slices.ContainsFunc(n.wildDoTable.folded, func(rule string) bool { return n.reaches(rule, prefix) })
		return v
	}
	for i, rule := range n.wildIgnoreTable.folded {
		if strings.HasSuffix(rule, "%") && n.like(rule, prefix) {
			return verdict{false, n.wildIgnoreTable.described[i]}
		}
	}
	return verdict{keep: true}
}

// reaches reports whether a pattern, up to one of its dots, matches "database.".
func (n *names) reaches(pattern, prefix string) bool {
	for i := range len(pattern) {
		if pattern[i] == '.' && n.like(pattern[:i+1], prefix) {
			return true
		}
	}
	return n.like(pattern, prefix)
}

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
	excludes := n.hasDatabaseRules() || n.hasTableRules()
	switch {
	case n.dropsMerged(s):
		return nil, passable("%s would also drop the tables that rewrite_db brings into the same database from another", s.Verb)
	case !excludes || s.Kind == statement.Server:
		return s, nil
	case s.Kind == statement.Unknown || s.Uncertain && len(allWrites(s)) == 0:
		return nil, unclassified(s)
	case s.Kind == statement.Account && (!n.byDatabaseRules("mysql").keep || !n.firstHit(grantTables).keep):
		return nil, nil
	case s.ItemSize > 0:
		return n.safeList(s)
	}
	keep, blocked := n.agree(s, allWrites(s))
	if !keep {
		return nil, blocked
	}
	if s.Kind == statement.Change {
		return s, n.checkReads(s)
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
	var rule string
	for i := range written {
		if v := n.safeName(s.Kind, written[i]); v.keep {
			kept = &written[i]
		} else {
			excluded, rule = &written[i], v.rule
		}
	}
	if kept != nil && excluded != nil {
		return false, passable("%s writes both %s, which is kept, and %s, which %s excludes", s.Verb, kept, excluded, rule)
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

// checkReads refuses a statement that computes kept rows from an excluded
// table. If the replica has an empty or stale copy of that table, it would
// write other rows than the primary did, with no error.
func (n *names) checkReads(s *statement.Statement) *obstacle {
	tables, err := s.Tables()
	if err != nil {
		return passable("%s cannot be read to its end: %v", s.Verb, err)
	}
	for _, table := range tables {
		if v := n.safeName(s.Kind, table); !v.keep {
			return passable("%s in statement format writes %s, which is kept, and reads %s, which %s excludes",
				s.Verb, allWrites(s)[0], table, v.rule)
		}
	}
	return nil
}
