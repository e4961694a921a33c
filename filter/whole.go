package filter

import (
	"slices"
	"strings"
)

// KeepsWholeDatabase reports whether every table that the database has, or may
// come to have, is sent with all its rows and columns.
func (f *Filter) KeepsWholeDatabase(database string) bool {
	n, renamed := f.names, f.Rename(database)
	prefix := n.fold(renamed + ".")
	inside := func(rule string) bool { return strings.HasPrefix(rule, prefix) }
	reaches := func(rule string) bool { return n.reaches(rule, prefix) }
	covers := func(rule string) bool { return strings.HasSuffix(rule, "%") && n.like(rule, prefix) }
	return n.byDatabaseRules(renamed).keep &&
		(n.withoutHit().keep || slices.ContainsFunc(n.wildDoTable.folded, covers)) &&
		!slices.ContainsFunc(n.ignoreTable.folded, inside) && !slices.ContainsFunc(n.wildIgnoreTable.folded, reaches) &&
		!slices.ContainsFunc(f.restrictions.all, func(r *restriction) bool { return reaches(r.pattern) })
}
