package statement

import (
	"slices"
	"strings"
)

// outerTables returns the tables of the statement's own list, leaving out those
// that have already been read.
func (p *parser) outerTables() (tables []reference) {
	references, err := p.references()
	for _, ref := range references {
		if ref.outer && (ref.End == 0 || ref.Start >= p.Pos) {
			tables = append(tables, ref)
		}
	}
	switch {
	case err != nil:
		p.Fail(err)
	case len(tables) == 0:
		p.Fail(errNoName)
	}
	return tables
}

// update finds the tables that an UPDATE writes.
func (p *parser) update() {
	tables := p.outerTables()
	if len(tables) == 1 {
		p.Writes = []Name{tables[0].Name}
		return
	}
	targets, anyBare := p.assignedTables()
	written := p.resolve(targets, tables)
	// A bare column could be any table's. The server's bitmap says whose, but
	// it numbers the tables inside derived tables too.
	bitmap := p.source.UpdatedTables
	p.Uncertain = anyBare && (bitmap == 0 || bitmap>>len(tables) != 0 ||
		slices.ContainsFunc(tables, func(ref reference) bool { return ref.derived }))
	for i, ref := range tables {
		switch {
		case ref.derived:
		case written[i] || anyBare && bitmap>>i&1 != 0:
			p.Writes = append(p.Writes, ref.Name)
		case p.Uncertain:
			p.MayWrite = append(p.MayWrite, ref.Name)
		}
	}
}

// assignedTables reads a SET clause for the qualifiers of its columns.
func (p *parser) assignedTables() (targets []Name, anyBare bool) {
	for key := p.SkipTo("SET"); key == "SET" || key == ","; key = p.SkipTo(",", "WHERE", "ORDER") {
		switch column := p.name(); {
		case p.Accept("."):
			targets = append(targets, column)
		case column.Qualified:
			targets = append(targets, Name{Object: column.Database})
		default:
			anyBare = true
		}
	}
	return targets, anyBare
}

// delete finds the tables that a DELETE writes.
func (p *parser) delete() {
	p.SkipAll("LOW_PRIORITY", "QUICK", "IGNORE")
	startsWithFrom := p.Accept("FROM")
	var targets []Name
	for more := true; more; more = p.Accept(",") {
		targets = append(targets, p.name())
		p.Accept(".", "*")
	}
	if startsWithFrom && !p.Accept("USING") {
		p.Writes = targets
		return
	}
	tables := p.outerTables()
	for i, written := range p.resolve(targets, tables) {
		if written {
			p.Writes = append(p.Writes, tables[i].Name)
		}
	}
}

// resolve marks the tables that targets stand for. Case counts unless nothing
// matches exactly, which shows that the server ignored it.
func (p *parser) resolve(targets []Name, tables []reference) []bool {
	marks := make([]bool, len(tables))
	mark := func(target Name, equal func(a, b string) bool) (found bool) {
		for i, ref := range tables {
			if !ref.derived && equal(ref.alias, target.Object) && (!target.Qualified || equal(ref.Database, target.Database)) {
				marks[i], found = true, true
			}
		}
		return found
	}
	for _, target := range targets {
		if !mark(target, func(a, b string) bool { return a == b }) && !mark(target, strings.EqualFold) {
			p.Fail(errNoName)
		}
	}
	return marks
}
