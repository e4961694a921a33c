package filter

import (
	"regexp"
	"strings"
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
