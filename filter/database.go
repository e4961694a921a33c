package filter

import (
	"slices"
	"strings"
)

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
		if n.covers(rule, prefix) {
			return verdict{false, n.wildIgnoreTable.name(i)}
		}
	}
	return verdict{keep: true}
}

// everyTableOf reports whether no table of a database could be excluded.
func (n *names) everyTableOf(database string) bool {
	prefix := n.fold(database + ".")
	inside := func(rule string) bool { return strings.HasPrefix(rule, prefix) }
	reaches := func(rule string) bool { return n.reaches(rule, prefix) }
	covers := func(rule string) bool { return n.covers(rule, prefix) }
	return n.byDatabaseRules(database).keep &&
		(n.withoutHit().keep || slices.ContainsFunc(n.wildDoTable.folded, covers)) &&
		!slices.ContainsFunc(n.ignoreTable.folded, inside) && !slices.ContainsFunc(n.wildIgnoreTable.folded, reaches)
}

// covers reports whether a pattern matches all that starts with "database.".
func (n *names) covers(pattern, prefix string) bool {
	return strings.HasSuffix(pattern, "%") && n.like(pattern, prefix)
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
